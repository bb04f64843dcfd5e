"""The verdict of `ranklap where` on real jobs that are stuck."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

import harness
from profiles import load_valid
from verdicts import ALARMS, StuckJob, says
from wrapped import ranklap_run

ALL = [0, 1, 2, 3]

# Each case of stuck_jobs.cpp has its verdict, the ranks, and words that the text must have.
VERDICTS = {
    "pipe": ("blocked", [2], "on a pipe", "write_to_full_pipe", "stuck_jobs.cpp:"),
    "slow-write": ("slow-io", [2], "write_slowly", "restart.nc", "B/s"),
    "spin": ("busy", [2], "compute"),
    "cycle": ("deadlock", [1, 3], "wait_for", "from rank 3 with tag 7"),
    "polled-cycle": ("possible-deadlock", [1, 3], "polls with MPI_Test", "poll_for", "tag 7"),
    "other-collective": ("collective-mismatch", [2], "MPI_Barrier", "MPI_Allreduce"),
    "late-and-other": ("collective-mismatch", [2], "No file shows that call for rank 0."),
    "halo": ("deadlock", [1, 2], "MPI_Waitall", "exchange_halos"),
    "every-call": ("deadlock", [1, 3], "with tag 7 on a communicator"),
    "grid": ("deadlock", ALL, "MPI_Comm_split"),
    "slow-device": ("blocked", [2], "write_slowly", "It still moves bytes at"),
    "early-finalize": ("absent", [2], "MPI_Finalize"),
    "sleepy-polls": ("possible-deadlock", [1, 3], "polls with MPI_Test"),
    "annotated-polls": ("possible-deadlock", [1, 3], "polls with MPI_Test"),
    "working-polls": ("busy", [1, 3], "has worked between its polls"),
    "writing-polls": ("slow-io", [1], "history.nc"),
    "many-polls": ("possible-deadlock", [1, 3], "polls with MPI_Testall", "tag 7"),
    "status-polls": ("possible-deadlock", [1, 3], "polls with MPI_Request_get_status", "tag 7"),
    "worker-and-polls": ("busy", [1], "Another thread of rank 1 is computing", "polls"),
    "overlooked": ("unknown", [], "polls with MPI_Iprobe"),
    "one-field": ("deadlock", [1, 3], "MPI_Waitall"),
    "probed-cycle": ("possible-deadlock", [1, 3], "polls with MPI_Iprobe"),
    "both-send": ("deadlock", [1, 3], "MPI_Send", "to send to rank 3"),
    "ring": ("deadlock", ALL, "MPI_Ssend"),
    "any-source": ("busy", [2], "compute"),
    "nobody-sends": ("deadlock", ALL, "from any rank"),
    "either": ("busy", [2], "compute"),
    "persistent": ("deadlock", [1, 3], "MPI_Waitall"),
    "wrong-tag": ("deadlock", [1, 3], "a message with tag 8, for which no receive"),
    "overtaken": ("deadlock", [1, 3], "a message with tag 8, for which no receive"),
    "two-peers": ("deadlock", [1, 3], "tag 7"),
    "coupled": ("deadlock", [1, 3], "MPI_Intercomm_create"),
    "late-model": ("busy", [2, 3], "compute"),
    "subcommunicator": ("collective-mismatch", [1], "number 21", "3 ranks from MPI_Comm_split"),
    "duplicate": ("deadlock", ALL, "MPI_Ibarrier", "MPI_Comm_dup"),
    "other-root": ("collective-mismatch", [2], "rank 2 as root"),
    "fence": ("busy", [2], "compute"),
    "busy-thread": ("busy", [1], "Another thread of rank 1 is computing"),
    "sleeping-thread": ("unknown", [], "Another thread of rank 1 is asleep"),
    "idle-thread": ("deadlock", [1, 3], "wait_for"),
    "funneled": ("deadlock", [1, 3], "wait_for"),
}
ON_BOTH_MPIS = ["every-call", "polled-cycle", "slow-write"]
ON_OPEN_MPI = ["pipe", "spin", "other-collective"]


def case(name):
    marks = [] if name in ON_BOTH_MPIS else [pytest.mark.full]
    if name in ON_OPEN_MPI:
        marks = [pytest.mark.full("mpich", "openmpi5", "mpich5")]
    return pytest.param(name, marks=marks)


@pytest.fixture
def start(mpirun, run, program):
    def start_case(name, **options):
        return StuckJob(mpirun, run, (4, program("stuck_jobs"), name), **options)

    return start_case


def check_while_running_and_killed(job, name):
    job.wait_for_files(4)
    job.wait_for_verdict(*VERDICTS[name])
    job.terminate()
    assert "SIGTERM" in {load_valid(file)["reason"] for file in job.files()}
    verdict = job.where()["verdict"]
    assert says(verdict, *VERDICTS[name]), verdict


@pytest.mark.parametrize("name", map(case, VERDICTS))
def test_a_stuck_job_has_its_verdict_while_it_runs_and_after_it_is_killed(mpirun, start, name):
    check_while_running_and_killed(start(name), name)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("cycle", marks=pytest.mark.full("mpich", "openmpi5", "mpich5")),
        *harness.only_in_full("pipe", "slow-write", "spin", "polled-cycle", "other-collective"),
    ],
)
def test_a_wrapper_script_changes_nothing(mpirun, run, program, tmp_path, name):
    script = tmp_path / "wrapper.sh"
    script.write_text(f'#!/bin/sh\n{program("stuck_jobs")} "$@"\necho done\n')
    script.chmod(0o755)
    job = StuckJob(mpirun, run, (4, script, name))
    check_while_running_and_killed(job, name)
    assert [save["name"] for save in job.saves()] == ["stuck_jobs"] * 4


@pytest.mark.full("mpich", "openmpi5", "mpich5")
def test_a_stopped_rank_is_absent(mpirun, start):
    job = start("frozen")
    job.wait_for_files(3)
    job.wait_for_verdict("absent", [2])


@pytest.mark.full
def test_a_rank_that_is_stopped_after_it_has_saved_is_absent_and_its_host_is_named(mpirun, start):
    job = start("spin")
    job.wait_for_files(4)
    process = job.saves()[2]["process"]
    os.kill(process["pid"], signal.SIGSTOP)
    job.wait_for_verdict("absent", [2], f"Rank 2 on {process['host']} has not saved")


@pytest.mark.full
def test_a_slow_read_through_mpi_is_slow_io_though_it_moves_no_offset(mpirun, start, program):
    job = start("slow-read", env={"LD_PRELOAD": program("slow_files")})
    job.wait_for_verdict("slow-io", [2], "B/s", "under MPI_File_read_at", "read_through_mpi")


@pytest.mark.full
def test_a_rank_that_has_crashed_is_named_though_the_others_wait(mpirun, start):
    job = start("crash")
    job.process.wait(check=False)
    verdict = job.where()["verdict"]
    assert says(verdict, "crashed", [2], "SIGSEGV", "hold_up_with_rank_2"), verdict


@pytest.mark.full
def test_a_cycle_is_followed_from_one_program_to_another(mpirun, run, program, tmp_path):
    for name in ("ocean", "atmosphere"):
        (tmp_path / name).write_bytes(program("stuck_jobs").read_bytes())
        (tmp_path / name).chmod(0o755)
    job = StuckJob(mpirun, run, (2, "./ocean", "coupled"), (2, "./atmosphere", "coupled"))
    check_while_running_and_killed(job, "coupled")
    assert [save["name"] for save in job.saves()] == ["atmosphere"] * 2 + ["ocean"] * 2


@pytest.mark.full
@pytest.mark.parametrize(
    "binding",
    [
        "MPIF_H",
        *(pytest.param(x, marks=harness.needs_mpi_modules) for x in ("USE_MPI", "USE_MPI_F08")),
    ],
)
def test_a_deadlock_is_found_through_each_fortran_binding(mpirun, run, build, binding):
    source = Path(__file__).with_name("cycle.F90")
    flags = [f"-D{binding}", "-g", "-fallow-argument-mismatch"]
    run(build.mpifort, *flags, source, "-o", "cycle", env=harness.SYSTEM_COMPILERS)
    job = StuckJob(mpirun, run, (4, "./cycle"))
    job.wait_for_verdict("deadlock", [1, 3], "from rank 3 with tag 7", "cycle.F90:")


@pytest.mark.full
@pytest.mark.parametrize("name", ["polled-cycle", "halo"])
def test_timing_and_counting_the_calls_changes_nothing(mpirun, start, name):
    options = "stall=400ms,runtime-profile(profile.mpi,mpi.message.size)"
    check_while_running_and_killed(start(name, options=options), name)


@pytest.mark.full
def test_messages_that_were_not_counted_leave_the_verdict_open(mpirun, start):
    job = start("two-peers", options="stall=400ms,mpi.max_peers=1")
    job.wait_for_verdict("unknown", [], "mpi.max_peers")


@pytest.mark.full
def test_a_signal_alone_shows_a_deadlock_long_before_stall(mpirun, run, start):
    job = start("cycle", options="stall=10m,checkpoint=500ms")
    job.wait_for_verdict(*VERDICTS["cycle"])
    time.sleep(1.5)
    job.terminate()
    assert says(job.where()["verdict"], *VERDICTS["cycle"])
    # The checks for a stall are too rare to have seen these seconds.
    text = run("ranklap", "where", *job.files()).stdout
    assert re.search(r"after [\d.]+ s\b", " ".join(text.split())), text


@pytest.mark.one_mpi
def test_a_long_iteration_is_a_stall_though_regions_inside_it_go_on(mpirun, start):
    job = start("long-iteration", options="stall=10m,stall.iteration=400ms")
    job.process.wait_until(lambda: job.process.stderr.count("one iteration of timestep has") == 4)
    assert [save["reason"] for save in job.saves()] == ["stall"] * 4
    assert job.where()["verdict"]["kind"] not in ALARMS


@pytest.mark.full
@pytest.mark.one_mpi
def test_a_healthy_lammps_run_gives_the_same_physics_and_no_alarm(mpirun, run, program, tmp_path):
    def physics(result):
        return re.search(r"Step +Temp.*?(?=Loop time)", result.stdout, re.S).group()

    melt = (Path(__file__).parents[2] / "preload" / "melt.lammps").read_text()
    (tmp_path / "melt").write_text(melt.replace("run 50", "run 1500"))
    lammps = [harness.require("lmp"), "-log", "none", "-in", "melt"]
    alone = mpirun(4, *lammps)
    # Checkpoints give files of different moments to judge, since a healthy run never stalls.
    watched = mpirun.start(4, *ranklap_run(program, "watchdog(stall=1s,checkpoint=100ms)", *lammps))
    kinds = []
    while watched.running():
        where = run("ranklap", "where", "-f", "json", *tmp_path.glob("ranklap-*"), check=False)
        time.sleep(0.1)
        if where.returncode == 0:
            kinds.append(json.loads(where.stdout)["verdict"]["kind"])
    assert physics(watched.wait()) == physics(alone)
    assert kinds and not set(kinds) & set(ALARMS)
