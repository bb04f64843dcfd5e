"""What real Nsight Systems records of the examples."""

from collections import Counter

import pytest

import harness


def calls_by_path(profile):
    regions = harness.regions_by_path(profile)
    return {path: region["calls"]["sum"] for path, region in regions.items()}


def count_paths(capture):
    return Counter(event["path"] for event in capture.ranges())


@pytest.fixture(scope="module")
def unconfigured(build, tmp_path_factory):
    run = harness.Runner(build, tmp_path_factory.mktemp("unconfigured"))
    return harness.Nsys(run)("annotate")


def test_it_finds_the_names_nesting_and_counts_of_the_timers(nsys, unconfigured, tmp_path):
    with_timers = nsys("annotate", config="runtime-profile")
    timers = calls_by_path(tmp_path / "annotate.profile.json")
    assert timers[("main", "timestep", "smooth", "edges")] == 5
    assert count_paths(with_timers) == timers
    assert count_paths(unconfigured) == timers


def test_names_are_registered_strings(unconfigured):
    assert {(e["text"], e["textId"] is not None) for e in unconfigured.ranges()} == {(None, True)}


def test_an_iteration_carries_its_index_and_other_regions_nothing(unconfigured):
    payloads = [(e["name"], e["int64Value"]) for e in unconfigured.ranges()]
    assert [p for p in payloads if p[1] is not None] == [("timestep", i) for i in range(5)]


def test_a_name_keeps_its_colour_from_run_to_run(nsys, unconfigured):
    first, second = (
        {(event["name"], event["color"]) for event in capture.ranges()}
        for capture in (unconfigured, nsys("annotate"))
    )
    assert first == second
    assert len(first) == len(dict(first))
    assert len({colour for _, colour in first}) > 2


@pytest.mark.parametrize("channel", ["runtime-report", "nvtx"])
def test_ranges_stay_balanced_when_a_channel_starts_or_stops_inside_a_scope(nsys, channel):
    capture = nsys("nvtx_switching", channel)
    assert all(event["end"] is not None for event in capture.ranges())
    paths = count_paths(capture)
    assert paths[("closes its child", "never ended")] == paths[("last",)] == 1
    assert {path[-1] for path in paths} >= {"after start", "stops inside"}


def test_in_the_coupled_job_ranges_match_the_report_and_threads_name_ranks(nsys, mpirun, tmp_path):
    job = mpirun.command((1, "atmosphere"), (2, "ocean", 2, 50))
    capture = nsys(*job, env=mpirun.env, config="runtime-profile")
    assert count_paths(capture) == calls_by_path(tmp_path / "ocean.profile.json")

    names = {
        e["globalTid"]: e["name"] for e in capture.events if e["eventType"] == harness.THREAD_NAME
    }
    annotating = sorted({names[event["globalTid"]] for event in capture.ranges()})
    assert [name.split()[:2] for name in annotating] == [["rank", "1"], ["rank", "2"]]
