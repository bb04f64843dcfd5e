"""Seeded runs with random channels and events end as they do with ranklap compiled out."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import harness

RUNS = 1000 if harness.FULL else 80

CHANNELS = [
    "runtime-report",
    "runtime-profile",
    "hatchet-region-profile",
    "loop-report",
    "event-trace(trace.buffer=16KiB)",
    "event-trace(trace.buffer=16KiB,trace.keep=last)",
    "watchdog(signal.grace=10ms)",
    "watchdog(signal.grace=0,checkpoint=1ms,stall=2ms)",
    "overhead=1%",
    "sample.interval=1ms",
    "profile.cpu,profile.memory,profile.io",
    "max_paths=20",
    "clock=steady",
    "misspelt-channel",
]
# SIGUSR1 is left out of the first list, since the watchdog promises that the program survives it.
FATAL = [f"SIG{name}" for name in "TERM INT XCPU USR2 ALRM SEGV BUS FPE ABRT HUP".split()]
FATAL = [int(signal.Signals[name]) for name in FATAL]
SIGNALS = [*FATAL, int(signal.SIGUSR1)]
EVENTS = {
    "raise": FATAL,
    "raise-handled": SIGNALS,
    "raise-ignored": SIGNALS,
    "raise-chained": FATAL,
    "reset-signals": [0],
    "start-child": SIGNALS,
    "fill-small-stack": range(1, 30),
    "trap-arithmetic": [0],
    "exit": [0, 3],
    "exit-at-once": [0, 3],
    "exit-from-thread": [0, 3],
    "exit-from-timer": range(1, 8000),
    "fork": [0, 0, 0, *SIGNALS],
    "cancel-thread": range(20),
    "close-descriptors": range(8),
    "close-stream": [0, 1, 2],
}
WEIGHTS = [3, 3, 2, 3, 1, 2, 3, 4, 1, 1, 1, 3, 3, 3, 4, 1]


def plan(seed):
    """The configuration string and the arguments of one run."""
    choose = random.Random(seed)
    steps = choose.randrange(1, 60)
    arguments = [steps]
    for event in choose.choices(list(EVENTS), WEIGHTS, k=choose.randrange(1, 5)):
        arguments += [choose.randrange(steps), event, choose.choice(EVENTS[event])]
    return ",".join([*choose.sample(CHANNELS, choose.randrange(6)), "outdir=../out"]), arguments


def test_random_runs_end_as_they_do_without_ranklap(run, program, tmp_path):
    def outcome(seed, name):
        config, arguments = plan(seed)
        folder = tmp_path / str(seed) / name
        folder.mkdir(parents=True)
        command = "env", "--default-signal", program(name), *arguments
        result = run(*command, config=config, cwd=folder, check=False)
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        return result.returncode, result.stdout, files

    def both_outcomes(seed):
        return outcome(seed, "soak"), outcome(seed, "soak_disabled")

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(both_outcomes, range(RUNS)))
    for seed, (with_ranklap, without) in enumerate(outcomes):
        assert with_ranklap == without, f"seed {seed}: {plan(seed)}"
    assert len({status for (status, _, _), _ in outcomes}) >= 8
    assert len(list(tmp_path.glob("*/out/**/*.json"))) >= RUNS // 4
