"""Random chains of calls, unwound without a frame pointer to start from, since /proc has none."""

import json
import random

import pytest

import harness
from features.watchdog.saved_stacks import by_thread, compiled, names, stalled, where

# A function has one of these before its calls. The large arrays keep old return addresses.
LOCALS = [
    "",
    "char array[{size}]; use(array);",
    "char array[{size} + n]; use(array);",
    "use(__builtin_alloca({size} + n));",
    "_Alignas(64) char array[{size}]; use(array);",
    "_Alignas(64) char array[{size}]; use(array); use(__builtin_alloca(n + 8));",
]

PREAMBLE = """
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>
#define KEEP __attribute__((noinline))
KEEP void use(void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }
"""


def random_program(seed, threads):
    """Returns C code, and for each thread the calls in which it sleeps.

    Each function may first make other calls that return, which leave their frames on the stack.
    """
    choose = random.Random(seed)
    code, chains, earlier = [PREAMBLE], {}, []
    for thread in range(threads):
        chain = [f"f{thread}_{depth}" for depth in range(choose.randint(2, 7))]
        inner = "if (n) pause();"
        for name in reversed(chain):
            own = choose.choice(LOCALS).format(size=choose.choice([16, 200, 5000]))
            before = f"{choose.choice(earlier)}(0);" if earlier and choose.random() < 0.7 else ""
            code.append(
                f"KEEP void {name}(int n) {{ {own} if (n) {{ {before} }} {inner} use(0); }}"
            )
            code.append(f"void (*volatile to_{name})(int) = {name};")
            inner = f"{choose.choice(['', '', 'to_'])}{name}(n);"
            earlier.append(name)
        code.append(f"void* t{thread}(void* n) {{ {chain[0]}(n != 0); return n; }}")
        chains[f"t{thread}"] = [f"t{thread}", *chain, "pause"]
    starts = (f'pthread_create(&t, 0, {t}, &t); pthread_setname_np(t, "{t}");' for t in chains)
    code.append(f"int main(void) {{ pthread_t t; {' '.join(starts)} pause(); }}")
    return "\n".join(code), chains


@pytest.mark.parametrize("seed", [1, 5, *harness.only_in_full(2, 3, 4)])
@pytest.mark.parametrize("flags", ["cc -O0", "cc -O2", "clang -O2 -fno-omit-frame-pointer"])
def test_random_chains_of_calls_are_unwound_exactly(run, build, tmp_path, flags, seed):
    code, chains = random_program(seed, threads=25)
    (tmp_path / "chains.c").write_text(code)
    compiler, *flags = flags.split()
    stalled(run, compiled(build, tmp_path, tmp_path / "chains.c", *flags, compiler=compiler))
    threads = by_thread(where(run))
    assert {name: names(threads[name]["frames"]) for name in chains} == chains


def test_no_damage_to_a_saved_stack_crashes_the_command(run, build, tmp_path):
    (tmp_path / "chains.c").write_text(random_program(1, threads=4)[0])
    path = stalled(run, compiled(build, tmp_path, tmp_path / "chains.c"))
    text = path.read_text()
    choose = random.Random(1)
    ranks = 2000 if harness.FULL else 200
    for rank in range(ranks):
        save = json.loads(text)
        process = save["process"]
        words = [w.split(":")[1] for w in process["threads"][1]["stack"]["words"].split()]

        def address():
            near = int(choose.choice(words), 16) + choose.randint(-40, 40)
            return f"{choose.choice([near, near, near, 0, 2**64 - 1, choose.getrandbits(64)]):x}"

        for thread in process["threads"]:
            stack = thread["stack"]
            pairs = [pair.split(":") for pair in stack["words"].split() if choose.random() < 0.95]
            stack["words"] = " ".join(
                f"{place}:{address() if choose.random() < 0.1 else word}" for place, word in pairs
            )
            key = choose.choice(["pc", "sp", "registers", "sites", "ignored"])
            stack[key] = address() if len(key) == 2 else f"{choose.randrange(40):x}:{address()}"
        choose.choice(process["modules"])[choose.choice(["start", "end", "x", "y"])] = address()
        process["machine"] = choose.choice(["x86_64"] * 5 + ["aarch64", "other"])
        save.update(ranks=[rank], hosts={"n": [rank]}, world_size=ranks, measures={}, problems=[])
        del save["placement"], save["rank_usage"]
        save = {
            key: value
            for key, value in save.items()
            if not isinstance(value, dict) or "min" not in value
        }
        path.with_name(f"app.rank{rank}.watchdog.json").write_text(json.dumps(save))
    answer = where(run)
    assert {rank for group in answer["groups"] for rank in group["ranks"]} == set(range(ranks))
