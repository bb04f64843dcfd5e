"""ranklap merge: which files count, the segments of a restarted run, timelines and large jobs."""

import json
import os
import pty
import random
import re
import subprocess

import pytest

from harness import regions_by_path
from harness import only_in_full, require
from profiles import SECOND, load_valid, loop, of_rank, save, save_job


def main_times(path):
    time = regions_by_path(load_valid(path))[("main",)]["inclusive_ns"]
    return time["min"] / SECOND, time["max"] / SECOND, time["sum"] / SECOND, time["max_rank"]


def test_of_two_profiles_of_the_same_run_and_ranks_the_later_wins(run, tmp_path):
    save(tmp_path / "job/a.json", of_rank(0, {"main": 1}, taken_unix_ns=1, flush=9))
    save(tmp_path / "job/b.json", of_rank(0, {"main": 3}, taken_unix_ns=2, flush=2))
    save(tmp_path / "job/c.json", of_rank(0, {"main": 2}, taken_unix_ns=2, flush=1))
    run("ranklap", "merge", "job", "job/b.json", "-o", "out.json")
    assert main_times(tmp_path / "out.json") == (3, 3, 3, 0)


def test_an_earlier_profile_stands_in_for_a_later_one_that_is_cut(run, tmp_path):
    save(tmp_path / "job/checkpoint.json", of_rank(0, {"main": 1}))
    final = save(tmp_path / "job/final.json", of_rank(0, {"main": 3}, flush=2))
    final.write_text(final.read_text()[:-9])
    assert "final.json is cut short" in run("ranklap", "merge", "job", "-o", "out.json").stderr
    assert main_times(tmp_path / "out.json") == (1, 1, 1, 0)


def test_any_other_overlap_is_an_error_that_names_both_and_writes_nothing(run, tmp_path):
    save_job(tmp_path / "one", [{"main": 1}] * 2)
    save(tmp_path / "two.json", of_rank(1, {"main": 1}, run_id="second"))
    run("ranklap", "merge", "one", "-o", "both.json")
    for other, advice in [("two.json", "--sum"), ("both.json", "count twice")]:
        result = run("ranklap", "merge", "one", other, "-o", "out.json", check=False)
        assert result.returncode == 2 and not (tmp_path / "out.json").exists()
        assert all(word in result.stderr for word in ("one/ocean.rank", other, advice))


def test_the_launches_of_a_folder_stay_apart_whichever_ranks_they_have(run, tmp_path):
    choices = random.Random(1)
    ranks = [sorted(choices.sample(range(6), choices.randint(1, 3))) for _ in range(8)]
    for launch, own in enumerate(ranks):
        for rank in own:
            fields = {"run_id": f"4#{launch:010}", "taken_unix_ns": 10 * rank + 100 * launch}
            save(tmp_path / f"job/{launch}.{rank}.json", of_rank(rank, {"main": 1}, **fields))
    for launch, own in enumerate(ranks):
        merged = run("ranklap", "merge", "job", "--launch", f"{launch:010}", "-o", "-")
        assert json.loads(merged.stdout)["ranks"] == own
    latest = run("ranklap", "merge", "job", "-o", "-")
    assert json.loads(latest.stdout)["ranks"] == ranks[-1] and "8 launches" in latest.stderr
    unknown = run("ranklap", "report", "job", "--launch", "x", check=False)
    assert unknown.returncode == 2 and "there are only 0000000000 (rank" in unknown.stderr


def test_merging_into_the_same_folder_twice_does_not_read_its_own_output(run, tmp_path):
    save_job(tmp_path / "job", [{"main": 1}] * 2)
    for _ in range(2):
        run("ranklap", "merge", "job", "-o", "job/all.json")
    assert main_times(tmp_path / "job/all.json") == (1, 1, 2, 0)


def test_ranks_of_the_communicator_that_left_no_file_are_missing(run, tmp_path):
    job = save_job(
        tmp_path / "job", [{"main": 1}] * 2, world_size=9, metadata={"comm.ranks": "0-3"}
    )
    assert "missing ranks 2-3" in run("ranklap", "merge", job, "-o", "out.json").stderr
    assert load_valid(tmp_path / "out.json")["missing_ranks"] == [2, 3]


