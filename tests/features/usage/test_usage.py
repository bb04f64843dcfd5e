"""profile.cpu, profile.memory and profile.io on programs that use known amounts."""

import json
import os

import pytest

from harness import regions_by_path
from profiles import unwrapped

PROFILE = "runtime-profile(output=p.json)"
ALL = PROFILE + ",profile.cpu,profile.memory,profile.io"
MS = 10**6
MIB = 2**20


def amounts(tmp_path, metric):
    return {
        path[-1]: region["counters"][metric]["max"]
        for path, region in regions_by_path(tmp_path / "p.json").items()
        if metric in region.get("counters", {})
    }


def problems(tmp_path):
    return {p["kind"]: p for p in json.loads((tmp_path / "p.json").read_text())["problems"]}


# After an exec, the kernel's peak starts at that of the program before.
@pytest.mark.parametrize("case", ["causes", "after-exec"])
def test_each_region_gets_what_it_used(run, tmp_path, case):
    assert run("measured", case, config=ALL).stderr == ""
    cpu = amounts(tmp_path, "cpu.time")
    assert cpu["compute"] == pytest.approx(60 * MS, rel=0.05) and cpu["sleep"] < 5 * MS
    assert 40 * MS <= cpu["main"] < 60 * MS
    growth = amounts(tmp_path, "mem.growth")
    assert growth.pop("allocate") == pytest.approx(200 * MIB, rel=0.05)
    assert sum(growth.values()) < 5 * MIB
    assert amounts(tmp_path, "io.bytes.written") == {"write": 20_000_000}
    assert amounts(tmp_path, "io.bytes.read") == {"read": 5000}
    assert problems(tmp_path) == {}
    measures = json.loads((tmp_path / "p.json").read_text())["measures"]
    assert measures["io.rank.written"]["max"] == 20_000_000


def test_the_ranks_bytes_leave_out_those_of_the_readings(run, tmp_path):
    totals = []
    for paths in 1, 1000:
        run("measured", "many-paths", paths, config=ALL + ",output.overwrite")
        totals.append(json.loads((tmp_path / "p.json").read_text())["measures"]["io.rank.read"])
    assert totals[1]["max"] == pytest.approx(totals[0]["max"], abs=1000)


def test_a_channel_shows_only_what_it_asked_for_and_a_hidden_region_gives_it_up(run, tmp_path):
    config = "runtime-profile(output=p.json,profile.io,exclude_regions=write)"
    table = run("measured", "causes", config=config + ",runtime-report(profile.cpu)").stderr
    assert amounts(tmp_path, "io.bytes.written") == {"main": 20_000_000}
    assert amounts(tmp_path, "cpu.time") == {}
    assert "cpu.time" in table and "io." not in table


def test_two_processes_on_one_core_preempt_each_other(run, program, tmp_path):
    core = min(os.sched_getaffinity(0))
    run.start("taskset", "-c", core, "sh", "-c", "while :; do :; done")
    run("taskset", "-c", core, program("measured"), "causes", config=ALL)
    assert amounts(tmp_path, "cpu.preemptions")["compute"] > 0
    assert amounts(tmp_path, "cpu.time")["compute"] == pytest.approx(60 * MS, rel=0.05)


@pytest.mark.parametrize("options", ["", ",overhead=1%", ",clock=steady"])
def test_the_amounts_of_short_calls_stay_with_the_parent(run, tmp_path, options):
    run("measured", "short-calls", config=ALL + options)
    assert amounts(tmp_path, "io.bytes.written") == {"outer": 5000}
    assert "short" not in amounts(tmp_path, "cpu.time")
    assert amounts(tmp_path, "cells") == {"short": 500_000}
    assert '"short" has calls too short' in problems(tmp_path)["unmeasured-path"]["message"]


def test_a_rare_region_is_measured_although_its_first_calls_are_short(run, tmp_path):
    run("measured", "rare-output", config=PROFILE + ",profile.io")
    assert amounts(tmp_path, "io.bytes.written") == {"output": 20_000_000}


@pytest.mark.parametrize(
    "kind, options",
    [
        ("plain", ""),
        ("nested", ""),
        ("busy", ""),
        ("plain", ",clock=steady"),
        ("plain", ",event-trace"),
    ],
)
def test_the_few_long_calls_of_a_short_region_have_their_bytes(run, tmp_path, kind, options):
    table = run("measured", "seldom-long", kind, config=ALL + options + ",runtime-report").stderr
    assert amounts(tmp_path, "io.bytes.written") == {"output": 32_000_000}
    assert "in no region" not in table
    if kind == "plain":
        output = regions_by_path(tmp_path / "p.json")["step", "output"]
        assert 0 < amounts(tmp_path, "cpu.time")["output"] < output["self_ns"]["max"] - 60 * MS


