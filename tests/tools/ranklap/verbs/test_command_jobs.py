"""The ranklap command and the Hatchet channel, on what real MPI jobs write."""

import json
import random

import pytest

from profiles import load_valid

# The collective flush is the first, and the ranks' own are the second.
OUTPUT = "output=flush%flush%/p.json"
# Each flush measures the rate of the processor's counter anew, which can move a time by 1 ns.
EXACT = "clock=steady"
LOOPS = "loop-report(iteration_interval=1,timeseries.max_blocks=2)"


def numbers_of(path):
    """All of a profile but which flush wrote it, and the cost of timing, measured at each."""
    profile = load_valid(path)
    del (
        profile["flush"],
        profile["taken_unix_ns"],
        profile["overhead_ns"],
        profile["region_cost_ns"],
    )
    return profile


@pytest.mark.parametrize("seed, option", [(1, "per_rank"), (2, "per_rank=no"), (3, "per_rank")])
def test_merging_in_any_order_and_grouping_equals_the_collective_flush(
    mpirun, run, tmp_path, seed, option
):
    mpirun(
        7,
        "command_jobs",
        "random",
        seed,
        f"runtime-profile({OUTPUT},{option}),{LOOPS}",
        config=EXACT,
    )
    collective = numbers_of(tmp_path / "flush1/p.json")
    assert collective["ranks"] == [1, 2, 3, 4, 5, 6] and len(collective["regions"]) > 30
    assert collective["loops"][0]["blocks"]

    rng = random.Random(seed)
    for trial in range(8):
        files = list((tmp_path / "flush2").glob("*.json"))
        assert len(files) == 6
        while len(files) > 1:
            rng.shuffle(files)
            size = rng.randint(2, len(files))
            merged = tmp_path / f"merged-{trial}-{len(files)}.json"
            run("ranklap", "merge", *files[:size], "-o", merged)
            files[:size] = [merged]
        assert numbers_of(files[0]) == collective


@pytest.mark.one_mpi
@pytest.mark.parametrize(
    "at_run_time, afterwards",
    [
        ("", []),
        (",time.exclusive,region.count,region.stats", ["--self", "--calls", "--stats"]),
    ],
)
def test_the_report_starts_with_the_same_table_as_at_run_time(
    mpirun, run, tmp_path, at_run_time, afterwards
):
    config = f"runtime-profile({OUTPUT}),runtime-report(output=flush%flush%/table.txt{at_run_time})"
    mpirun(4, "command_jobs", "random", 4, config, config=EXACT)
    table = (tmp_path / "flush1/table.txt").read_text().partition("ranklap's own overhead")[0]
    assert table.count("\n") > 30
    for source in ("flush1/p.json", "flush2"):
        assert run("ranklap", "report", source, *afterwards).stdout.startswith(table)


@pytest.mark.parametrize(
    "channel", ["hatchet-region-profile(", "runtime-profile(output.format=hatchet,"]
)
def test_the_hatchet_channel_gathers_each_ranks_own_times(mpirun, tmp_path, channel):
    config = f"runtime-profile({OUTPUT}),{channel}output=flush%flush%/split.txt)"
    mpirun(4, "command_jobs", "random", 5, config, config=EXACT)
    split = json.loads((tmp_path / "flush1/split.txt").read_text())
    assert split["ranklap.world_ranks"] == [1, 2, 3]

    def paths_of(nodes, name):
        paths = []
        for node in nodes:
            above = () if node.get("parent") is None else paths[node["parent"]]
            paths.append(above + (node[name],))
        return paths

    paths = paths_of(split["nodes"], "label")
    gathered = {
        (paths[node], rank): (round(own * 1e9), round(inclusive * 1e9), calls)
        for node, rank, own, inclusive, calls in split["data"]
    }
    expected = {}
    for rank in range(3):
        regions = load_valid(tmp_path / f"flush2/p.rank{rank + 1}.json")["regions"]
        for path, region in zip(paths_of(regions, "name"), regions):
            expected[path, rank] = tuple(
                region[key]["max"] for key in ("self_ns", "inclusive_ns", "calls")
            )
    assert expected and gathered == expected


@pytest.mark.one_mpi
def test_timelines_of_single_ranks_join_into_one_with_every_call(mpirun, run, tmp_path):
    mpirun(
        4,
        "command_jobs",
        "random",
        4,
        f"runtime-profile({OUTPUT}),event-trace(output=flush%flush%/t.json)",
    )
    run("ranklap", "merge", "flush2", "--timelines", "-o", "joined.json")

    def calls_in(path):
        events = json.loads(path.read_text())["traceEvents"]
        return sorted((e["pid"], e["name"]) for e in events if e["ph"] == "X")

    calls = sum(r["calls"]["sum"] for r in load_valid(tmp_path / "flush1/p.json")["regions"])
    assert len(calls_in(tmp_path / "joined.json")) == calls > 30
    assert calls_in(tmp_path / "joined.json") == calls_in(tmp_path / "flush1/t.json")


def test_where_finds_the_odd_rank_while_the_job_still_runs(mpirun, run, tmp_path):
    job = mpirun.start(4, "command_jobs", "hang", config="watchdog(stall=300ms)")

    def saved_in_the_hang():
        files = list(tmp_path.glob("ranklap-*/ocean.*.watchdog.json"))
        return len(files) == 4 and all(load_valid(file)["stacks"] for file in files)

    job.wait_until(saved_in_the_hang)
    (folder,) = tmp_path.glob("ranklap-*")
    groups = json.loads(run("ranklap", "where", folder, "-f", "json").stdout)["groups"]
    assert job.running()
    regions = {
        rank: [frame["name"] for frame in group["frames"] if frame["kind"] == "region"]
        for group in groups
        for rank in group["ranks"]
        if group["main_thread"]
    }
    assert regions == {rank: ["main", "write" if rank == 2 else "wait"] for rank in range(4)}
    (tmp_path / "go").touch()
    job.wait()


@pytest.mark.one_mpi
def test_two_runs_of_the_demo_differ_in_no_metadata(mpirun, run):
    for side in "ab":
        mpirun(2, "ocean", 2, 20, config=f"runtime-profile(output={side}.json)")
    out = run("ranklap", "diff", "a.json", "b.json").stdout
    assert 'stepping, 2 x "timestep"' in out and "The metadata is the same" in out
