"""The verdict on jobs that die on one of two hosts. All start together, since they mostly wait."""

import json

import pytest

from cluster.slurm import LAUNCHERS

SCRIPT = """#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2 --time=1:00:00
{launcher} ranklap run --library ./preload.so -c watchdog -- ./ocean
"""


@pytest.fixture(scope="module")
def jobs(module_cluster):
    def submit(death, launcher):
        command = "srun --kill-on-bad-exit" if launcher.command == "srun" else "mpirun"
        script = SCRIPT.format(launcher=command)
        return module_cluster.submit(launcher, script, death, **{"preload.so": "ranklap-preload"})

    return {
        (d, launcher): submit(d, launcher) for d in ("killed", "cascade") for launcher in LAUNCHERS
    }


def verdict_on(job):
    job.wait_until(job.has_ended)
    return json.loads(job.run("ranklap where --format json ranklap-*/"))["verdict"]


def test_a_killed_rank_is_named_with_its_host(jobs, launcher):
    verdict = verdict_on(jobs["killed", launcher])
    # MPICH's mpirun kills the others at once, so they may not have seen who was the first.
    if str(launcher) != "mpirun-mpich" or verdict["kind"] != "unknown":
        assert (verdict["kind"], verdict["ranks"]) == ("killed", [3]) and "n2" in verdict["text"]


def test_a_crash_comes_before_the_aborts_that_follow_it(jobs, launcher):
    job = jobs["cascade", launcher]
    verdict = verdict_on(job)
    assert (verdict["kind"], verdict["ranks"]) == ("crashed", [3]) and "SIGSEGV" in verdict["text"]
    assert job.advice("where") and all("rank 3" in message for message in job.messages)
