"""Windows and budgets, as real Nsight Systems records them."""

import json
from collections import Counter

import pytest

import harness

MARK = 34
START_END = 60
ONLY_THE_WINDOW = ["--capture-range=nvtx", "--nvtx-capture=capture@ranklap"]


def of_type(capture, event_type):
    return [e for e in capture.events if e["eventType"] == event_type and e["domain"] == "ranklap"]


def paths(capture):
    assert all(event["end"] is not None for event in capture.ranges())
    return Counter("/".join(event["path"]) for event in capture.ranges())


def indices(capture):
    return [e["int64Value"] for e in capture.ranges() if e["name"] == "step"]


def messages(capture):
    output = capture.result.stdout + capture.result.stderr
    return [line for line in output.splitlines() if "ranklap: " in line]


@pytest.mark.parametrize("options", [[], ONLY_THE_WINDOW + ["--capture-range-end=stop"]])
def test_a_window_gives_exactly_its_ranges_inside_one_capture_range(nsys, tmp_path, options):
    config = "nvtx(iterations=10-12),runtime-profile"
    capture = nsys("timelines", "steps", 20, 2, config=config, options=options)
    assert paths(capture) == {"step": 3, "step/solve": 3, "step/solve/kernel": 6}
    assert indices(capture) == [10, 11, 12]
    (window,) = of_type(capture, START_END)
    assert (window["name"], window["textId"] is not None) == ("capture", True)
    assert all(
        window["start"] <= e["start"] and e["end"] <= window["end"] for e in capture.ranges()
    )
    timers = harness.regions_by_path(tmp_path / "timelines.profile.json")
    assert timers["main", "step"]["calls"]["sum"] == 20


@pytest.mark.parametrize(
    "iterations, loop, expected, windows",
    [
        ('"2-3,7"', (0, 10, 1), [2, 3, 7], 2),
        ("10-15", (0, 20, 2), [10, 12, 14], 1),
        ("10-12", (20, 0, -1), [12, 11, 10], 1),
        ("8-", (0, 10, 1), [8, 9], 1),
    ],
)
def test_consecutive_iterations_share_a_capture_range(nsys, iterations, loop, expected, windows):
    capture = nsys("timelines", "strided", *loop, config=f"nvtx(iterations={iterations})")
    assert indices(capture) == expected
    assert [e["end"] is not None for e in of_type(capture, START_END)] == [True] * windows


def test_ranges_stay_balanced_across_the_edges_of_a_time_window(nsys):
    capture = nsys("timelines", "timed", config="nvtx(after=300ms,for=1s)")
    assert paths(capture) == {"inside": 1, "spans the closing": 1}
    assert len(of_type(capture, START_END)) == 1


def test_depth_and_filters_choose_the_ranges(nsys):
    capture = nsys("timelines", "steps", 4, 2, config="nvtx(depth=2,exclude_regions=startswith(s))")
    assert paths(capture) == {"main": 1, "main/kernel": 8, "main/results": 1}


def test_regions_of_other_sources_are_left_out_unless_asked_for(nsys):
    assert paths(nsys("timelines", "kinds", config="nvtx")) == {"main": 1, "main/inner": 1}


def test_nvtx_off_leaves_the_timers_on(nsys, tmp_path):
    capture = nsys("timelines", "steps", 4, 2, config="runtime-profile,nvtx=off")
    assert capture.ranges() == []
    assert ("main", "step") in harness.regions_by_path(tmp_path / "timelines.profile.json")


def test_ranks_chooses_one_rank_of_many(nsys, mpirun):
    job = mpirun.command(3, "timelines", "unequal", 2)
    assert indices(nsys(*job, env=mpirun.env, config="nvtx(ranks=1)")) == [0, 1, 2, 3]


@pytest.mark.one_mpi
def test_thread_names_get_the_rank_from_binding_if_the_launcher_gives_none(nsys, mpirun):
    capture = nsys(*mpirun.command(2, "timelines", "nameless_launcher"), env=mpirun.env)
    named = [e for e in capture.events if e["eventType"] == harness.THREAD_NAME]
    latest = {e["globalTid"]: e["name"] for e in named}
    assert sorted(latest[e["globalTid"]] for e in capture.ranges() if e["name"] == "after") == [
        "rank 0 main",
        "rank 1 main",
    ]


@pytest.mark.parametrize("case, silenced", [("steps", '"kernel"'), ("wide", '"part 0", ')])
def test_all_steps_stay_visible_on_a_tenth_of_the_ranges(nsys, tmp_path, case, silenced):
    capture = nsys("timelines", case, 2000, 100, config="nvtx(max_ranges=20000),runtime-profile")
    found = paths(capture)
    assert (found["main/step"], found["main/results"]) == (2000, 1)
    assert found["main/step/checkpoint"] == (4 if case == "wide" else 0)
    assert 10_000 < sum(found.values()) <= 20_000

    (message,) = messages(capture)
    assert silenced in message and "raise nvtx(max_ranges=N)" in message
    (mark,) = of_type(capture, MARK)
    assert silenced in mark["name"] and mark["name"] in message
    profile = json.loads((tmp_path / "timelines.profile.json").read_text())
    assert [problem["kind"] for problem in profile["problems"]] == ["max_ranges"]
    assert sum(region["calls"]["sum"] for region in profile["regions"]) > 200_000


def test_the_regions_of_other_threads_are_dropped_before_the_steps(nsys):
    capture = nsys("timelines", "offloaded", 1000, 50, config="nvtx(max_ranges=5000)")
    assert indices(capture) == list(range(1000))


@pytest.mark.parametrize("budget", [1, 3000])
def test_threads_windows_and_channels_share_one_budget(nsys, budget):
    config = f"nvtx(iterations=1-),nvtx,max_ranges={budget}"
    capture = nsys("timelines", "threads", 4, 2000, config=config)
    assert budget / 2 < sum(paths(capture).values()) + len(of_type(capture, START_END)) <= budget
