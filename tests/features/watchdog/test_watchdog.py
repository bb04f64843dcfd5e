"""The watchdog: what is left when a job stalls, is signalled, crashes or is killed."""

import json
import random
import signal
import time

import pytest


def saved(folder, pattern="*.json"):
    return [json.loads(path.read_text()) for path in sorted(folder.glob(f"ranklap-*/{pattern}"))]


def stacks(profile):
    return [[frame["name"] for frame in stack["frames"]] for stack in profile["stacks"]]


def waiting(run, *files, config="watchdog"):
    job = run.start("serial", "waits", *files, config=config)
    job.wait_until(lambda: "waiting" in job.stdout)
    return job


@pytest.mark.tsan
def test_each_stall_is_saved_and_reported_once_and_the_job_goes_on(run, tmp_path):
    began = time.monotonic_ns()
    job = waiting(run, "first", "second", config="watchdog(stall=300ms)")
    for place in ("first", "second"):
        job.wait_until(lambda: f"in main > {place}" in job.stderr)
        time.sleep(0.7)
        (profile,) = saved(tmp_path)
        assert (profile["reason"], stacks(profile)) == ("stall", [["main", place], ["helper"]])
        assert 290e6 <= profile["stacks"][0]["frames"][1]["open_ns"] <= time.monotonic_ns() - began
        assert job.stderr.count(f"in main > {place}") == 1
        began = time.monotonic_ns()
        (tmp_path / place).touch()
    assert f"rank 0 on {profile['stacks'][0]['host']}: no progress for" in job.wait().stderr
    assert len(saved(tmp_path)) == 1


@pytest.mark.tsan
def test_a_run_that_ends_well_leaves_nothing(run, tmp_path):
    job = run.start("serial", "busy", "stop", config="watchdog(stall=2s,checkpoint=50ms)")
    job.wait_until(lambda: saved(tmp_path))
    time.sleep(2.5)
    (tmp_path / "stop").touch()
    assert job.wait().stderr == ""
    assert [path.name for path in tmp_path.iterdir()] == ["stop"]


@pytest.mark.tsan
def test_a_failing_exit_is_saved(run, tmp_path):
    assert run("serial", "exit-inside", 3, config="watchdog", check=False).returncode == 3
    assert [(p["reason"], stacks(p)) for p in saved(tmp_path)] == [("exit(3)", [["never closed"]])]


@pytest.mark.tsan
@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGINT, signal.SIGXCPU, signal.SIGUSR2, signal.SIGALRM]
)
def test_a_terminating_signal_is_saved_held_and_then_kills(run, program, tmp_path, number):
    # A shell that starts the tests in the background leaves SIGINT ignored.
    command = ("prlimit", "--core=0", "env", "--default-signal", program("serial"))
    job = run.start(*command, "waits", "never", config="watchdog(signal.grace=400ms)")
    job.wait_until(lambda: "waiting" in job.stdout)
    sent = time.monotonic()
    job.send_signal(number)
    assert job.wait(check=False).returncode == -number
    assert time.monotonic() - sent >= 0.4
    (profile,) = saved(tmp_path)
    assert (profile["reason"], stacks(profile)[0]) == (number.name, ["main", "never"])


@pytest.mark.tsan
@pytest.mark.parametrize("covered", [(), ("covered again",)])
def test_the_programs_own_handler_runs_once_and_decides_the_outcome(run, tmp_path, covered):
    job = run.start("serial", "handles", int(signal.SIGTERM), *covered, config="watchdog")
    job.wait_until(lambda: "ready" in job.stdout)
    job.send_signal(signal.SIGTERM)
    assert job.wait().stdout == "ready\nhandled 1\n"
    assert [stacks(profile) for profile in saved(tmp_path)] == [[["main"]]]


@pytest.mark.parametrize(
    "number, how, status", [(signal.SIGTERM, "abort", -signal.SIGABRT), (signal.SIGUSR1, "exit", 3)]
)
def test_a_failure_soon_after_a_signal_is_saved_with_that_signal(
    run, tmp_path, number, how, status
):
    job = run.start("serial", "fails-after-signal", how, config="watchdog")
    job.wait_until(lambda: "ready" in job.stdout)
    time.sleep(1)  # for the watchdog to cover the program's handler
    job.send_signal(number)
    job.wait_until(lambda: saved(tmp_path))
    (tmp_path / "go").touch()
    assert job.wait(check=False).returncode == status
    (profile,) = saved(tmp_path)
    assert stacks(profile) == [["failing"]]
    assert f"{number.name} in early" in profile["problems"][0]["message"]


