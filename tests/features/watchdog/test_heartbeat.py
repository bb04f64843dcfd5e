"""The heartbeat: what a rank leaves even if it is killed, and that a healthy job leaves nothing."""

import json
import os
import signal
import time

import pytest

from features.watchdog.heartbeats import heartbeats
from features.watchdog.saved_stacks import save_files

MIB = 2**20


def pids_when_ready(job, ranks=1):
    job.wait_until(lambda: job.stdout.count("\n") >= ranks)
    return {int(rank): int(pid) for _, rank, pid in map(str.split, job.stdout.splitlines()[:ranks])}


def wait_for(job, folder, holds, ranks=1):
    """Returns the heartbeats once there are that many, and the condition holds for each."""
    beats = []

    def has_come():
        beats[:] = heartbeats(folder)
        return len(beats) == ranks and all(map(holds, beats))

    job.wait_until(has_come)
    return beats


def stop_and_expect_nothing(folder, *jobs):
    (folder / "stop").touch()
    assert [job.wait().stderr for job in jobs] == [""] * len(jobs)
    assert [path.name for path in folder.iterdir()] == ["stop"]


def start_ranks(run, count, config="watchdog", **env):
    """Ranks of a launcher that tells them no local rank, and does not end the survivors."""
    env = {"PMI_SIZE": count, "PMI_JOBID": "7", **env}
    return [
        run.start("beating", "serial", config=config, env={"PMI_RANK": rank, **env})
        for rank in range(count)
    ]


@pytest.mark.asan
def test_a_running_job_has_one_file_that_is_never_replaced_and_then_none(mpirun, tmp_path):
    job = mpirun.start(
        (1, "beating", "mpi"),
        (1, "beating", "mpi-underscore-exit"),
        config="watchdog(heartbeat=50ms)",
    )
    pids = pids_when_ready(job, 2)
    wait_for(job, tmp_path, lambda beat: True, 2)
    (path,) = tmp_path.glob("ranklap-*/*")
    folder_changed = path.parent.stat().st_mtime_ns

    def counts_steps(beat):
        return beat.iterations > 9 and abs(beat.iterations - beat.collectives) <= 1

    beats = wait_for(job, tmp_path, lambda beat: beat.sequence > 20 and counts_steps(beat), 2)
    assert (path.stat().st_size, path.parent.stat().st_mtime_ns) == (4096, folder_changed)
    for rank, beat in enumerate(beats):
        assert (beat.rank, beat.world_size, beat.pid) == (rank, 2, pids[rank])
        assert (beat.state, beat.program, beat.loop) == ("running", "beating", "timestep")
        assert path.name == f"{beat.host}.{beat.launch}.heartbeat"
        assert "main > timestep > solve".startswith(beat.region) and beat.region
        assert beat.mpi_call == "MPI_Allreduce"
        assert beat.started_unix_ns < beat.mpi_init_unix_ns < beat.unix_ns < time.time_ns()
        assert beat.cpu_ns > 0 and MIB < beat.resident < beat.limit and beat.history_size == 16
    stop_and_expect_nothing(tmp_path, job)


@pytest.mark.only_on("main", "openmpi5")  # MPICH kills the other ranks at once.
def test_the_survivor_of_a_killed_rank_has_seen_it_gone(mpirun, tmp_path):
    job = mpirun.start(2, "beating", "mpi", config="watchdog")
    pids = pids_when_ready(job, 2)
    wait_for(job, tmp_path, lambda beat: beat.iterations > 0, 2)
    os.kill(pids[1], signal.SIGKILL)
    job.wait(check=False)
    assert [(b.state, b.gone) for b in heartbeats(tmp_path)] == [
        ("signalled", [1]),
        ("running", []),
    ]


@pytest.mark.tsan
def test_only_a_rank_that_vanished_before_the_signal_counts_as_gone(run, tmp_path):
    jobs = start_ranks(run, 4, "watchdog(heartbeat=50ms,signal.grace=100ms)")
    wait_for(jobs[0], tmp_path, lambda beat: True, 4)
    known = time.time_ns() + 1.1e9
    wait_for(jobs[0], tmp_path, lambda beat: beat.unix_ns > known, 4)
    jobs[3].send_signal(signal.SIGTERM)
    jobs[3].wait(check=False)
    jobs[2].send_signal(signal.SIGKILL)  # It stays a zombie.
    jobs[0].wait_until(lambda: all(beat.gone for beat in heartbeats(tmp_path)[:2]))
    assert [beat.gone for beat in heartbeats(tmp_path)] == [[2], [2], [], []]


def test_a_signal_is_in_the_heartbeat_even_if_the_save_never_ends(run, program, tmp_path):
    (job,) = start_ranks(run, 1, LD_PRELOAD=program("slow_file_system"))
    pids_when_ready(job)
    (tmp_path / "frozen").touch()
    job.send_signal(signal.SIGUSR1)
    job.wait_until((tmp_path / "reached").exists)
    job.send_signal(signal.SIGTERM)
    (beat,) = wait_for(job, tmp_path, lambda beat: beat.state == "signalled")
    assert beat.signal == signal.SIGTERM and save_files(tmp_path) == []


def test_many_ranks_and_two_launches_each_have_their_slot_and_leave_nothing(run, tmp_path):
    jobs = [job for name in "ab" for job in start_ranks(run, 8, PMI_JOBID=name, PBS_JOBID=5)]
    beats = wait_for(jobs[0], tmp_path, lambda beat: True, 16)
    assert len({(beat.launch, beat.rank) for beat in beats}) == 16
    assert [path.stat().st_size for path in tmp_path.glob("ranklap-5/*")] == [8 * 2048] * 2
    stop_and_expect_nothing(tmp_path, *jobs)


