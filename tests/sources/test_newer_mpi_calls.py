"""MPI 4's calls and sessions, spawning, MPI_Abort and MPI_Pcontrol, linked and preloaded."""

import json
import re

import pytest

from wrapped import PROFILE, Profile, ranklap_run

SIZES = f"{PROFILE},comm=world,mpi.message.size,mpi.message.count,watchdog"


@pytest.fixture(params=["linked", "preloaded"])
def job(request, program):
    """Gives the words that start a case of mpi_calls with a configuration."""

    def words(case, config):
        if request.param == "linked":
            return ["env", f"RANKLAP_CONFIG={config}", program("mpi_calls"), case]
        return ranklap_run(program, config, program("mpi_calls_plain"), case)

    return words


def test_the_wrappers_have_every_call_of_these_kinds_that_the_mpi_has(mpirun, run, program):
    def symbols(file):
        return set(run("nm", "--defined-only", "--dynamic", "-j", file).stdout.split())

    library = re.search(r"=> (\S+/libmpi(ch)?\.so\S*)", run("ldd", program("mpi_calls")).stdout)
    kinds = r"""MPI_(\w+_init|Isendrecv\w*|Pready\w*|Parrived|Pcontrol|Session_finalize|Abort
                     |Comm_spawn\w*|Comm_(accept|connect|join)|\w+_from_groups?
                     |\w+_i?flush\w*|File_i?(read|write)\w*|Request_get_status\w*)(_c)?"""
    wanted = {name for name in symbols(library[1]) if re.fullmatch(kinds, name, re.VERBOSE)}
    assert "MPI_Comm_spawn" in wanted
    assert wanted - symbols(program("mpi_calls")) == set()
    assert wanted - symbols(program("ranklap-preload")) == set()


@pytest.mark.mpi4
def test_a_persistent_collective_counts_at_each_start(mpirun, job, tmp_path):
    mpirun(2, *job("persistent-collectives", SIZES))
    profile = Profile(tmp_path / "profile.json")
    assert profile.calls["sum/MPI_Allreduce_init"] == 2
    assert profile.calls["gather/MPI_Allgatherv_init"] == 2
    assert profile.counter("mpi.collectives") == {"sum/MPI_Start": 4, "gather/MPI_Start": 4}
    moved = {"sum/MPI_Start": 4 * 12, "gather/MPI_Start": 2 * (12 + 20)}
    assert profile.counter("mpi.bytes.collective") == moved
    assert profile.problems == {}


@pytest.mark.mpi4
def test_isendrecv_and_partitioned_calls_are_regions_and_said_to_be_uncounted(
    mpirun, job, tmp_path
):
    mpirun(2, *job("exchange-and-partitions", SIZES))
    profile = Profile(tmp_path / "profile.json")
    once = """Init Isendrecv Wait Psend_init Precv_init Startall Pready Pready_range Parrived
              Waitall Finalize"""
    assert profile.calls == {**{f"MPI_{name}": 2 for name in once.split()}, "MPI_Request_free": 4}
    assert profile.counter("mpi.messages.sent") == {}
    assert "MPI_Isendrecv and partitioned" in profile.problems["mpi-unsized"]


def check_session_profiles(folder):
    once = "Session_init Group_from_session_pset Comm_create_from_group Comm_free Session_finalize"
    steps = dict.fromkeys(["step", "step/MPI_Sendrecv", "step/MPI_Bcast"], 2)
    for rank in (0, 1):
        profile = Profile(folder / f"profile.rank{rank}.json")
        assert profile.calls == {**{f"MPI_{name}": 1 for name in once.split()}, **steps}
        assert profile.counter("mpi.bytes.received") == {"step/MPI_Sendrecv": 24}
        assert profile.counter("mpi.bytes.collective") == {"step/MPI_Bcast": 16}
        assert "comm= had no effect" in profile.problems["mpi-unseen"]


