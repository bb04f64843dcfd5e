"""The job script of docs/hangs.md, on the examples of that page."""

import os

import pytest

import harness
from verdicts import job_script


@pytest.fixture
def submit(mpirun, run, program):
    def run_script(command):
        harness.require("jq")
        script = job_script(command, program("ranklap-preload"), f"{mpirun.build.mpiexec} -n 4")
        path = f"{program('ranklap').parent}:{os.environ['PATH']}"
        return run("bash", "-c", script, env={**mpirun.env, "PATH": path}, check=False)

    return run_script


@pytest.mark.full("mpich", "openmpi5", "mpich5")
def test_it_ends_a_deadlocked_job_and_says_why(mpirun, submit, program):
    result = submit(str(program("deadlock")))
    assert result.returncode != 0
    text = " ".join(result.stdout.split())
    assert "Ranks 0-1 wait for each other" in text and "exchange_particles" in text


@pytest.mark.full
def test_it_leaves_a_slow_writer_alone(mpirun, submit, program, run, tmp_path):
    result = submit(f"{program('slow_write')} 4")
    assert (result.returncode, result.stdout) == (0, "The restart file is complete.\n")
    assert (tmp_path / "restart.dat").stat().st_size == 4_000_000
    out = run("ranklap", "where", *tmp_path.glob("saves.*/ranklap-*")).stdout
    assert out.startswith("Verdict: finished") and "write_restart" in out


@pytest.mark.full
def test_it_leaves_a_rank_alone_that_polls_until_its_child_ends(mpirun, submit, program):
    result = submit(f"{program('mistakes')} slow-task")
    assert (result.returncode, result.stdout) == (0, "")
    assert "a loop of MPI_Iprobe" in result.stderr