@pytest.mark.tsan
def test_a_checkpoint_still_names_an_earlier_stall(run, tmp_path):
    job = waiting(run, "first", "second", config="watchdog(stall=1s,checkpoint=20ms)")
    job.wait_until(lambda: "in main > first" in job.stderr)
    (tmp_path / "first").touch()
    job.wait_until(lambda: stacks(saved(tmp_path)[0])[0] == ["main", "second"])
    assert "stall in main > first" in saved(tmp_path)[0]["problems"][0]["message"]


def test_the_process_still_ends_as_it_would_have(run):
    assert run("serial", "main-thread-exits", config="watchdog").stdout == "worked\n"
    result = run("serial", "ends-while-signalled", config="watchdog", check=False)
    assert result.returncode == -signal.SIGTERM


@pytest.mark.tsan
def test_sigusr1_saves_and_carries_on(run, tmp_path):
    job = waiting(run, "go")
    job.send_signal(signal.SIGUSR1)
    job.wait_until(lambda: saved(tmp_path))
    (tmp_path / "go").touch()
    job.wait()
    assert [profile["reason"] for profile in saved(tmp_path)] == ["SIGUSR1"]


@pytest.mark.parametrize(
    "how, number",
    [("stack", signal.SIGSEGV), ("abort", signal.SIGABRT)]
    + [(int(number), number) for number in (signal.SIGBUS, signal.SIGFPE)],
)
def test_a_crash_is_saved_and_still_a_crash(run, tmp_path, how, number):
    assert run("serial", "crashes", how, config="watchdog", check=False).returncode == -number
    assert [(p["reason"], stacks(p)) for p in saved(tmp_path)] == [(number.name, [["doomed"]])]


def test_a_crash_right_after_the_start_is_saved_on_a_busy_host(run, program, tmp_path):
    env = {"LD_PRELOAD": program("preempted_watchdog")}
    result = run("serial", "crashes", "abort", config="watchdog", env=env, check=False)
    assert result.returncode == -signal.SIGABRT and "preempted" in result.stderr
    assert [(p["reason"], stacks(p)) for p in saved(tmp_path)] == [("SIGABRT", [["doomed"]])]


@pytest.fixture(params=["first", "last"])
def recording_job(request, run):
    """Starts a job whose threads keep recording, with a trace that the watchdog saves as well."""

    def start(options):
        trace = f"event-trace(trace.buffer=32KiB,trace.keep={request.param})"
        job = run.start("timelines", "steered", config=f"watchdog({options}),{trace},loop-report")
        job.wait_until(lambda: job.stdout.count("recording") == 2)
        job.recording_since = time.time_ns()  # A save that is still under way may lack threads.
        return job

    return start


def wait_for_save(job, folder, reason, after=None):
    """Waits for a profile with that reason, later than the profile `after`, and returns it."""
    profiles = []

    def has_come():
        profiles[:] = saved(folder, "*.watchdog.json")
        return any(
            p["reason"] == reason and (not after or p["flush"] > after["flush"])
            for p in profiles
            if p["taken_unix_ns"] > job.recording_since
        )

    job.wait_until(has_come)
    (profile,) = profiles
    assert {stack[0] for stack in stacks(profile)} >= {"main", "first", "second"}
    return profile


def open_in_saved_trace(folder):
    events = [e for trace in saved(folder, "*.trace.rank0.json") for e in trace["traceEvents"]]
    return {event["name"] for event in events if "open" in event.get("args", {})}


@pytest.mark.tsan
def test_stalls_are_saved_while_threads_pause_and_resume(recording_job, tmp_path):
    job = recording_job("stall=200ms,checkpoint=20ms")

    def all_threads_are_paused():
        return [stack[-1] for stack in stacks(wait_for_save(job, tmp_path, "stall"))] == [
            "paused"
        ] * 3

    for _ in range(2):
        (tmp_path / "pause").touch()
        job.wait_until(all_threads_are_paused)  # a busy machine may stall the job before that
        job.wait_until(lambda: "paused" in open_in_saved_trace(tmp_path))
        (tmp_path / "pause").unlink()
        wait_for_save(job, tmp_path, "checkpoint")
    (tmp_path / "stop").touch()
    assert "in main > spawning > paused" in job.wait().stderr


