"""Programs that do not cooperate end as they would without ranklap, and keep their files."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest

import harness

SPILLING_TRACE = "event-trace(trace.buffer=16KiB)"


def saved(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("ranklap-*/*.json"))]


def reasons_and_places(folder):
    return [(p["reason"], p["stacks"][0]["frames"][-1]["name"]) for p in saved(folder)]


def in_shell(program, arguments):
    return "bash", "-c", f"exec {program('outcomes')} {arguments}"


# Descriptors and streams


@pytest.mark.parametrize("how", ["close", "dup2"])
def test_a_program_that_takes_over_descriptors_keeps_its_file_and_gets_a_whole_trace(
    run, tmp_path, how
):
    result = run("outcomes", "reuses-descriptors", how, 3, config=SPILLING_TRACE)
    assert (tmp_path / "data.bin").read_bytes() == b"" and result.stderr == ""
    events = json.loads((tmp_path / "outcomes.trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "cell" for event in events) == 15000
    assert {file.name for file in tmp_path.iterdir()} == {"data.bin", "outcomes.trace.json"}


@pytest.mark.parametrize(
    "closing, config",
    [
        ("2>&-", "runtime-report,misspelt"),
        ("2>&-", "runtime-profile,output=data.bin/impossible"),
        (">&-", "runtime-report,output=stdout"),
    ],
)
def test_nothing_is_written_to_a_stream_that_was_closed_at_start_up(
    run, program, tmp_path, closing, config
):
    result = run(*in_shell(program, f"opens-a-file {closing}"), config=config)
    assert (tmp_path / "data.bin").read_bytes() == b""
    assert ("opens_a_file" in result.stderr) == (closing == ">&-")


def test_ranklaps_files_never_take_the_number_of_a_closed_stream(run, program):
    assert run(*in_shell(program, "prints-while-tracing >&-"), config=SPILLING_TRACE).stderr == ""


def test_a_later_redirection_of_stderr_is_followed(run, tmp_path):
    assert run("outcomes", "redirects-stderr", config="runtime-report").stderr == ""
    assert "redirects_stderr" in (tmp_path / "log.txt").read_text()


def test_a_descriptor_that_is_taken_over_as_it_is_opened_is_left_alone(run, program, tmp_path):
    (tmp_path / "go").touch()
    env = {"LD_PRELOAD": program("descriptor_taken_over")}
    result = run("outcomes", "waits-and-exits", "go", 0, config="runtime-profile", env=env)
    assert (tmp_path / "data.bin").read_bytes() == b"" and "waits_and_exits" in result.stderr


def test_a_pipe_that_the_program_reads_as_descriptor_2_stays_empty(run):
    run("outcomes", "reads-from-descriptor-2", config="runtime-report")


def test_a_report_on_stdout_does_not_hide_the_programs_own_broken_pipe(run, tmp_path):
    config = "runtime-report(output=stdout),runtime-profile"
    result = run("outcomes", "loses-its-reader", config=config, check=False)
    assert result.returncode == -signal.SIGPIPE and "loses_its_reader" in result.stderr
    assert (tmp_path / "outcomes.profile.json").exists()


def test_a_report_on_stdout_does_not_wait_for_another_threads_lock(run):
    config = "runtime-report(output=stdout)"
    result = run("outcomes", "holds-stdout-locked", config=config, timeout=20)
    assert "holds_stdout_locked" in result.stdout


def test_a_stream_that_nobody_reads_is_given_up_once_and_left_blocking(program, tmp_path):
    streams = [os.pipe(), os.openpty(), [end.detach() for end in socket.socketpair()]]
    env = {"RANKLAP_CONFIG": "runtime-report,runtime-report,runtime-report,runtime-profile"}
    began = time.monotonic()
    command = program("outcomes"), "many-names"
    jobs = [subprocess.Popen(command, stderr=end, env=env, cwd=tmp_path) for _, end in streams]
    try:
        assert [job.wait(timeout=80) for job in jobs] == [0, 0, 0]  # Three waits would take 90 s.
    finally:
        for job in jobs:
            job.kill()
    assert time.monotonic() - began >= 30
    assert all(os.get_blocking(end) and b"region 0" in os.read(read, 999) for read, end in streams)
    assert len(harness.regions_by_path(tmp_path / "outcomes.profile.json")) == 5000


def test_a_slow_reader_gets_the_whole_table(run, program):
    command = f"{program('outcomes')} many-names 2>&1 | (sleep 0.5; cat)"
    assert run("bash", "-c", command, config="runtime-report").stdout.count("\nregion ") == 5000


# Exit and cancellation


@pytest.mark.parametrize("work", ["iterate", "names", "allocate", "profile", "sleep"])
def test_exit_from_a_signal_handler_gives_a_report_or_one_line(run, work):
    moments = random.Random(work)
    reports = 0
    runs = 100 if harness.FULL else 20 if work == "allocate" else 12
    for _ in range(runs):
        arguments = "exits-in-handler", work, moments.randrange(2000, 12000)
        result = run("outcomes", *arguments, config="loop-report", check=False, timeout=30)
        assert (result.returncode, result.stdout) == (5, "buffered\n")
        if "so no report could be written" in result.stderr:
            assert len(result.stderr.splitlines()) == 1
        else:
            assert "step" in result.stderr
            reports += 1
    assert reports > 0
    assert reports == runs or work not in ("iterate", "sleep")


def test_exit_from_a_signal_handler_is_safe_with_another_allocator(run, program):
    env = {"LD_PRELOAD": program("spinning_allocator")}
    for delay in range(2000, 2008):
        arguments = "exits-in-handler", "allocate", delay
        result = run("outcomes", *arguments, config="loop-report", env=env, check=False, timeout=20)
        assert (result.returncode, result.stdout) == (5, "buffered\n")
        assert "step" in result.stderr or "so no report could be written" in result.stderr


def test_exit_from_a_signal_handler_does_not_mind_another_threads_malloc(run, program):
    env = {"LD_PRELOAD": program("spinning_allocator")}
    for _ in range(4):
        arguments = "exits-in-handler", "sleep", 50_000, "beside-thread"
        result = run("outcomes", *arguments, config="loop-report", env=env, check=False)
        assert result.returncode == 5 and "step" in result.stderr


def test_exit_from_a_signal_handler_reports_the_programs_own_usage(run, tmp_path):
    config = "runtime-profile,profile.io,profile.cpu,mem.highwatermark,watchdog"
    run("outcomes", "exits-in-handler", "join", 200_000, config=config, check=False)
    profile = json.loads((tmp_path / "outcomes.profile.json").read_text())
    assert profile["measures"]["io.rank.read"]["max"] > 1000  # The dynamic linker reads that much.
    assert profile["measures"]["mem.highwatermark"]["max"] > 1_000_000
    assert [p["reason"] for p in saved(tmp_path)] == ["exit(5)"]


@pytest.mark.parametrize("kib", [5, 18])
def test_exit_on_a_small_alternate_stack_writes_the_reports(run, kib):
    config = f"runtime-report,runtime-profile,{SPILLING_TRACE}"
    result = run("outcomes", "exits-on-signal-stack", kib, config=config, check=False)
    assert (result.returncode, result.stdout) == (5, "buffered\n") and "Time %" in result.stderr


@pytest.mark.parametrize("config", [None, f"runtime-report,{SPILLING_TRACE}"])
def test_a_thread_is_not_cancelled_inside_ranklap(run, tmp_path, config):
    result = run("outcomes", "cancels-thread", config=config)
    assert "no-such-channel" in result.stderr and (tmp_path / "own.profile.json").exists()


# Signals


@pytest.mark.parametrize("recovery, ending", [("return", "quick"), ("longjmp", "return")])
def test_faults_that_the_program_recovers_from_leave_no_file(run, tmp_path, recovery, ending):
    config = f"watchdog,{SPILLING_TRACE}"
    assert run("outcomes", "handles-faults", recovery, 5000, ending, config=config).stderr == ""
    assert list(tmp_path.glob("ranklap-*")) == []


@pytest.mark.parametrize("recovery, faults", [("return", 1), ("return", 500), ("longjmp", 1)])
@pytest.mark.parametrize(
    "ending, status, reason",
    [
        ("default", -signal.SIGSEGV, "SIGSEGV"),
        ("raise", -signal.SIGSEGV, "SIGSEGV"),
        ("_exit", 9, "SIGSEGV"),
        ("abort", -signal.SIGABRT, "SIGSEGV"),
    ],
)
def test_a_real_crash_right_after_a_recovered_fault_is_saved(
    run, tmp_path, recovery, faults, ending, status, reason
):
    arguments = "handles-faults", recovery, faults, ending
    assert run("outcomes", *arguments, config="watchdog", check=False).returncode == status
    assert reasons_and_places(tmp_path) == [(reason, "doomed")]


def test_a_recovered_fault_leaves_an_earlier_save_as_it_was(run, tmp_path):
    arguments = "handles-faults", "return", 3, "return", "go"
    job = run.start("outcomes", *arguments, config="watchdog(stall=1s)")
    job.wait_until(lambda: "in waiting" in job.stderr)
    (tmp_path / "go").touch()
    job.wait()
    assert reasons_and_places(tmp_path) == [("stall", "waiting")]
    assert len(list(tmp_path.glob("ranklap-*/*watchdog*"))) == 1


def test_a_fault_that_the_programs_handler_passes_on_is_saved_and_fatal(run, tmp_path):
    result = run("outcomes", "passes-fault-on", config="watchdog", check=False)
    assert result.returncode == -signal.SIGSEGV
    assert reasons_and_places(tmp_path) == [("SIGSEGV", "doomed")]


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGALRM])
def test_an_ignored_signal_stays_ignored(run, tmp_path, number):
    run("outcomes", "ignores-signal", int(number), config="watchdog")
    assert saved(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU])
def test_a_program_that_handles_a_time_limits_signal_is_left_alone(run, tmp_path, number):
    run("outcomes", "uses-signal", int(number), config="watchdog")
    assert saved(tmp_path) == []


def test_a_forked_child_has_the_programs_own_signal_actions(run, tmp_path):
    run("outcomes", "signals-its-child", config="watchdog")
    assert saved(tmp_path) == []


PYTHON_PROGRAM = """
import signal, time
signal.signal(signal.SIGTERM, signal.signal(signal.SIGTERM, print))
try:
    print("ready", flush=True)
    while True:
        time.sleep(0.01)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("delay", [0, 0.5])
