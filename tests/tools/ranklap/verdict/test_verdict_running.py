"""The verdict on real jobs that run, stall for a while, are ended from outside, or lose a rank."""

import json
import os
import re
import signal
import sys
import time

import pytest

from profiles import load_valid
from verdicts import StuckJob, says

on_open_mpi = pytest.mark.full("mpich", "openmpi5", "mpich5")


class RunningJob(StuckJob):
    def __init__(self, mpirun, run, options, seconds=0):
        command = 2, run.build.program("running_jobs"), seconds
        super().__init__(mpirun, run, command, options=options)
        self.folder = run.folder

    def wait_for_steps(self, count):
        awaited = self.process.stdout.count("step") + 2 * count
        self.process.wait_until(lambda: self.process.stdout.count("step") >= awaited)

    def pid(self, rank):
        return int(re.search(rf"rank {rank} pid (\d+)", self.process.stdout)[1])

    def send(self, number):
        for rank in (0, 1):
            os.kill(self.pid(rank), number)

    def wait_for_saves(self, reason):
        self.process.wait_until(lambda: [save["reason"] for save in self.saves()] == [reason] * 2)

    def wait_for_text(self, words):
        self.process.wait_until(lambda: words in self.where()["verdict"]["text"])
        return self.where()

    def verdict_after(self, number):
        self.send(number)
        self.wait_for_saves(signal.Signals(number).name)
        return self.where()["verdict"]


@on_open_mpi
def test_a_job_has_its_pace_its_leak_and_then_its_killed_rank_from_heartbeats(mpirun, run):
    job = RunningJob(mpirun, run, "heartbeat=200ms")
    job.wait_for_steps(1)
    answer = job.wait_for_text(" earlier")
    assert answer["verdict"]["kind"] == "progressing" and answer["running"] and not job.files()
    assert answer["pace"]["unit"] == "collective" and 0 < answer["pace"]["now_per_s"] < 60

    os.kill(job.pid(1), signal.SIGSTOP)
    assert says(job.wait_for_text("has been stopped")["verdict"], "absent", [1])
    os.kill(job.pid(1), signal.SIGCONT)

    (job.folder / "leak").touch()
    assert job.wait_for_text("will reach the limit")["growth"]["rank"] == 1

    os.kill(job.pid(1), signal.SIGKILL)
    job.process.wait(check=False)
    answer = job.where()
    verdict = answer["verdict"]
    # MPICH kills the other rank at once.
    expected = ("killed", [1]) if mpirun.name == "openmpi" else ("unknown", [])
    assert says(verdict, *expected, "Rank 1 had", "was growing") and not answer["running"], verdict


@pytest.mark.parametrize(
    "options",
    [
        pytest.param("heartbeat=30s", marks=on_open_mpi),
        pytest.param("heartbeat=off", marks=pytest.mark.full),
        pytest.param("checkpoint=300ms", marks=pytest.mark.full),
    ],
)
def test_a_healthy_job_is_progressing_at_every_signal(mpirun, run, options):
    job = RunningJob(mpirun, run, options)
    job.wait_for_steps(20)
    job.send(signal.SIGUSR1)
    job.wait_for_files(2)
    assert says(job.where()["verdict"], "progressing", [], "collectives a second")
    assert not any("/dev/shm/" in str(save["process"].get("files")) for save in job.saves())
    verdict = job.verdict_after(signal.SIGTERM)
    assert says(verdict, "progressing", [], "SIGTERM", "pace was"), verdict


@pytest.mark.parametrize(
    "heartbeat",
    [pytest.param("30s", marks=pytest.mark.full), pytest.param("off", marks=on_open_mpi)],
)
def test_a_stall_that_has_passed_is_progressing_and_then_finished(mpirun, run, heartbeat):
    job = RunningJob(mpirun, run, f"stall=600ms,heartbeat={heartbeat}")
    job.wait_for_steps(1)
    (job.folder / "sleep").touch()
    job.wait_for_verdict("blocked", [1], "misbehave")
    (job.folder / "sleep").unlink()
    job.process.wait_until(lambda: job.where()["ranks_with_old_save"] == [0, 1])
    job.wait_for_verdict("progressing", [])
    (job.folder / "stop").touch()
    job.process.wait()
    answer = job.where()
    assert says(answer["verdict"], "finished", [], "Ranks 0-1 had stalled")
    # A stalled rank saves again until its next MPI call, so it may have left `misbehave` by then.
    assert sum("running_jobs.cpp" in json.dumps(group) for group in answer["groups"]) == 2
    assert [load_valid(file)["process"]["outcome"] for file in job.files()] == ["finished"] * 2


@pytest.mark.full
@pytest.mark.parametrize("heartbeat", ["300ms", "off"])
@pytest.mark.parametrize("fault, kind", [("sleep", "blocked"), ("spin", "busy")])
def test_a_hang_that_is_shorter_than_stall_has_its_verdict(mpirun, run, heartbeat, fault, kind):
    job = RunningJob(mpirun, run, f"heartbeat={heartbeat},activity.interval=1s")
    job.wait_for_steps(10)
    (job.folder / fault).touch()
    time.sleep(3)
    if heartbeat != "off":
        assert says(job.where()["verdict"], "unknown", [], "Rank 0 was in MPI_Allreduce", "SIGUSR1")
    assert says(job.verdict_after(signal.SIGTERM), kind, [1])


@pytest.mark.full
@pytest.mark.parametrize("heartbeat", ["300ms", "off"])
def test_a_long_phase_that_the_job_has_had_before_is_no_hang(mpirun, run, heartbeat):
    job = RunningJob(mpirun, run, f"heartbeat={heartbeat}", seconds=2.5)
    job.wait_for_steps(1)
    time.sleep(1.8)
    assert job.verdict_after(signal.SIGUSR1)["kind"] == "progressing"


@pytest.mark.full
@pytest.mark.only_on("main")  # Debian's mpi4py is built on Open MPI.
def test_a_rank_whose_python_script_has_failed_is_absent_and_the_text_says_why(mpirun, run):
    code = "from mpi4py.MPI import COMM_WORLD as world; assert world.rank == 0; world.Barrier()"
    job = StuckJob(mpirun, run, (2, sys.executable, "-c", code))
    job.wait_for_verdict("absent", [1], "uncaught exception")