@pytest.mark.tsan
def test_checkpoints_are_saved_while_threads_record_and_removed_at_the_end(recording_job, tmp_path):
    job = recording_job("checkpoint=5ms")
    profile = None
    for _ in range(5):
        profile = wait_for_save(job, tmp_path, "checkpoint", after=profile)
    assert open_in_saved_trace(tmp_path) >= {"main", "first", "second"}
    (tmp_path / "stop").touch()
    job.wait()
    assert {path.name for path in tmp_path.iterdir()} == {"stop", "timelines.trace.json"}


@pytest.mark.asan
@pytest.mark.tsan
def test_sigusr1_and_then_sigterm_are_saved_while_threads_record(recording_job, tmp_path):
    job = recording_job("signal.grace=100ms")
    profile = None
    for _ in range(3):
        job.send_signal(signal.SIGUSR1)
        profile = wait_for_save(job, tmp_path, "SIGUSR1", after=profile)
    job.send_signal(signal.SIGTERM)
    assert job.wait(check=False).returncode == -signal.SIGTERM
    wait_for_save(job, tmp_path, "SIGTERM", after=profile)
    assert open_in_saved_trace(tmp_path) >= {"main", "first", "second"}


def test_a_hundred_kills_leave_only_whole_checkpoints(run, tmp_path):
    moments = random.Random(1)
    for kill in range(100):
        folder = tmp_path / str(kill)
        job = run.start("serial", "busy", "never", config=f"watchdog(checkpoint=1ms),outdir={kill}")
        job.wait_until(lambda: list(folder.glob("*/*.json")))
        time.sleep(moments.uniform(0, 0.02))
        job.send_signal(signal.SIGKILL)
        job.wait(check=False)
        assert [profile["reason"] for profile in saved(folder)] == ["checkpoint"]


def test_many_stalled_ranks_print_few_lines_and_all_save(run, program, tmp_path):
    rank = f"PMI_RANK=$r PMI_SIZE=40 {program('serial')} waits go"
    job = run.start(
        "bash", "-c", f"for r in $(seq 0 39); do {rank} & done; wait", config="watchdog(stall=1s)"
    )
    job.wait_until(lambda: len(saved(tmp_path)) == 40)
    (tmp_path / "go").touch()
    assert 1 <= len(job.wait().stderr.splitlines()) <= 16


def test_sigterm_to_mpirun_leaves_every_ranks_open_regions(mpirun, tmp_path):
    job = mpirun.start(4, "jobs", "stuck", config="watchdog")
    job.wait_until(lambda: job.stdout.count("in place") == 4)
    job.send_signal(signal.SIGTERM)
    # MPICH kills the other ranks once one has died, and may give that signal as the status.
    expected = (signal.SIGTERM, signal.SIGKILL) if mpirun.name == "mpich" else [1]
    assert job.wait(check=False).returncode in expected
    assert [stacks(profile) for profile in saved(tmp_path)] == [
        [["main", "write" if rank == 1 else "exchange"]] for rank in range(4)
    ]


# conda-forge's MPICH 5 prints no backtrace.
@pytest.mark.only_on("main", "mpich", "openmpi5")
def test_the_backtrace_of_the_mpi_library_still_comes(mpirun, tmp_path):
    results = [mpirun(1, "jobs", "crash", config=c, check=False) for c in ("", "watchdog")]
    plain, watched = [
        ("Process received signal" in r.stderr, "== backtrace" in r.stderr) for r in results
    ]
    assert plain == watched and any(plain)
    assert results[0].returncode == results[1].returncode != 0
    assert [stacks(profile) for profile in saved(tmp_path)] == [[["doomed"]]]


def test_the_example_that_hangs_names_the_odd_rank(mpirun, tmp_path):
    job = mpirun.start(3, "hang", config="watchdog(stall=1s)")
    job.wait_until(lambda: job.stderr.count("in timestep > ") == 3)
    assert "in timestep > write_restart" in next(
        line for line in job.stderr.splitlines() if "rank 2 " in line and "timestep" in line
    )
    assert [stacks(p)[0][-1] for p in saved(tmp_path)] == ["global_sum"] * 2 + ["write_restart"]
