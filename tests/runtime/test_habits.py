"""Programs with handlers, children, small stacks and limits behave as they do without ranklap."""

import json
import signal
import sys
import time

import pytest

import harness
from wrapped import PROFILE, ranklap_run

WAYS = ["linked", "preloaded"]
EVERYTHING = "runtime-profile,event-trace,loop-report,profile.cpu,profile.memory,profile.io"
EVERYTHING += ",sample.interval=1ms,watchdog(checkpoint=50ms)"


def saves(folder):
    return [json.loads(p.read_text()) for p in sorted(folder.glob("ranklap-*/*.watchdog.json"))]


@pytest.fixture
def habits(run, program):
    """Starts the annotated program, or the plain one under `ranklap run`."""

    def start(way, *arguments, config="watchdog(signal.grace=10ms)", **options):
        command = [program("habits"), *arguments]
        if way == "preloaded":
            command = ranklap_run(program, config, program("habits_plain"), *arguments)
        return run.start("env", "--default-signal", *command, config=config, **options)

    return start


# Signals


def test_a_linked_watchdog_sleeps_until_the_first_region(habits):
    result = habits("linked", "enters-a-region").wait()
    assert result.stdout == "1 without handlers\n4 with handlers\n"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("how", ["always", "only-over-default"])
def test_a_handler_that_passes_sigterm_on_ends_the_process(habits, tmp_path, way, how):
    result = habits(way, "passes-signal-on", how).wait(check=False)
    assert (result.returncode, result.stdout) == (-signal.SIGTERM, "cleanup\n")
    assert [save["reason"] for save in saves(tmp_path)] == ["SIGTERM"]


@pytest.mark.parametrize("way", WAYS)
def test_the_program_finds_its_own_actions_and_is_still_watched(habits, tmp_path, way):
    config = "watchdog(signal.grace=10ms),profile.samples"
    result = habits(way, "swaps-handlers", config=config).wait(check=False)
    assert (result.returncode, result.stderr) == (-signal.SIGTERM, "")
    assert len(saves(tmp_path)) == 1


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_the_programs_handler_waits_neither_for_the_grace_nor_for_the_save(
    habits, program, tmp_path, way, number
):
    env = {"LD_PRELOAD": program("slow_file_system")}
    job = habits(way, "handles-signal", int(number), config="watchdog(signal.grace=1h)", env=env)
    job.wait_until(lambda: "ready" in job.stdout)
    (tmp_path / "frozen").touch()
    job.send_signal(number)
    job.wait_until(lambda: "handled" in job.stdout, timeout=2.5)  # A crash may wait for 3 s.
    (tmp_path / "frozen").unlink()
    job.wait_until(lambda: saves(tmp_path))
    (tmp_path / "go").touch()
    job.wait()


# Open MPI 5 kills the ranks after 0.25 s, with ranklap or without.
@pytest.mark.only_on("main", "mpich", "mpich5")
def test_a_checkpoint_on_sigterm_is_whole_and_the_ranks_save_too(mpirun, program, tmp_path):
    job = mpirun.start(2, *ranklap_run(program, "watchdog", program("checkpoint")))
    job.wait_until(lambda: job.stdout.count("ready") == 2)
    job.send_signal(signal.SIGTERM)
    job.wait(check=False)
    assert [len(path.read_text().split()) for path in tmp_path.glob("checkpoint.*")] == [40, 40]
    assert [save["reason"] for save in saves(tmp_path)] == ["SIGTERM"] * 2


@pytest.mark.parametrize("way", WAYS)
def test_a_sample_does_not_end_a_program_that_has_reset_all_signals(habits, way):
    job = habits(way, "resets-signals", config=f"{PROFILE},sample.interval=1ms")
    assert job.wait().stdout == "went on\n"


@pytest.mark.one_mpi
@pytest.mark.parametrize("ranks", [1, 2], ids=["alone", "launched"])
def test_lammps_links_python_and_still_survives_sigusr1_and_saves(
    run, mpirun, program, tmp_path, ranks
):
    script = (harness.SOURCE / "tests/tools/preload/melt.lammps").read_text()
    (tmp_path / "melt.in").write_text(script.replace("run 50", "shell touch ready\nrun 100000000"))
    command = ranklap_run(program, "watchdog", harness.require("lmp"), "-in", "melt.in")
    if ranks == 1:
        job = run.start(*command, env={"OMPI_MCA_ess_singleton_isolated": "1"})
    else:
        job = mpirun.start(ranks, *command)
    job.wait_until((tmp_path / "ready").exists)
    for number in (signal.SIGUSR1, signal.SIGTERM):
        assert job.running()
        job.send_signal(number)
        job.wait_until(lambda: [s["reason"] for s in saves(tmp_path)] == [number.name] * ranks)


def test_a_program_built_with_threadsanitizer_can_be_sampled(run, program, tmp_path):
    (tmp_path / "app.c").write_text("int main(void) { return 0; }\n")
    run(harness.require("clang"), "-fsanitize=thread", "app.c", "-o", "app")
    result = run(*ranklap_run(program, f"{PROFILE},profile.samples,watchdog", "./app"))
    assert result.stderr == "" and (tmp_path / "profile.json").exists()


# Children


CHILDREN = """
import signal, subprocess, sys
for number in (signal.SIGTERM, signal.SIGUSR1):
    child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    child.stdin.write(b"x")
    child.stdout.read(1)
    child.send_signal(number)
    print(child.wait(), flush=True)
subprocess.call([sys.argv[1], "enters-a-region"])
"""


