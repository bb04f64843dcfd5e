"""max_memory bounds all of ranklap's memory, and a report survives when the system has none."""

import json
import signal

import pytest

from harness import FULL, regions_by_path

PROFILE = "runtime-profile(output=p.json)"
MIB = 1024


def load(path):
    return json.loads(path.read_text())


def problems(profile):
    return {problem["kind"]: problem for problem in profile["problems"]}


def assert_times_add_up(profile):
    regions = profile["regions"]
    self_time = sum(region["self_ns"]["sum"] for region in regions)
    roots = sum(region["inclusive_ns"]["sum"] for region in regions if region["parent"] is None)
    assert self_time == pytest.approx(roots, rel=1e-3)


@pytest.fixture
def limited(run, tmp_path):
    """Runs a case under max_memory=8MiB, checks its peak, and returns its profile."""

    def run_case(*case, config=PROFILE):
        assert int(run("memory_cases", *case, config=f"{config},max_memory=8MiB").stdout) < 8 * MIB
        return load(tmp_path / "p.json")

    return run_case


def test_long_names_stop_at_the_limit_and_their_time_stays_in_the_enclosing_region(limited):
    profile = limited("names", 20000, 4096)
    past = regions_by_path(profile)["many", "(past max_memory)"]
    found = problems(profile)
    # The region "slow" is past the limit too.
    assert found["max-memory"]["count"] == past["calls"]["sum"] + 1 > 19000
    shown = len(profile["regions"]) - 3
    assert shown + found["shortened-report"]["count"] + past["calls"]["sum"] == 20000
    assert "Raise max_memory" in found["shortened-report"]["message"]
    assert regions_by_path(profile)["(past max_memory)",]["inclusive_ns"]["max"] >= 49e6
    assert_times_add_up(profile)


def test_200_000_names_of_4_kib_stay_within_the_limit(run, tmp_path):
    # The default limit takes seconds to fill.
    limit, option = (512, "") if FULL else (32, ",max_memory=32MiB")
    config = "runtime-report(output=r.txt)" + option
    assert int(run("memory_cases", "names", 200000, 4096, config=config).stdout) < limit * MIB
    assert "Problem (max-memory" in (tmp_path / "r.txt").read_text()


@pytest.mark.one_mpi
@pytest.mark.full
def test_as_many_paths_as_max_paths_allows_fit_the_default(mpirun, tmp_path):
    config = f"runtime-report(output=r.txt),{PROFILE},comm=world"
    mpirun(1, "memory_cases", "many-paths", config=config)
    with open(tmp_path / "p.json") as text:
        assert sum('"self_ns"' in line for line in text) > 199000
    assert "Problem" not in (tmp_path / "r.txt").read_text()


def test_a_report_that_is_far_larger_than_the_recording_is_shortened(limited):
    profile = limited("one-name")
    assert list(problems(profile)) == ["shortened-report"]
    assert len(profile["regions"]) + profile["problems"][0]["count"] == 20000


def test_a_filter_makes_room_in_a_report(limited):
    profile = limited("names", 15000, 8, config=PROFILE + ",include_regions=slow")
    assert (list(regions_by_path(profile)), profile["problems"]) == ([("slow",)], [])


def test_loops_get_larger_blocks_and_lose_no_iteration(limited):
    profile = limited("loops", config=f"{PROFILE},loop-report(output=loops.txt)")
    assert [loop["iterations"]["sum"] for loop in profile["loops"]] == [1000] * 400
    for loop in profile["loops"]:
        assert sum(block["iterations"]["sum"] for block in loop["blocks"]) in (0, 1000)
    assert "shortened-report" in problems(profile)


def test_a_trace_gets_a_smaller_buffer_and_says_so(run, tmp_path):
    config = "event-trace(output=t.json,trace.keep=last),max_memory=4MiB"
    result = run("memory_cases", "events", config=config)
    assert int(result.stdout) < 4 * MIB and "Raise max_memory" in result.stderr
    assert 50000 < (tmp_path / "t.json").read_text().count('"step"') < 200000


def test_metadata_stops_at_the_limit(limited):
    profile = limited("metadata")
    assert "new values of metadata" in problems(profile)["max-memory"]["message"]
    assert profile["metadata"]["program"] == "memory_cases" and "0xxxxxxx" in profile["metadata"]


def test_calipers_attributes_stop_at_the_limit_and_their_ends_still_match(limited):
    found = problems(limited("attributes", config=PROFILE + ",max_depth=8"))
    assert "Caliper attributes" in found["max-memory"]["message"]
    assert "mismatched-end" not in found and "unclosed-region" not in found


def test_threads_past_the_limit_are_counted(run, tmp_path):
    run("memory_cases", "threads", config=PROFILE + ",max_memory=1MiB")
    profile = load(tmp_path / "p.json")
    assert int(profile["metadata"]["threads"]) < 300
    assert "the regions of new threads" in problems(profile)["max-memory"]["message"]