def test_unbound_ranks_that_left_no_file_are_named_even_if_only_one_did(run, tmp_path):
    job = save_job(tmp_path / "job", [{"main": 1}], world_size=3)
    assert "no profile of ranks 1-2" in run("ranklap", "merge", job, "-o", "out.json").stderr
    assert "no profile of ranks 1-2" in run("ranklap", "report", job).stdout
    assert "no profile" not in run("ranklap", "report", job / "ocean.rank0.json").stdout


def test_each_component_gets_a_file_whose_name_cannot_leave_the_folder(run, tmp_path):
    save_job(tmp_path / "job", [{"main": 1}] * 2)
    save(tmp_path / "job/ice.json", of_rank(2, {"main": 5}, name="../ice"))
    run("ranklap", "merge", "job", "-o", "out/all.json")
    run("ranklap", "merge", "job", "-o", "out/%name%.json")
    names = {path.name: load_valid(path)["ranks"] for path in (tmp_path / "out").iterdir()}
    assert names == {
        "all.ocean.json": [0, 1],
        "ocean.json": [0, 1],
        "all._.._ice.json": [2],
        "_.._ice.json": [2],
    }


@pytest.fixture
def segments(tmp_path):
    """Rank 0 is the slower in the first segment, and rank 1 in the second."""
    for segment, times in enumerate([(5, 1), (2, 4)]):
        for rank, time in enumerate(times):
            regions = {"main": time, f"main/only in {segment}": 1}
            fields = {
                "run_id": f"segment{segment}",
                "taken_unix_ns": segment,
                "loops": [loop(rank, 1, 2, blocks=[time, 1])],
            }
            save(tmp_path / f"segment{segment}/{rank}.json", of_rank(rank, regions, **fields))
    return ["segment1", "segment0"]


def test_the_segments_of_a_restarted_run_add_up_rank_by_rank(run, tmp_path, segments):
    run("ranklap", "merge", "--sum", *segments, "-o", "sum.json")
    total = load_valid(tmp_path / "sum.json")
    assert main_times(tmp_path / "sum.json") == (5, 7, 12, 0)
    assert [r["name"] for r in total["regions"]] == ["main", "only in 0", "only in 1"]
    assert total["regions"][0]["calls"] == {"min": 2, "max": 2, "sum": 4}
    assert total["loops"][0]["iterations"]["max"] == 200
    series = [block["time_ns"] for block in total["loops"][0]["blocks"]]
    assert [(time["max"] / SECOND, time["max_rank"]) for time in series] == [
        (5, 0),
        (1, 0),
        (4, 1),
        (1, 0),
    ]
    assert (total["ranks"], total["metadata"]["legs"], total["problems"]) == ([0, 1], "2", [])


@pytest.mark.parametrize(
    "option, times, problems", [(["--per-rank"], (5, 7, 12), []), ([], (3, 9, 12), ["bounded"])]
)
def test_merged_segments_add_up_exactly_with_per_rank_and_else_say_that_they_are_bounds(
    run, tmp_path, segments, option, times, problems
):
    for segment in segments:
        run("ranklap", "merge", segment, *option, "-o", f"merged/{segment}.json")
    run("ranklap", "merge", "--sum", "merged", "-o", "sum.json")
    assert main_times(tmp_path / "sum.json")[:3] == times
    assert [p["kind"] for p in load_valid(tmp_path / "sum.json")["problems"]] == problems


def test_a_sum_takes_a_new_segment_but_not_one_that_it_already_holds(run, tmp_path):
    for segment in "abc":
        save(tmp_path / f"{segment}.json", of_rank(0, {"main": 1}, run_id=segment))
    run("ranklap", "merge", "--sum", "a.json", "b.json", "-o", "ab.json")
    run("ranklap", "merge", "--sum", "ab.json", "c.json", "-o", "out/abc.json")
    assert main_times(tmp_path / "out/abc.json") == (3, 3, 3, 0)
    twice = run("ranklap", "report", "--sum", ".", check=False)
    assert twice.returncode == 2 and 'a.json and ./ab.json both hold the run "a"' in twice.stderr


def test_segments_may_have_different_numbers_of_ranks(run, tmp_path, segments):
    save_job(tmp_path / "wide", [{"main": 1}] * 3, run_id="segment2")
    run("ranklap", "merge", "wide", "--per-rank", "-o", "wide.json")
    run("ranklap", "merge", "--sum", *segments, "wide.json", "-o", "sum.json")
    assert main_times(tmp_path / "sum.json") == (1, 8, 15, 0)