@pytest.mark.mpi4
def test_every_channel_works_in_a_program_that_has_only_a_session(mpirun, job, tmp_path):
    channels = """runtime-report(output=table.txt),mpi-report(output=calls.txt),event-trace,
        loop-report(output=loops.txt),hatchet-region-profile(output=hatchet.json),nvtx,
        watchdog(checkpoint=100ms),runtime-profile(output=profile.json,per_rank),
        comm=world,mpi.message.size,mpi.message.count,mpi.pcontrol,mem.highwatermark,overhead=1%"""
    mpirun(2, *job("session", channels))
    check_session_profiles(tmp_path)
    for file, text in {"table": "MPI_Bcast", "calls": "MPI_Bcast", "loops": "step"}.items():
        assert text in (tmp_path / f"{file}.rank1.txt").read_text()
    assert "MPI_Session_init" in (tmp_path / "hatchet.rank1.json").read_text()
    traces = [path.read_text() for path in tmp_path.glob("ranklap-*/*.trace.rank?.json")]
    assert ["MPI_Sendrecv" in trace for trace in traces] == [True, True]


@pytest.mark.mpi4
def test_managers_on_a_communicator_of_a_session_report_alone_and_say_so(mpirun, tmp_path):
    result = mpirun(2, "jobs_wrapped", "bind-in-session", config=f"{PROFILE},watchdog,profile.mpi")
    assert "bind_communicator: MPI is not initialised, so each rank" in result.stderr
    for rank in (0, 1):
        for name in ("profile", "own.profile"):
            assert Profile(tmp_path / f"{name}.rank{rank}.json").calls["work"] == 1


@pytest.mark.only_on("mpich5")
@pytest.mark.parametrize("case", ["completions", "collectives", "persistent-collectives"])
def test_the_standard_abi_gives_the_same_counts_as_mpichs_own(mpirun, tmp_path, case):
    def counts(name):
        mpirun(2, name, case, config=SIZES)
        profile = Profile(tmp_path / "profile.json")
        assert (profile.json["ranks"], profile.problems) == ([0, 1], {})
        return [profile.counter(f"mpi.bytes.{x}") for x in ("sent", "received", "collective")]

    own = counts("mpi_calls")
    assert any(own) and counts("mpi_calls_abi") == own


@pytest.mark.only_on("openmpi5")
def test_the_preload_library_of_open_mpi_4_sees_the_sessions_of_5(build, mpirun, program, tmp_path):
    config = SIZES
    options = ["--library", build.main_folder / "lib/libranklap-preload.so", "-c", config]
    mpirun(2, "ranklap", "run", *options, program("mpi_calls_plain"), "session")
    check_session_profiles(tmp_path)


def test_spawning_is_a_region(mpirun, job, tmp_path):
    config = "runtime-profile(output=%pid%.json),profile.mpi,watchdog"
    # Open MPI 4 has no shared memory between two launches.
    loopback = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    mpirun(1, *job("spawn", config), env=loopback)
    counts = [Profile(path).calls.get("MPI_Comm_spawn") for path in tmp_path.glob("*.json")]
    assert counts.count(1) == 1


def test_the_watchdog_saves_where_a_rank_called_mpi_abort(mpirun, job, tmp_path):
    result = mpirun(1, *job("abort", "watchdog,profile.mpi"), check=False)
    assert result.returncode == 5 or mpirun.loses_abort_code
    (saved,) = [json.loads(path.read_text()) for path in tmp_path.glob("ranklap-*/*watchdog.json")]
    assert [frame["name"] for frame in saved["stacks"][0]["frames"]] == ["check", "MPI_Abort"]
    assert saved["reason"] == "MPI_Abort"


def test_pcontrol_pauses_and_resumes_every_channel(mpirun, job, tmp_path):
    config = f"{PROFILE},event-trace(output=trace.json),comm=world,profile.mpi,mpi.pcontrol"
    mpirun(2, *job("paused-steps", config))
    profile = Profile(tmp_path / "profile.json")
    assert profile.calls["steps/step"] == profile.calls["steps/step/MPI_Barrier"] == 2 * 3
    assert (profile.calls["steps"], profile.problems) == (2, {})
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "MPI_Barrier" for event in events) == 2 * 3


def test_pcontrol_is_ignored_without_the_option(mpirun, tmp_path):
    mpirun(1, "mpi_calls", "paused-steps", config=f"{PROFILE},profile.mpi")
    assert Profile(tmp_path / "profile.json").calls["steps/step/MPI_Barrier"] == 5