def test_children_of_a_watched_program_are_left_alone(run, program, tmp_path):
    command = sys.executable, "-c", CHILDREN, program("habits_plain")
    result = run(
        "env", "--default-signal", *ranklap_run(program, "watchdog(signal.grace=1h)", *command)
    )
    assert result.stdout == "-15\n-10\n" + "1 without handlers\n" * 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("trap", ["", "trap : EXIT;", "trap 'echo caught >&2' USR1;"])
def test_under_a_launcher_a_wrapper_script_survives_sigusr1(run, program, tmp_path, trap):
    script = trap + "kill -USR1 $$; grep Threads /proc/$$/status"
    env = {"PMI_RANK": 0, "PMI_SIZE": 2}
    result = run(*ranklap_run(program, "watchdog", "bash", "-c", script + "; true"), env=env)
    assert ("caught" in result.stderr) == ("USR1" in trap)
    assert result.stdout.split() == ["Threads:", "1"] and list(tmp_path.iterdir()) == []


# Stacks and address space


@pytest.mark.parametrize(
    "way, arguments", [("preloaded", [512]), ("linked", [512]), ("linked", [4096, "region"])]
)
def test_a_thread_with_a_nearly_full_small_stack_goes_on(habits, way, arguments):
    job = habits(way, "fills-small-stack", *arguments, config=EVERYTHING)
    assert job.wait().stdout == "went on\n"


@pytest.mark.parametrize("way", WAYS)
def test_the_watchdog_takes_a_few_mib_of_address_space(run, habits, way):
    alone = int(run("habits_plain", "measures-address-space").stdout)
    config = "watchdog(activity.interval=100ms)"
    watched = int(habits(way, "measures-address-space", config=config).wait().stdout)
    assert watched - alone < 20 * 1024


@pytest.mark.parametrize("config", [None, EVERYTHING])
def test_a_coroutines_small_stack_is_enough_for_the_first_region(habits, config):
    assert habits("linked", "annotates-in-coroutine", config=config).wait().stdout == "went on\n"


@pytest.mark.parametrize("way", WAYS)
def test_a_handler_that_asks_for_a_signal_stack_has_as_much_room_as_before(habits, way):
    assert habits(way, "needs-stack-in-handler").wait().stdout == "went on\n"


@pytest.mark.parametrize("way", WAYS)
def test_a_tiny_signal_stack_of_the_programs_is_enough_for_samples(habits, way):
    config = f"{PROFILE},profile.samples,sample.interval=1ms"
    assert habits(way, "has-tiny-signal-stack", config=config).wait().stdout == "went on\n"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "case, number, reason",
    [
        (["overflows-stack", "no-signal-stack"], signal.SIGSEGV, "SIGSEGV"),
        (["overflows-stack", "small-signal-stack"], signal.SIGABRT, "SIGSEGV"),
        (["aborts-past-handler"], signal.SIGABRT, "SIGABRT"),
    ],
)
def test_a_crash_is_saved_and_has_its_own_status(run, habits, tmp_path, way, case, number, reason):
    env = {"LD_BIND_NOW": 1}  # Binding abort() would take more of the signal stack than is left.
    assert run("habits_plain", *case, env=env, check=False).returncode == -number
    assert habits(way, *case, env=env).wait(check=False).returncode == -number
    assert [save["reason"] for save in saves(tmp_path)] == [reason]


# Ends that leave no time for a report


def test_threads_that_all_call_exit_leave_one_report(habits):
    for _ in range(5):
        result = habits("linked", "exits-on-all-threads", config="runtime-report").wait(check=False)
        assert (result.returncode, result.stderr.count("Time %")) == (3, 1)


def test_a_second_exit_from_another_thread_waits_for_the_reports(habits, program, tmp_path):
    env = {"LD_PRELOAD": program("slow_file_system")}
    job = habits("linked", "exits-twice", "thread", config=PROFILE, env=env)
    job.wait_until(lambda: "exiting again" in job.stdout)
    time.sleep(0.2)
    (tmp_path / "frozen").unlink()
    assert job.wait(check=False).stderr == ""
    assert list(harness.regions_by_path(tmp_path / "profile.json")) == [("exits_twice",)]


def test_a_second_exit_from_a_handler_says_that_reports_are_missing(habits, program):
    env = {"LD_PRELOAD": program("slow_file_system")}
    result = habits("linked", "exits-twice", "handler", config=PROFILE, env=env).wait(check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 4 and "exit() was called a second time" in line


def test_a_sampled_program_that_skips_the_exit_handlers_has_its_profile(habits, tmp_path):
    job = habits("preloaded", "ends-at-once", config=f"{PROFILE},profile.samples")
    assert job.wait(check=False).returncode == 3
    assert json.loads((tmp_path / "profile.json").read_text())["code"]["files"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_one_line_says_that_the_children_did_the_work(run, program, tmp_path, shell):
    command = shell, "-c", f"{program('habits_plain')} resets-signals; true"
    result = run(*ranklap_run(program, f"{PROFILE},profile.samples", *command))
    (line,) = result.stderr.splitlines()
    assert "children did the work" in line and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_one_line_says_that_a_static_program_cannot_be_profiled(run, program, tmp_path, flag):
    (tmp_path / "app.c").write_text("int main(void) { return 3; }\n")
    run(harness.require("cc"), flag, "app.c", "-o", "app")
    command = ranklap_run(program, f"{PROFILE},profile.samples", "app")
    result = run(*command, env={"PATH": f"/nowhere:{tmp_path}"}, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 3 and "linked statically" in line