def test_python_still_gets_its_keyboard_interrupt(run, program, delay):
    launcher = "env", "--default-signal", program("ranklap"), "run", "-c", "watchdog", "--"
    job = run.start(*launcher, sys.executable, "-c", PYTHON_PROGRAM)
    job.wait_until(lambda: "ready" in job.stdout)
    time.sleep(delay)
    job.send_signal(signal.SIGINT)
    assert job.wait().stdout == "ready\ninterrupted\n"


def test_a_save_lists_the_mistakes_in_the_configuration(run, tmp_path):
    run("outcomes", "waits-and-exits", ".", 3, config="watchdog,runtime-reprot", check=False)
    ((problem,),) = [profile["problems"] for profile in saved(tmp_path)]
    assert problem["kind"] == "bad-configuration" and "runtime-reprot" in problem["message"]


# A file system that is slow or dead


@pytest.fixture
def on_slow_file_system(run, program):
    def start(status, config):
        env = {"LD_PRELOAD": program("slow_file_system")}
        job = run.start("outcomes", "waits-and-exits", "go", status, config=config, env=env)
        job.wait_until(lambda: "waiting" in job.stdout)
        return job

    return start


@pytest.mark.parametrize(
    "status, options",
    [(0, "checkpoint=1ms"), (0, "checkpoint=1s"), (3, "stall=0")],
    ids=["in a checkpoint", "removing a checkpoint", "saving for the exit"],
)
def test_exit_does_not_wait_for_ever_for_the_watchdog(
    on_slow_file_system, tmp_path, status, options
):
    job = on_slow_file_system(status, f"watchdog({options},signal.timeout=500ms)")
    job.wait_until(lambda: status != 0 or saved(tmp_path))
    (tmp_path / "frozen").touch()
    job.wait_until(lambda: options != "checkpoint=1ms" or (tmp_path / "reached").exists())
    (tmp_path / "go").touch()
    result = job.wait(check=False)
    assert result.returncode == status and "raise signal.timeout" in result.stderr


def test_a_slow_save_at_a_time_limit_may_take_longer_than_one_after_a_crash(
    on_slow_file_system, tmp_path
):
    job = on_slow_file_system(0, "watchdog")
    (tmp_path / "frozen").touch()
    job.send_signal(signal.SIGTERM)
    time.sleep(4)
    (tmp_path / "frozen").unlink()
    assert job.wait(check=False).returncode == -signal.SIGTERM
    assert reasons_and_places(tmp_path) == [("SIGTERM", "waits_and_exits")]


def test_a_terminating_signal_kills_even_if_the_save_never_ends(on_slow_file_system, tmp_path):
    job = on_slow_file_system(0, "watchdog(signal.timeout=1s)")
    (tmp_path / "frozen").touch()
    job.send_signal(signal.SIGTERM)
    assert job.wait(check=False).returncode == -signal.SIGTERM
