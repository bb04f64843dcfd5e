"""The profiles, traces and saves that earlier commits wrote open whole. README.md lists them."""

import json
from pathlib import Path

import pytest

from harness import regions_by_path
from profiles import load_valid

HERE = Path(__file__).parent
STORED = HERE / "7a45e51"
TRACES = sorted(STORED.glob("*/*.trace*.json"))
PROFILES = sorted(set(STORED.glob("*/*.json")) - set(TRACES))


def each(files):
    return pytest.mark.parametrize("file", files, ids=lambda file: str(file.relative_to(STORED)))


def load(file):
    return json.loads(file.read_text())


@each(PROFILES)
def test_every_member_of_a_profile_is_read_and_written_again(file, run, tmp_path):
    stored = load_valid(file)
    per_rank = ["--per-rank"] * ("per_rank" in stored["regions"][0])
    run("ranklap", "merge", file, *per_rank, "-o", "copy.json")
    copy = load_valid(tmp_path / "copy.json")
    # The command adds that the binaries are gone, and a merge leaves out the state of a process.
    copy["problems"] = [problem for problem in copy["problems"] if problem["kind"] != "binaries"]
    assert copy == {name: stored[name] for name in stored.keys() - {"process", "mpi"}}


@pytest.mark.parametrize("view", ["", "--loops", "--functions", "-f csv", "-f hatchet", "-f html"])
def test_each_view_shows_the_profile_with_every_option(view, run):
    assert "timestep" in run("ranklap", "report", STORED / "all-options", *view.split()).stdout


def test_the_files_of_two_ranks_merge(run, tmp_path):
    run("ranklap", "merge", STORED / "rank-files", "-o", "merged.json")
    merged = regions_by_path(load_valid(tmp_path / "merged.json"))
    assert merged["main", "timestep", "halo", "MPI_Sendrecv"]["calls"]["sum"] == 4


@pytest.mark.parametrize("job", ["trace", "rank-files"])
def test_every_event_of_a_trace_is_kept(job, run, tmp_path):
    def slices(*traces):
        """A merge moves the origin of time, so each slice gets its moment in nanoseconds."""
        return sorted(
            (
                (t["otherData"]["origin_unix_ns"] + round(event.pop("ts") * 1000), event["pid"]),
                sorted(event.items()),
            )
            for t in traces
            for event in t["traceEvents"]
            if event["ph"] == "X"
        )

    stored = [load(file) for file in TRACES if file.parent.name == job]
    run("ranklap", "merge", "--timelines", STORED / job, "-o", "merged.json")
    merged = load(tmp_path / "merged.json")
    assert merged["otherData"]["parts"] == [trace["otherData"] for trace in stored]
    events = slices(merged)
    assert len(events) == 28 and events == slices(*stored)


VERDICTS = {
    "deadlock": (
        "deadlock",
        [1, 3],
        "Rank 1 waits in MPI_Recv for a message from rank 3 with tag 5 on a communicator of 2 "
        "ranks from MPI_Comm_split",
    ),
    "mismatch": (
        "collective-mismatch",
        [2],
        "collective number 2 on MPI_COMM_WORLD. Rank 2 called MPI_Barrier. Ranks 0-1 called "
        "MPI_Allreduce",
    ),
    "slow-write": ("slow-io", [1], "is writing /mnt/run/writing/restart.nc at 12.2 KiB/s"),
    "crash": ("crashed", [0], "failed in ocean+0x4a58. It got SIGSEGV."),
    "checkpoint": ("unknown", [], "No rank has been heard of since"),
}


def where(run, job):
    return json.loads(run("ranklap", "where", "--mpi-frames", "-f", "json", STORED / job).stdout)


@pytest.mark.parametrize("job", VERDICTS)
def test_saves_give_their_verdict(job, run):
    kind, ranks, words = VERDICTS[job]
    verdict = where(run, job)["verdict"]
    assert (verdict["kind"], verdict["ranks"]) == (kind, ranks) and words in verdict["text"]


@pytest.mark.parametrize("job", VERDICTS)
def test_every_thread_of_a_save_is_shown_with_its_state_and_regions(job, run):
    shown = {
        thread["id"]: (thread, [frame["name"] for frame in group["frames"]])
        for group in where(run, job)["groups"]
        for thread in group["threads"]
    }
    for save in map(load, (STORED / job).iterdir()):
        regions = {stack["thread"]: stack["frames"] for stack in save["stacks"]}
        for stored in save["process"]["threads"]:
            thread, frames = shown.pop(stored["id"])
            for member in "name", "status", "signal", "system_call", "kernel_function", "file":
                assert thread.get(member) == stored.get(member)
            assert {frame["name"] for frame in regions.get(stored.get("thread"), [])} <= set(frames)
    assert shown == {}
