"""Native stacks on AArch64, under qemu.

There, /proc describes the emulator's own threads. So these are the stacks that signals give.
"""

import json
import signal

import pytest

import harness
from features.watchdog.saved_stacks import HERE, marked_lines, own_lines, save_files, where

C = "native_stacks.c"
AT = marked_lines(C)

pytestmark = pytest.mark.full  # The runtime has to be compiled again.


@pytest.fixture(scope="module")
def runtime(build, tmp_path_factory):
    run = harness.Runner(build, tmp_path_factory.mktemp("aarch64"))
    flags = "-std=c++17", f"-I{harness.SOURCE}/include", "-c", "-o", "runtime.o"
    compiler = harness.require("aarch64-linux-gnu-g++")
    run(compiler, *flags, harness.SOURCE / "src/ranklap.cpp", timeout=600)
    return run.folder / "runtime.o"


@pytest.fixture(scope="module", params=["-O0", "-O2", "-O2 -mbranch-protection=standard"])
def app(request, build, runtime, tmp_path_factory):
    run = harness.Runner(build, tmp_path_factory.mktemp("app"))
    flags = "-g", *request.param.split(), "-Wl,--wrap=syscall", "-o", "app"
    run("aarch64-linux-gnu-g++", *flags, runtime, "-xc", HERE / C, "-xc", HERE / "qemu_maps.c")
    return run.folder / "app"


@pytest.fixture
def start(run, app):
    def start_case(*case, config="watchdog(signal.grace=0)"):
        # The shell does what `ranklap run` does, which cannot preload into the emulated program.
        shell = "sh", "-c", 'ulimit -c 0; RANKLAP_RUN_PID=$$ exec "$@"', "sh"
        emulator = harness.require("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"
        return run.start(*shell, *emulator, app, *case, config=config)

    return start_case


def main_lines(run):
    """The program's thread comes first. The emulator has another, with the same name."""
    return own_lines(where(run)["groups"][0]["frames"], C)


@pytest.mark.parametrize("how", ["null", "abort", "jump"])
def test_a_crash_is_shown_on_its_line(run, start, how):
    assert start("crash", how).wait(check=False).returncode < 0
    assert main_lines(run) == [("main", AT["crash"]), ("crash", AT[how])]


def test_a_running_thread_gives_its_stack(run, start, tmp_path):
    job = start("spin", config="watchdog(checkpoint=200ms,stack.timeout=20s)")
    job.wait_until(lambda: "ready" in job.stdout and save_files(tmp_path))
    job.wait_until(lambda: main_lines(run)[-1:] == [("spinner", AT["spinner"])])


def test_a_sleeping_thread_unwinds_with_its_registers_and_without_them(run, start, tmp_path):
    job = start(config="watchdog(stall=500ms,signal.grace=0)")
    job.wait_until(lambda: "no progress" in job.stderr)
    job.send_signal(signal.SIGTERM)
    job.wait(check=False)
    expected = [("main", AT["main"]), ("sleep_for_ever", AT["sleep_for_ever"])]
    assert main_lines(run) == expected

    # This leaves what /proc gives on a real machine.
    (path,) = save_files(tmp_path)
    save = json.loads(path.read_text())
    assert save["process"]["machine"] == "aarch64"
    del save["process"]["threads"][0]["stack"]["registers"]
    path.write_text(json.dumps(save))
    assert main_lines(run) == expected