@pytest.mark.one_mpi
def test_the_wrappers_table_of_requests_is_bounded_and_gives_its_memory_back(mpirun, tmp_path):
    mpirun(1, "memory_cases", "requests", config=PROFILE + ",mpi.message.size,max_memory=1MiB")
    profile = load(tmp_path / "p.json")
    assert "MPI requests" in problems(profile)["max-memory"]["message"]
    assert ("afterwards",) in regions_by_path(profile)


def test_managers_that_are_kept_share_the_limit(run):
    result = run("memory_cases", "kept-managers", config="max_memory=8MiB")
    grown, first, last = result.stdout.splitlines()
    assert int(grown) < 8 * MIB
    assert first == "1001 whole" and last.endswith(" shortened-report")


IN_TURN = "event-trace(output=t.json,output.overwrite),loop-report(output=l.txt,output.overwrite)"


def test_managers_in_turn_give_back_their_buffers_and_tables(run, tmp_path):
    result = run("memory_cases", "managers-in-turn", IN_TURN, 100, config="max_memory=2MiB")
    assert result.stderr == "" and '"99"' in (tmp_path / "t.json").read_text()
    result = run("memory_cases", "managers-in-turn", IN_TURN, 30)
    assert int(result.stdout) < 3 * 64 * MIB


@pytest.mark.asan
@pytest.mark.tsan
def test_a_manager_may_end_while_other_threads_are_inside_its_channels(run):
    assert run("memory_cases", "managers-in-turn", IN_TURN, 10).stderr == ""


def assert_short_but_useful(profile):
    assert "ran out of memory" in problems(profile)["shortened-report"]["message"]
    regions = regions_by_path(profile)
    assert ("main", "many") in regions and len(regions) < 100000
    assert_times_add_up(profile)
    return regions


@pytest.mark.parametrize("resource, kib", [("address", 0), ("data", 8000), ("address", 60000)])
def test_a_report_at_exit_is_shortened_when_memory_runs_out(run, tmp_path, resource, kib):
    result = run("memory_cases", "starved", "exit", resource, kib, config=PROFILE)
    regions = assert_short_but_useful(load(tmp_path / "p.json"))
    assert regions["main", "slow"]["inclusive_ns"]["max"] >= 49e6 and result.stderr == ""


def test_a_table_says_that_it_is_shortened(run):
    table = run("memory_cases", "starved", "exit", "address", 0, config="runtime-report").stderr
    assert "\n  slow " in table and "Problem (shortened-report" in table


def test_a_manager_that_stops_without_memory_keeps_its_first_paths(run, tmp_path):
    assert run("memory_cases", "starved", "stop", "address", 0).stderr == ""
    assert_short_but_useful(load(tmp_path / "p.json"))


# With 900 KiB and the reserve, a snapshot of all paths would just fit, and leave nothing.
@pytest.mark.parametrize("resource, kib", [("data", 0), ("address", 900)])
def test_the_watchdog_saves_where_a_thread_is_without_memory(run, tmp_path, resource, kib):
    result = run("memory_cases", "starved", "signal", resource, kib, config="watchdog", check=False)
    assert result.returncode == -signal.SIGTERM
    (profile,) = map(load, tmp_path.glob("ranklap-*/*.watchdog.json"))
    assert_short_but_useful(profile)
    assert [frame["name"] for frame in profile["stacks"][0]["frames"]] == ["main", "last"]


def test_a_trace_without_memory_counts_the_events_that_it_lacks(run, tmp_path):
    run("memory_cases", "starved", "exit", "address", 0, config="event-trace(output=t.json)")
    trace = load(tmp_path / "t.json")
    assert "many" in {event["name"] for event in trace["traceEvents"]}
    assert trace["otherData"]["dropped_events"] > 0


# In the tree of four ranks, 0 is the root, 2 merges the data of 3, and 3 is a leaf.
@pytest.mark.parametrize("rank, kib", [(0, 1000), (2, 1000), (3, 0)])
def test_a_rank_without_memory_leaves_no_rank_out_of_a_collective_report(
    mpirun, tmp_path, rank, kib
):
    result = mpirun(4, "memory_cases", "starved-rank", rank, kib)
    profile = load(tmp_path / "p.json")
    assert "ranklap:" not in result.stderr and profile["ranks"] == [0, 1, 2, 3]
    assert "Leave the job more memory" in problems(profile)["shortened-report"]["message"]
    assert regions_by_path(profile)["slow",]["rank_count"] == 4
    assert_times_add_up(profile)


@pytest.mark.one_mpi
def test_the_merge_of_ranks_with_different_paths_keeps_to_the_limit(mpirun, tmp_path):
    mpirun(4, "memory_cases", "starved-rank", "none", config="max_memory=32MiB")
    profile = load(tmp_path / "p.json")
    assert list(problems(profile)) == ["shortened-report"]
    assert len(profile["regions"]) + profile["problems"][0]["count"] == 4 * 1500 + 2
    assert_times_add_up(profile)
