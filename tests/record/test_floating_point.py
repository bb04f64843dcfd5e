"""ranklap neither sees nor changes the program's floating-point traps, flags and modes."""

import json

import pytest

import harness

TIMERS = "runtime-profile(output=p.json),runtime-report,overhead=1%"
EVERYTHING = (
    "runtime-profile(output=p.json),runtime-report,loop-report(time_interval=3ms),watchdog,"
    "event-trace(after=1ms,for=10s,trace.buffer=16KiB),hatchet-region-profile,"
    "profile.cpu,profile.memory,profile.io,profile.samples"
)
ENVIRONMENTS = ["clear", "flags", "traps", "rounding"]


def check(result, tmp_path, ranks=1):
    assert result.stdout == "unchanged\n" * ranks
    profile = json.loads((tmp_path / "p.json").read_text())
    regions = harness.regions_by_path(tmp_path / "p.json")
    totals = {name: count["max"] for name, count in regions["counts",]["counters"].items()}
    assert [totals[name] for name in ("tenths", "kinds", "wide")] == [10, 11, 4 << 55]
    assert totals["huge"] >= 2**62 - 1024
    problems = {problem["kind"]: problem["count"] for problem in profile["problems"]}
    assert problems["bad-count"] == 3 * ranks
    assert profile["metadata"]["third"] == "0.333333333333333"
    assert regions["step", "short"]["calls"]["max"] == 40000


@pytest.mark.parametrize("config", [TIMERS, EVERYTHING], ids=["timers", "everything"])
@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_a_process_keeps_its_environment(run, tmp_path, environment, config):
    check(run("floating_point", "work", config=config, env={"ENVIRONMENT": environment}), tmp_path)


def test_a_job_with_traps_runs_to_its_end(mpirun, tmp_path):
    config = EVERYTHING + ",profile.mpi,mpi.message.size,mpi.sites"
    result = mpirun(2, "floating_point", "job", config=config, env={"ENVIRONMENT": "traps"})
    check(result, tmp_path, ranks=2)


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["g++", "clang++", "aarch64-linux-gnu-g++"])
def test_optimisation_moves_no_arithmetic_out_of_its_guard(run, tmp_path, compiler):
    # Only the object is compiled with -ffast-math, since linking with it sets flush-to-zero.
    compiler = [harness.require(compiler), "-std=c++17", "-O2", "-pthread"]
    headers = f"-I{harness.SOURCE}/include"
    source = harness.SOURCE / "tests/record/floating_point.cpp"
    run(*compiler, headers, "-ffast-math", "-DHEADERS_ONLY", "-c", source, timeout=900)
    run(*compiler, "floating_point.o", "-o", "optimised")
    command = ["./optimised", "work"]
    if compiler[0].endswith("aarch64-linux-gnu-g++"):
        command[:0] = [harness.require("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]
    for environment in ENVIRONMENTS:
        for config in TIMERS, EVERYTHING:
            check(run(*command, config=config, env={"ENVIRONMENT": environment}), tmp_path)
