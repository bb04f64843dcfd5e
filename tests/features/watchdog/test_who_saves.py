"""Which processes the watchdog saves for, when the program has no annotations."""

import json
import signal
import time

import pytest

from features.watchdog.saved_stacks import compiled, save_files, watched, where
from wrapped import ranklap_run


@pytest.fixture(scope="module")
def app(build, tmp_path_factory):
    return compiled(build, tmp_path_factory.mktemp("app"), "native_stacks.c", "-g")


def saves(folder):
    return [json.loads(path.read_text()) for path in save_files(folder)]


def test_using_the_cpu_is_progress_for_a_process_with_no_regions_and_no_mpi(run, app, tmp_path):
    job = watched(run, app, "spin", config="watchdog(stall=500ms,stack.timeout=20s)")
    job.wait_until(lambda: "ready" in job.stdout)
    time.sleep(1.2)
    assert job.stderr == "" and saves(tmp_path) == []
    job.send_signal(signal.SIGUSR1)
    job.wait_until(lambda: saves(tmp_path))
    assert where(run)["verdict"]["kind"] == "busy"


def test_outside_a_launcher_the_commands_own_process_saves_but_not_its_children(run, app, tmp_path):
    job = watched(run, "sh", "-c", f"{app} & {app}; true")
    job.wait_until(lambda: "no progress" in job.stderr)
    time.sleep(0.5)
    (save,) = saves(tmp_path)
    assert save["process"]["pid"] == job.pid and job.stderr.count("no progress") == 1
    assert where(run)["verdict"]["kind"] == "blocked"


def test_a_failing_command_that_a_script_runs_saves_nothing(run, app, tmp_path):
    watched(run, "sh", "-c", f"{app} crash abort; true", config="watchdog").wait()
    assert list(tmp_path.glob("ranklap-*")) == []


@pytest.mark.parametrize("script", ["{app}; true", "sleep 0.6; exec {app}"], ids=["child", "exec"])
def test_under_a_launcher_the_rank_saves_and_its_wrapper_script_does_not(
    mpirun, program, tmp_path, script
):
    command = "sh", "-c", script.format(app=program("waiting_ranks"))
    job = mpirun.start(2, *ranklap_run(program, "watchdog(stall=300ms)", *command))

    job.wait_until(lambda: len(saves(tmp_path)) >= 2)
    job.kill()
    found = [(save["name"], save["ranks"]) for save in saves(tmp_path)]
    assert found == [("waiting_ranks", [0]), ("waiting_ranks", [1])]
