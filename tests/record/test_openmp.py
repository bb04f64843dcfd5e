"""openmp.nest with GCC's and LLVM's runtimes, and what reports say about threads."""

import json
import re

import pytest

import harness
from harness import regions_by_path

PROFILE = "runtime-profile(output=p.json,output.overwrite)"
NESTED = PROFILE + ",openmp.nest"
PASSIVE = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}

# LLVM's runtime also has libgomp's entry points.
each_runtime = pytest.mark.parametrize(
    "env", [PASSIVE, {**PASSIVE, "LD_PRELOAD": "libomp.so.5"}], ids=["libgomp", "libomp"]
)


def calls(tmp_path):
    regions = regions_by_path(tmp_path / "p.json")
    return {"/".join(path): region["calls"]["sum"] for path, region in regions.items()}


def problems(tmp_path):
    return {p["kind"]: p for p in json.loads((tmp_path / "p.json").read_text())["problems"]}


def check_random_program(run, tmp_path, program, seed, env, options=""):
    printed = run(program, "random", seed, config=NESTED + options, env=env).stdout
    expected = {"/".join(path): int(n) for path, n in map(str.split, printed.splitlines())}
    assert len(expected) > 40
    assert calls(tmp_path) == expected
    assert set(problems(tmp_path)) <= {"unmeasured-path"}


@each_runtime
@pytest.mark.parametrize("seed, options", [(1, ""), (101, ",profile.cpu"), (201, ",clock=steady")])
def test_random_teams_and_tasks_have_the_paths_of_the_source(run, tmp_path, env, seed, options):
    check_random_program(run, tmp_path, "teams", seed, env, options)