def test_one_rank_announces_the_profiles_although_the_folder_was_there(run, tmp_path):
    jobs = start_ranks(run, 4, "watchdog,runtime-profile")
    wait_for(jobs[0], tmp_path, lambda beat: True, 4)
    (tmp_path / "stop").touch()
    assert sum(job.wait().stderr.count("each rank saves") for job in jobs) == 1
    assert heartbeats(tmp_path) == [] and len(list(tmp_path.glob("ranklap-*/*.json"))) == 4


def test_a_fast_leak_is_in_the_heartbeat_at_once_and_in_a_save(run, tmp_path):
    job = run.start("beating", "leaks", config="watchdog(heartbeat=1h,activity.interval=1h)")
    pids_when_ready(job)
    job.send_signal(signal.SIGUSR1)
    job.wait_until(lambda: save_files(tmp_path))
    (tmp_path / "leak").touch()
    job.wait_until(lambda: "leaked" in job.stdout)
    (beat,) = wait_for(job, tmp_path, lambda beat: beat.resident > 160 * MIB)
    assert beat.region == "leak" and len({point[-1] // (20 * MIB) for point in beat.history}) > 2
    job.send_signal(signal.SIGTERM)
    job.wait(check=False)
    memory = json.loads(save_files(tmp_path)[0].read_text())["process"]["memory"]
    assert 200 * MIB < memory["growth_bytes"] < memory["resident_bytes"] < 250 * MIB
    assert memory["used_bytes"] < memory["limit_bytes"] and memory["limit_of"] in ("host", "cgroup")


def test_jumps_of_memory_do_not_each_cost_a_sync(run, program, tmp_path):
    env = {"LD_PRELOAD": program("counted_syncs"), "PMI_RANK": 1, "PMI_SIZE": 2}
    job = run.start("beating", "leaks", config="watchdog(heartbeat=1h)", env=env)
    job.wait_until((tmp_path / "sync-1").exists)
    (tmp_path / "leak").touch()
    (beat,) = wait_for(job, tmp_path, lambda beat: beat.resident > 160 * MIB)
    assert len(list(tmp_path.glob("sync-*"))) < beat.sequence


@pytest.mark.parametrize(
    "case", ["iso-exit", "quick-exit", pytest.param("meddles", marks=pytest.mark.tsan)]
)
def test_a_serial_program_keeps_one_slot_whatever_it_does_and_leaves_nothing(run, tmp_path, case):
    job = run.start("beating", case, config="watchdog(heartbeat=20ms)")
    wait_for(job, tmp_path, lambda beat: True)
    if case == "meddles":
        (tmp_path / "meddle").touch()
    wait_for(job, tmp_path, lambda beat: beat.iterations > 5 and beat.state == "running")
    stop_and_expect_nothing(tmp_path, job)


def test_off_and_a_short_serial_run_write_nothing(run, tmp_path):
    jobs = [
        *start_ranks(run, 2, "watchdog(heartbeat=off)"),
        run.start("beating", "serial", config="watchdog"),
    ]
    for job in jobs:
        pids_when_ready(job)
    time.sleep(0.3)
    assert list(tmp_path.iterdir()) == []
    stop_and_expect_nothing(tmp_path, *jobs)


@pytest.mark.parametrize("trouble", ["dead", "full", "a file"])
def test_a_folder_that_cannot_be_written_neither_holds_a_rank_nor_makes_it_talk(
    run, program, tmp_path, trouble
):
    env = {"PMI_RANK": 1, "PMI_SIZE": 2}
    command = [program("beating"), "serial"]
    if trouble == "dead":
        env["LD_PRELOAD"] = program("dead_file_system")
    elif trouble == "full":
        command = ["prlimit", "--fsize=1500", *command]
    else:
        (tmp_path / "dead").touch()
    job = run.start(*command, config="watchdog(heartbeat=10ms),outdir=dead", env=env)
    pids_when_ready(job)
    time.sleep(0.3)
    (tmp_path / "stop").touch()
    assert job.wait(timeout=20).stderr == ""  # A save would be awaited for 25 s.
    assert list(tmp_path.glob("dead/*")) == []


def test_a_program_that_ends_by_pthread_exit_does_not_wait_for_the_folder(run, program, tmp_path):
    env = {"PMI_RANK": 1, "PMI_SIZE": 2, "LD_PRELOAD": program("slow_file_system")}
    job = run.start("beating", "thread-exit", config="watchdog", env=env)
    wait_for(job, tmp_path, lambda beat: True)
    (tmp_path / "frozen").touch()
    (tmp_path / "stop").touch()
    assert job.wait(timeout=20).stdout.endswith("still in the buffer\n")
    assert (tmp_path / "reached").exists()


def test_a_deadlock_is_a_stall_although_a_logging_thread_enters_regions(mpirun, tmp_path):
    job = mpirun.start(2, "beating", "mpi-logs", config="watchdog(stall=400ms)")
    job.wait_until(lambda: job.stderr.count("MPI_Recv (from rank") == 2)
    for beat in wait_for(job, tmp_path, lambda beat: beat.state == "stalled", 2):
        assert (beat.mpi_call, beat.call_state) == ("MPI_Recv", 1) and beat.idle_ns >= 400e6


def test_the_time_for_which_a_job_was_suspended_is_no_stall(run, tmp_path):
    # This one makes no progress until it is told to, so it would stall at the first check.
    job = run.start("beating", "leaks", config="watchdog(stall=3s)")
    pids_when_ready(job)
    job.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    job.send_signal(signal.SIGCONT)
    resumed = time.time_ns()
    job.wait_until(lambda: save_files(tmp_path))
    assert json.loads(save_files(tmp_path)[0].read_text())["taken_unix_ns"] - resumed > 1e9