def test_no_region_or_rate_is_stated_from_the_amounts_of_short_calls(run):
    for config in ALL, PROFILE + ",profile.io":
        run("measured", "always-short", config=config + ",output.overwrite")
        text = unwrapped(run("ranklap", "report", "p.json").stdout)
        assert 'I/O: something in "outer" writes 38.1 MiB. The calls inside it are' in text
        assert "B/s" not in text


def test_a_finding_names_the_region_that_seldom_writes(run):
    run("measured", "seldom-long", "plain", config=ALL)
    text = unwrapped(run("ranklap", "report", "p.json").stdout)
    assert 'I/O: "step > output" writes 30.5 MiB in' in text and "profile.cpu would" not in text


@pytest.mark.one_mpi
def test_a_note_gives_the_bytes_that_another_thread_moved(run, mpirun, tmp_path):
    table = mpirun(1, "measured", "writes-behind", config=ALL + ",runtime-report").stderr
    assert amounts(tmp_path, "io.bytes.written").get("output", 0) < MIB
    for text in table, run("ranklap", "report", "p.json").stdout:
        assert "16.0 MiB written are in no region" in text


def test_threads_get_their_own_amounts_and_share_the_growth(run, tmp_path):
    run("measured", "threads", config=ALL)
    assert amounts(tmp_path, "io.bytes.written") == {"load": 2_000_000}
    assert amounts(tmp_path, "cpu.time")["load"] >= 40 * MS
    assert sum(amounts(tmp_path, "mem.growth").values()) == pytest.approx(80 * MIB, rel=0.05)


@pytest.mark.asan
@pytest.mark.tsan
def test_a_report_may_be_taken_while_threads_measure_and_count(run, tmp_path):
    run("measured", "threads", config=ALL + ",loop-report")
    assert amounts(tmp_path, "files") == {"load": 2}


def test_the_program_may_close_the_descriptors(run, tmp_path):
    assert run("measured", "closes-descriptors", config=ALL).stderr == ""
    assert amounts(tmp_path, "io.bytes.written") == {"write": 1_000_000}


def test_a_forbidden_getrusage_gives_one_message_and_loses_only_the_preemptions(run, tmp_path):
    (message,) = run("measured", "forbidden", "getrusage", config=ALL).stderr.splitlines()
    assert "cannot read getrusage: Operation not permitted; left out cpu.preemptions." in message
    assert list(problems(tmp_path)) == ["cpu-unavailable"]
    assert amounts(tmp_path, "cpu.preemptions") == {} and amounts(tmp_path, "cpu.time")["work"] > 0
    assert amounts(tmp_path, "mem.growth")["work"] == pytest.approx(60 * MIB, rel=0.05)
    assert amounts(tmp_path, "io.bytes.written") == {"work": 3_000_000}


@pytest.mark.parametrize(
    "option, source, lost",
    [
        ("io", "/proc/thread-self/io", "io.bytes.written"),
        ("memory", "/proc/self/status", "mem.growth"),
    ],
)
def test_a_forbidden_file_in_proc_gives_one_message_and_loses_nothing_else(
    run, tmp_path, option, source, lost
):
    config = f"{PROFILE},profile.cpu,profile.{option}"
    (message,) = run("measured", "forbidden", "pread", config=config).stderr.splitlines()
    assert f"cannot read {source}: Operation not permitted" in message and lost in message
    assert list(problems(tmp_path)) == [f"{option}-unavailable"]
    assert amounts(tmp_path, lost) == {} and amounts(tmp_path, "cpu.time")["work"] > 0
    assert regions_by_path(tmp_path / "p.json")["work",]["calls"]["sum"] == 3


def test_cores_that_the_kernel_hides_give_one_problem_and_lose_nothing_else(run, tmp_path):
    run("measured", "forbidden", "sched_getaffinity", config=PROFILE)
    assert list(problems(tmp_path)) == ["cores-unavailable"]
    assert '"placement"' not in (tmp_path / "p.json").read_text()
    assert regions_by_path(tmp_path / "p.json")["work",]["calls"]["sum"] == 3