@pytest.mark.asan
def test_random_teams_are_traced_and_sampled(run, tmp_path):
    check_random_program(run, tmp_path, "teams", 301, PASSIVE, ",event-trace,overhead=1%")
    events = json.loads((tmp_path / "teams.trace.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == sum(calls(tmp_path).values())


def test_a_program_that_clang_compiled_nests_too(run, build, tmp_path):
    library = build.folder / "lib"
    run(
        harness.require("clang++"),
        *("-std=c++17", "-fopenmp", "-DRANKLAP_PREBUILT", "-o", "by_clang"),
        *(f"-I{harness.SOURCE}/{folder}" for folder in ("include", "tests")),
        harness.SOURCE / "tests/record/teams.cpp",
        *(f"-L{library}", "-lranklap", f"-Wl,-rpath,{library}"),
        timeout=300,
    )
    check_random_program(run, tmp_path, "./by_clang", 401, PASSIVE)


@each_runtime
@pytest.mark.parametrize("program", ["team_in_c", "team_in_fortran"])
def test_c_and_fortran_nest_and_count(run, tmp_path, env, program):
    assert run(program, config=NESTED, env=env).stderr == ""
    assert calls(tmp_path) == {"solve": 1, "solve/sweep": 3}
    regions = regions_by_path(tmp_path / "p.json")
    assert regions["solve",]["counters"]["rows"]["sum"] == 3
    sweep = regions["solve", "sweep"]["counters"]
    assert (sweep["cells"]["sum"], sweep["threads.count"]["max"]) == (30, 3)


def test_the_report_has_the_number_of_threads_and_their_imbalance(run, tmp_path):
    table = run("teams", "uneven", config=NESTED + ",runtime-report", env=PASSIVE).stderr
    regions = regions_by_path(tmp_path / "p.json")
    solve, sweep = regions["solve",], regions["solve", "sweep"]
    longest, total = sweep["call_ns"]["max"], sweep["call_ns"]["sum"]
    imbalance = sweep["counters"]["threads.imbalance"]["max"]
    assert imbalance == pytest.approx(1e6 * (1 - total / 2 / longest), abs=10)
    shown = re.search(r"^solve > sweep +2 +([\d.]+)%$", table, re.M)[1]
    assert float(shown) == pytest.approx(imbalance / 1e4, abs=0.06)
    assert "threads.count" not in solve["counters"]

    # The time in which thread 0 waits for thread 1 is not counted twice.
    assert solve["self_ns"]["max"] + longest == pytest.approx(solve["inclusive_ns"]["max"], abs=9)
    assert "add up to" not in table + run("ranklap", "report", "--flat", "p.json").stdout
    assert "Threads" not in run("ranklap", "report", "--depth", "1", "p.json").stdout


def test_without_the_option_every_view_says_that_threads_overlap_and_names_it(run, tmp_path):
    config = PROFILE + ",runtime-report,hatchet-region-profile(output=h.json)"
    table = run("teams", "uneven", config=config, env=PASSIVE).stderr
    assert calls(tmp_path) == {"solve": 1, "solve/sweep": 1, "sweep": 1}
    assert "Add openmp.nest" in problems(tmp_path)["outside-regions"]["message"]
    views = [table, run("ranklap", "report", "--flat", "p.json").stdout]
    views += [json.loads((tmp_path / "h.json").read_text())["ranklap.thread_note"]]
    views += [run("ranklap", "report", "-f", "csv", "p.json").stderr]
    views += [run("ranklap", "report", "-f", form, "p.json").stdout for form in ("hatchet", "html")]
    for view in (" ".join(view.split()) for view in views):
        assert re.search(r"the times add up to 1\d\d% of the run|to 200% of the run", view)
        assert "the option openmp.nest puts them under" in view


@each_runtime
def test_workers_stay_at_the_root_if_their_team_cannot_be_told(run, tmp_path, env):
    run("teams", "two-teams", config=NESTED, env=env)
    assert calls(tmp_path) == {
        "ocean": 1,
        "ocean/kernel": 1,
        "ice": 1,
        "ice/kernel": 1,
        "kernel": 2,
    }
    assert "left its workers' regions at the root" in problems(tmp_path)["openmp-team"]["message"]


@each_runtime
def test_any_thread_may_begin_a_team_and_a_worker_cannot_end_its_regions(run, tmp_path, env):
    run("teams", "other-thread", config=NESTED, env=env)
    assert calls(tmp_path) == {"solve": 1, "solve/sweep": 1}
    assert {kind: p["count"] for kind, p in problems(tmp_path).items()} == {"mismatched-end": 2}


def test_a_league_that_llvms_runtime_runs_on_several_threads_is_a_problem(run, tmp_path):
    env = {**PASSIVE, "LD_PRELOAD": "libomp.so.5", "KMP_TEAMS_THREAD_LIMIT": "2"}
    run("teams", "league", config=NESTED, env=env)
    assert calls(tmp_path) == {"solve": 1, "solve/sweep": 1, "sweep": 1}
    assert "a teams construct" in problems(tmp_path)["openmp-team"]["message"]


def test_the_option_may_come_on_inside_another_threads_region(run, tmp_path):
    run("teams", "late-option", config=PROFILE, env=PASSIVE)
    assert calls(tmp_path) == {"outer": 1, "outer/solve": 1, "outer/solve/sweep": 2}


def test_a_workers_sampled_calls_and_its_teams_loop_are_counted_once(run, tmp_path):
    run("teams", "short-calls", config=NESTED + ",overhead=1%", env=PASSIVE)
    assert calls(tmp_path) == {"step": 1, "step/rows": 2, "step/rows/row": 200_000}
    (loop,) = json.loads((tmp_path / "p.json").read_text())["loops"]
    assert loop["iterations"]["sum"] == 1


def test_a_workers_paths_keep_to_the_limits(run, tmp_path):
    run("teams", "short-calls", config=NESTED + ",max_depth=1", env=PASSIVE)
    assert calls(tmp_path) == {"step": 1, "step/(past max_depth)": 2}


def test_the_option_says_so_if_there_is_no_openmp(run, tmp_path):
    run("measured", "threads", config=NESTED)
    assert "found no OpenMP runtime" in problems(tmp_path)["openmp-team"]["message"]
