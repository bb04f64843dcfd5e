"""The cost of a region in Python, against an empty `with` block that is measured in turns with it."""

import timeit

import ranklap

ROUNDS = 600
CALLS = 2000


class Plain:
    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        pass


@ranklap.function
def decorated():
    pass


def nanoseconds(*statements):
    """The cost of each statement, from the round that one in twenty beats, as in bench.hpp."""
    names = {"ranklap": ranklap, "plain": Plain(), "decorated": decorated}
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
    return [sorted(times)[ROUNDS // 20] / CALLS * 1e9 for times in zip(*rounds)]


def row(work, value, unit, limit=None):
    verdict = "" if limit is None else f" {limit:7g}  {'ok' if value <= limit else 'OVER'}"
    print(f"{work:62} {value:9.3f} {unit:8}{verdict}", flush=True)


with ranklap.ChannelManager():  # With no channel it records, and writes nothing.
    block, region, iteration, call = nanoseconds(
        "with plain: pass",
        "with ranklap.region('apply_stencil'): pass",
        "with ranklap.iteration('timestep', 7): pass",
        "decorated()",
    )
row("Python, an empty with block on a plain class", block, "ns")
row("  with ranklap.region", region / block, "blocks", 1.5)
row("  with ranklap.iteration", iteration / block, "blocks", 1.5)
row("  a call of an empty function with @ranklap.function", call / block, "blocks")
