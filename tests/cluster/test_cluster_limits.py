"""Jobs on two hosts that hang, and that Slurm then signals, ends or requeues.

Slurm acts on time limits only every 30 s. So all these jobs start together, and wait side by side.
"""

import json

import pytest

from cluster.outputs import ALL_RANKS, HANG, STEPS, places, tile_calls
from cluster.slurm import LAUNCHERS, output_of
from features.watchdog.heartbeats import heartbeats


@pytest.fixture(scope="module")
def jobs(module_cluster):
    """Each script's job for each launcher, once it hangs and Slurm has been told to act on it."""
    jobs = {
        (script, launcher): module_cluster.submit(launcher, script, ocean="hang")
        for script in ("hang", "early-signal", "requeue")
        for launcher in LAUNCHERS
    }
    for (script, _), job in jobs.items():
        job.wait_until(lambda: job.output.count("no progress") >= 4)
        if script == "requeue":
            (job.folder / "ocean.in").write_text("")
            output_of("scontrol", "requeue", job.id)
        else:
            job.set_time_limit(minutes=0 if script == "hang" else 10)
    return jobs


def test_a_hang_that_is_killed_at_its_time_limit_shows_every_rank(jobs, launcher):
    job = jobs["hang", launcher].wait("TIMEOUT")
    where = job.follow_advice("where")
    assert places(where) == HANG
    answer = json.loads(job.run("ranklap where --format json ranklap-*/"))
    threads = [thread for group in answer["groups"] for thread in group["threads"]]
    signalled = {thread["rank"] for thread in threads if thread["reason"] == "SIGTERM"}
    if str(launcher) == "mpirun-openmpi":  # It may kill a rank that has only had time for a beat.
        signalled |= {beat.rank for beat in heartbeats(job.folder) if beat.state == "signalled"}
    assert sorted(signalled) == ALL_RANKS


def test_the_early_signal_saves_every_rank_and_the_job_goes_on(jobs, launcher):
    job = jobs["early-signal", launcher]

    def saved():
        return [file for file in job.folder.glob("ranklap-*/*.json") if "USR1" in file.read_text()]

    job.wait_until(lambda: len(saved()) == 4)
    where = job.follow_advice("where")
    assert places(where) == HANG
    assert where.count("Saved on SIGUSR1, ") >= 2 and "at a stall" not in where
    job.touch("go")
    job.wait()


def test_the_parts_of_a_requeued_job_add_up(jobs, launcher):
    job = jobs["requeue", launcher].wait()
    assert places(job.follow_advice("where")) == HANG
    step = ".0" if launcher.command == "srun" else ""
    total = job.run(f"ranklap report --sum ranklap-{job.id}{step} ocean.profile.json")
    assert tile_calls(total) == dict.fromkeys(range(4), 2 * STEPS)
