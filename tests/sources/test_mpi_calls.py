"""ranklap::pmpi: MPI calls as regions, their sizes, comm=, and the watchdog's view of them."""

import json
import re

import pytest

from wrapped import PROFILE, Profile, ranklap_run, ring_calls

# The watchdog reads the arguments of the same calls, and must not change what is counted.
SIZES = "mpi.message.size,mpi.message.count,watchdog"


@pytest.fixture
def profile_of(mpirun, tmp_path):
    def run_case(case, options, ranks=2):
        mpirun(ranks, "mpi_calls", case, config=f"{PROFILE},comm=world,{options}")
        return Profile(tmp_path / "profile.json")

    return run_case


def test_a_report_for_each_rank_shows_mpi_calls_under_their_caller(mpirun, tmp_path):
    config = "runtime-report,aggregate_across_ranks=false,profile.mpi,output=report_%mpi.rank%.txt"
    result = mpirun(2, "mpi_calls", "ring", config=config)
    assert (result.stdout, result.stderr) == ("sum 1\n", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report_0.txt", "report_1.txt"]
    for report in tmp_path.iterdir():
        assert re.search(r"^ring .*\n  MPI_Sendrecv( +[\d.]+){4} +5 ", report.read_text(), re.M)
        assert "mpi.share: " in report.read_text()


def test_each_call_counts_once_and_ranklaps_own_traffic_never(profile_of):
    profile = profile_of("ring", "profile.mpi", ranks=3)
    assert profile.calls == ring_calls(3)
    assert profile.problems == {}
    assert profile.counter("mpi.bytes.sent") == {}


def test_without_profile_mpi_no_call_is_shown(profile_of):
    assert profile_of("ring", "").calls == {"ring": 2}


def test_include_and_exclude_choose_among_the_calls(profile_of):
    profile = profile_of("ring", "mpi.include=regex(MPI_[AS].*),mpi.exclude=MPI_Allreduce")
    assert profile.calls == {"ring": 2, "ring/MPI_Sendrecv": 10}


def test_the_rank_that_waits_has_the_larger_share_in_mpi(profile_of):
    profile = profile_of("imbalance", "profile.mpi")
    share = profile.by_rank("mpi.share")
    assert 0 < share[0] < share[1] <= 1_000_000
    after_init = profile.json["wall_ns"]["max"] - profile.regions["MPI_Init"]["inclusive_ns"]["min"]
    waited = profile.regions["step/MPI_Barrier"]["inclusive_ns"]["max"]
    assert share[1] + 1 >= 1e6 * waited / after_init


def test_starting_and_ending_mpi_is_no_part_of_the_share_in_mpi(profile_of):
    assert profile_of("start-and-end", "profile.mpi").by_rank("mpi.share") == {0: 0, 1: 0}


def test_time_outside_the_calls_has_a_row_in_the_table_and_is_no_region(mpirun, tmp_path):
    config = f"runtime-report(output=stderr),{PROFILE},profile.mpi,comm=world"
    result = mpirun(2, "mpi_calls", "start-and-end", config=config)
    shares = re.findall(
        r"^(MPI_\w+|\(outside regions\))[ *]*(?: +[\d.]+){3} +([\d.]+)", result.stderr, re.M
    )
    assert [name for name, _ in shares] == ["MPI_Init", "MPI_Finalize", "(outside regions)"]
    assert sum(float(share) for _, share in shares) == pytest.approx(100, abs=0.2)
    assert list(Profile(tmp_path / "profile.json").regions) == ["MPI_Init", "MPI_Finalize"]


def test_the_high_water_mark_is_each_ranks_own(profile_of):
    peak = profile_of("memory", "mem.highwatermark").by_rank("mem.highwatermark")
    assert 150e6 < peak[1] - peak[0] < 260e6


@pytest.mark.asan
def test_a_receive_counts_what_arrived_in_the_call_that_completes_it(profile_of):
    profile = profile_of("completions", SIZES)
    kinds = ("", "all", "any", "some")
    ends = [f"MPI_{verb}{kind}" for verb in ("Wait", "Test") for kind in kinds]
    assert profile.counter("mpi.bytes.received") == dict.fromkeys(ends, 2 * (8 + 20))
    assert profile.counter("mpi.messages.received") == dict.fromkeys(ends, 4)
    assert profile.counter("mpi.bytes.sent") == {"MPI_Isend": 16 * 8, "MPI_Send": 16 * 20}


@pytest.mark.asan
def test_persistent_and_matched_messages_count_and_void_ones_do_not(profile_of):
    profile = profile_of("requests", SIZES)
    sent = {"persistent/MPI_Startall": 6 * 24, "matched/MPI_Isend": 2 * 28}
    assert profile.counter("mpi.bytes.sent") == sent
    received = {"persistent/MPI_Waitall": 6, "matched/MPI_Mrecv": 2}
    assert profile.counter("mpi.messages.received") == received


@pytest.mark.asan
@pytest.mark.parametrize("case", ["long-array", "long-arrays-in-threads"])
@pytest.mark.parametrize("options", [SIZES, "mpi.message.size,mpi.message.count"])
def test_each_receive_of_a_long_array_that_keeps_changing_counts_once(profile_of, case, options):
    profile = profile_of(case, options, ranks=1)
    for metric in ("mpi.messages", "mpi.bytes"):
        sent = profile.counter(f"{metric}.sent")["MPI_Send"]
        assert sum(profile.counter(f"{metric}.received").values()) == sent > 300


@pytest.mark.asan
def test_a_collective_counts_each_ranks_own_part(profile_of):
    profile = profile_of("collectives", SIZES, ranks=3)
    one_block = """Bcast Reduce Scan Reduce_scatter Gather Gatherv Scatter Scatterv Allgather
                   Allgatherv Iallreduce Neighbor_allgather"""
    blocks = {**dict.fromkeys(one_block.split(), 1), "Neighbor_alltoall": 2}
    blocks.update(dict.fromkeys(["Alltoall", "Alltoallv", "Alltoallw"], 3))
    expected = {f"MPI_{name}": 3 * 8 * count for name, count in blocks.items()}
    assert profile.counter("mpi.bytes.collective") == expected
    assert profile.counter("mpi.collectives") == dict.fromkeys([*expected, "MPI_Barrier"], 3)
    assert profile.calls["MPI_Cart_create"] == profile.calls["MPI_Comm_free"] == 3


def test_nothing_is_counted_for_the_neighbours_beyond_the_edge_of_a_grid(profile_of):
    moved = profile_of("open-ends", SIZES).counter("mpi.bytes.collective")
    assert moved == {"MPI_Neighbor_alltoall": 2 * 8, "MPI_Neighbor_alltoallv": 2 * 12}


def test_large_counts_are_read_where_mpi_has_them(profile_of):
    ((call, size),) = profile_of("large-counts", SIZES).counter("mpi.bytes.collective").items()
    assert call in ("MPI_Allgatherv_c", "MPI_Allgatherv")
    assert size == 4 * (3 + 5)


def test_the_report_says_that_an_intercommunicators_bytes_are_left_out(profile_of):
    profile = profile_of("intercommunicator", SIZES)
    assert profile.counter("mpi.collectives") == {"MPI_Bcast": 2}
    assert list(profile.problems) == ["mpi-unsized"]


def test_one_sided_and_file_calls_are_regions_and_mpis_inner_calls_are_not(profile_of):
    profile = profile_of("windows-and-files", SIZES)
    once = """Init Win_allocate Put Get Win_free File_open File_write_at_all File_seek File_close
              Finalize"""
    assert profile.calls == {**{f"MPI_{name}": 2 for name in once.split()}, "MPI_Win_fence": 6}
    assert profile.counter("mpi.bytes.sent") == {"MPI_Put": 8}
    assert profile.counter("mpi.bytes.received") == {"MPI_Get": 24}


def test_a_failed_call_returns_mpis_own_error_and_moves_nothing(profile_of):
    profile = profile_of("errors", SIZES)
    assert profile.calls["MPI_Send"] == 4
    assert profile.counter("mpi.messages.sent") == {}


@pytest.mark.parametrize(
    "case, call",
    [
        ("receive", "MPI_Recv"),
        ("wait", "MPI_Waitall"),
        ("pause", "MPI_Recv"),
        pytest.param("exchange", "MPI_Wait", marks=pytest.mark.mpi4),
        pytest.param("session", "MPI_Recv", marks=pytest.mark.mpi4),
    ],
)
def test_the_watchdog_shows_a_stalled_call_with_its_world_peer_and_tag(
    mpirun, tmp_path, case, call
):
    def innermost_frames():
        saved = [json.loads(path.read_text()) for path in tmp_path.glob("ranklap-*/*.rank0*.json")]
        return [stack["frames"][-1] for profile in saved for stack in profile["stacks"]]

    config = "watchdog(stall=1s),profile.mpi,mpi.pcontrol"
    job = mpirun.start(2, "mpi_calls", f"stall-in-{case}", config=config)
    job.wait_until(lambda: any(frame["name"] == call for frame in innermost_frames()))
    assert innermost_frames()[0]["detail"] == "from rank 1, tag 77"
    (tmp_path / "go").touch()
    job.wait()


def test_the_report_says_when_mpi_was_initialised_without_the_wrappers(mpirun):
    result = mpirun(1, "mpi_calls", "unseen", config="runtime-report,profile.mpi")
    assert "Problem (mpi-unseen)" in result.stderr


def test_without_a_report_one_rank_warns_that_the_wrappers_were_bypassed(mpirun):
    result = mpirun(2, "mpi_calls", "silent", config="runtime-report,profile.mpi")
    assert result.stderr.count("without passing through ranklap's wrappers") == 1


def test_a_range_gives_one_report_beside_a_program_without_ranklap(mpirun, tmp_path):
    config = f"{PROFILE},profile.mpi,comm=1-2"
    mpirun((1, "mpi_calls_plain"), (2, "mpi_calls"), config=config)
    profile = Profile(tmp_path / "profile.json")
    assert profile.json["ranks"] == [1, 2]
    assert profile.calls == ring_calls(2)


@pytest.mark.parametrize(
    "name, preloaded", [("jobs_wrapped", False), ("jobs_wrapped", True), ("jobs", True)]
)
def test_binding_overrides_comm_and_its_traffic_is_not_counted(
    mpirun, program, tmp_path, name, preloaded
):
    config = "runtime-profile,profile.mpi,comm=world"
    command = [program(name), "two-communicators"]
    mpirun(2, *(ranklap_run(program, config, *command) if preloaded else command), config=config)
    reports = {path.name: Profile(path).calls for path in tmp_path.iterdir()}
    assert set(reports) == {"all.profile.json", "even.profile.json", "odd.profile.json"}
    once = ["MPI_Init_thread", "MPI_Comm_split", "work", "work/step", "MPI_Finalize"]
    assert reports["even.profile.json"] == dict.fromkeys(once, 1)


def test_a_range_outside_the_world_is_one_clear_error_and_loses_nothing(mpirun, tmp_path):
    result = mpirun(2, "mpi_calls", config=f"{PROFILE},comm=0-63")
    assert result.stderr.count("comm=0-63 names rank 63, but the job has ranks 0-1") == 1
    for rank in (0, 1):
        profile = Profile(tmp_path / f"profile.rank{rank}.json")
        assert profile.calls == {"ring": 1}
        assert "bad-configuration" in profile.problems


def test_strict_ends_the_job_for_a_range_outside_the_world(mpirun):
    result = mpirun(2, "mpi_calls", config="runtime-report,comm=5,strict", check=False)
    assert result.returncode != 0
    assert "names rank 5" in result.stderr
    assert "sum" not in result.stdout


@pytest.mark.parametrize("plain_rank", [0, 1])
def test_strict_ends_a_job_whose_comm_names_a_program_without_ranklap(mpirun, plain_rank):
    job = [(1, "mpi_calls")]
    job.insert(plain_rank, (1, "plain_partner"))
    result = mpirun(*job, config="runtime-report,comm=world,strict,flush.timeout=1s", check=False)
    assert result.returncode != 0
    assert result.stderr.count("in MPI_Init, for the ranks that comm=world names; exiting") == 1
    assert "name only this program's ranks" in result.stderr


@pytest.mark.one_mpi
@pytest.mark.parametrize("way", ["linked", "preloaded"])
def test_nsight_systems_and_ranklap_both_see_every_call(nsys, mpirun, program, tmp_path, way):
    config = f"{PROFILE},profile.mpi,comm=world"
    preloaded = ranklap_run(program, config, program("mpi_calls_plain"))
    job = mpirun.command(2, *(["mpi_calls"] if way == "linked" else preloaded))
    capture = nsys(*job, trace="nvtx,mpi", env=mpirun.env, config=config)
    assert Profile(tmp_path / "profile.json").calls == ring_calls(2)
    tables = capture.query("SELECT name FROM sqlite_master WHERE name LIKE 'MPI_%EVENTS'")
    seen = {
        row["value"]: row["calls"]
        for table in tables
        for row in capture.query(
            "SELECT value, count(DISTINCT globalTid || ' ' || start) AS calls "
            f"FROM {table['name']} JOIN StringIds ON id = textId GROUP BY value"
        )
    }
    assert seen == {"MPI_Init": 2, "MPI_Sendrecv": 10, "MPI_Allreduce": 2, "MPI_Finalize": 2}