def timeline(rank, origin_ns, dropped=0):
    events = [
        {"ph": "M", "pid": rank, "name": "process_name", "args": {"name": f"rank {rank}"}},
        {"ph": "X", "pid": rank, "tid": 0, "name": 'a "name"', "ts": 1.25, "dur": 0.001},
    ]
    other = {"origin_unix_ns": 1_798_190_000_000_000_000 + origin_ns, "dropped_events": dropped}
    return {"traceEvents": events, "otherData": other}


def test_timelines_are_joined_on_one_time_axis_to_the_nanosecond(run, tmp_path):
    save(tmp_path / "job/0.json", timeline(0, 2_000_001, dropped=3))
    (tmp_path / "job/1.json").write_text(json.dumps(timeline(1, 0, 4), sort_keys=True, indent=2))
    (tmp_path / "job/2.json").write_text(json.dumps(timeline(2, 0))[:-70])
    assert "2.json is cut short" in run("ranklap", "merge", "job", "-o", "all.json").stderr
    joined = json.loads((tmp_path / "all.json").read_text())
    expected = timeline(0, 0)["traceEvents"] + timeline(1, 0)["traceEvents"]
    expected[1]["ts"] = 2001.251
    assert joined["traceEvents"] == expected
    assert joined["otherData"]["origin_unix_ns"] == timeline(1, 0)["otherData"]["origin_unix_ns"]
    assert joined["otherData"]["dropped_events"] == 7
    assert "2.json" in joined["otherData"]["left_out"][0]


def test_two_timelines_of_one_rank_are_an_error_that_names_both(run, tmp_path):
    files = [save(tmp_path / name, timeline(3, 0)).name for name in ("a.json", "b.json")]
    result = run("ranklap", "merge", *files, "-o", "all.json", check=False)
    assert result.returncode == 2 and "a.json and b.json both hold" in result.stderr


def test_a_folder_of_profiles_and_timelines_gives_either(run, tmp_path):
    save(save_job(tmp_path / "job", [{"main": 1}]) / "trace.json", timeline(0, 0))
    profiles = run("ranklap", "merge", "job", "-o", "-")
    assert "regions" in json.loads(profiles.stdout) and "--timelines" in profiles.stderr
    assert "traceEvents" in run("ranklap", "merge", "job", "--timelines", "-o", "-").stdout


def write_rank_files(folder, ranks, paths):
    marker = 987654
    times = {"main": paths, **{f"main/region{i}": 1 for i in range(1, paths)}}
    text = json.dumps(of_rank(marker, times, hosts={"n0": [marker]}), separators=",:")
    folder.mkdir(exist_ok=True)
    for rank in ranks:
        (folder / f"ocean.rank{rank}.json").write_text(text.replace(str(marker), str(rank)))


@pytest.mark.parametrize("paths", [20, *only_in_full(200)])
def test_10000_rank_files_merge_in_the_memory_that_1000_take(run, program, tmp_path, paths):
    # The heap's peak is exact. The resident size varies by 400 KiB from one run to the next.
    def peak_kib():
        merge = [program("ranklap"), "merge", "job", "-o", "all.json", "--overwrite"]
        usage = run(require("memusage"), "--no-timer", *merge, timeout=400).stderr
        return int(re.search(r"heap peak: (\d+)", usage)[1]) / 1024

    try:
        write_rank_files(tmp_path / "job", range(1000), paths)
        few = peak_kib()
        write_rank_files(tmp_path / "job", range(1000, 10000), paths)
        many = peak_kib()
    finally:
        run("rm", "-r", "job")
    assert main_times(tmp_path / "all.json") == (paths, paths, 10000 * paths, 0)
    # A file's name is all that is kept of it. Its regions would take a quarter of a KiB each.
    assert 0 < many - few < 9000 * 0.2


def test_a_progress_bar_shows_on_a_terminal_and_nowhere_else(run, program, tmp_path):
    write_rank_files(tmp_path / "job", range(200), paths=2)
    assert "\r" not in run("ranklap", "merge", "job", "-o", "piped.json").stderr
    ours, theirs = pty.openpty()
    command = [program("ranklap"), "merge", "job", "-o", "all.json"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        while b"ranklap: " not in shown:
            shown += screen.read(4096)
    assert b"\rReading [###############...............] 100 of 200 files" in shown
    assert b" \rranklap: " in shown
