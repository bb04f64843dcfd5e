"""The native stacks in the watchdog's saves, as `ranklap where` resolves them."""

import json
import os
import shutil
import signal
import stat
import time

import pytest

import harness
from features.watchdog.saved_stacks import (
    by_thread,
    compiled,
    marked_lines,
    names,
    own_lines,
    save_files,
    stalled,
    watched,
    where,
)
from profiles import load_valid, unwrapped

C = "native_stacks.c"
AT = marked_lines(C)
BUILDS = ["cc -O2", "cc -O0", "clang -O2 -fno-omit-frame-pointer"]
MORE_BUILDS = ["clang -O0", "cc -O3 -no-pie -fno-plt", "cc -Os -gsplit-dwarf", "cc -O2 -flto"]


@pytest.fixture(scope="module", params=BUILDS + harness.only_in_full(*MORE_BUILDS))
def each_build(request, build, tmp_path_factory):
    compiler, *flags = request.param.split()
    return compiled(build, tmp_path_factory.mktemp("app"), C, "-g", *flags, compiler=compiler)


@pytest.fixture(scope="module")
def app(build, tmp_path_factory):
    return compiled(build, tmp_path_factory.mktemp("app"), C, "-g", "-O2")


def at(*functions):
    return [(function, AT[function]) for function in functions]


def main_frames(run, *options):
    return where(run, *options)["groups"][0]["frames"]


def latest_save(job, folder, is_wanted):
    """Waits until a job that saves checkpoints has saved one of the wanted kind."""
    job.wait_until(lambda: any(is_wanted(json.loads(p.read_text())) for p in save_files(folder)))


def has_settled(save):
    threads = {thread["name"]: thread for thread in save["process"]["threads"]}
    calls = {"writer": "write", "sleeper": "clock_nanosleep", "locker": "pause"}
    return all(threads.get(name, {}).get("system_call") == call for name, call in calls.items())


def test_every_thread_has_its_lines_and_none_notices(run, each_build, tmp_path):
    job = watched(run, each_build, "threads", config="watchdog(checkpoint=5ms,stack.timeout=20s)")
    latest_save(job, tmp_path, lambda save: save["flush"] > 20 and has_settled(save))
    threads = by_thread(where(run))
    load_valid(*save_files(tmp_path))
    (tmp_path / "stop").touch()
    assert job.wait().stdout == "ready\n"

    assert set(threads) == {"app", "writer", "sleeper", "spinner", "poller", "locker"}
    lines = {name: own_lines(thread["frames"], C) for name, thread in threads.items()}
    assert lines["writer"] == at("writer", "write_block")
    assert lines["sleeper"] == at("sleeper") and lines["spinner"] == at("spinner")
    assert lines["locker"] == at("locker", "hold_locks")
    assert names(threads["locker"]["frames"])[:3] == ["locker", "dl_iterate_phdr", "hold_locks"]
    assert names(threads["app"]["frames"])[:2] == ["main", "run_threads"]
    writer, spinner = threads["writer"], threads["spinner"]
    assert [frame.get("inlined", False) for frame in writer["frames"][:2]] == [False, True]
    assert (writer["status"], writer["system_call"]) == ("blocked", "write")
    assert writer["file"].startswith("pipe:[")
    assert spinner["status"] == "running" and spinner["cpu_ns"] > writer["cpu_ns"]
    assert threads["app"]["id"] == threads["app"]["pid"] == job.pid != writer["id"]


@pytest.mark.parametrize("how", ["null", "abort", "jump", "heap"])
def test_a_crash_is_shown_on_its_line(run, each_build, how):
    number = signal.SIGSEGV if how in ("null", "jump") else signal.SIGABRT
    assert watched(run, each_build, "crash", how).wait(check=False).returncode == -number
    thread = by_thread(where(run))["app"]
    assert thread["signal"] == number.name
    assert own_lines(thread["frames"], C) == [("main", AT["crash"]), ("crash", AT[how])]
    assert not any("ranklap" in name for name in names(thread["frames"]))


def test_a_crash_in_another_thread_shows_both(run, app):
    assert watched(run, app, "crash-in-thread").wait(check=False).returncode == -signal.SIGSEGV
    (crasher,) = [thread for thread in by_thread(where(run)).values() if "signal" in thread]
    assert own_lines(crasher["frames"], C) == [("crash", AT["null"])]
    assert names(main_frames(run))[0] == "main"


def test_a_stack_overflow_shows_the_recursion_and_says_that_it_is_cut(run, app):
    assert watched(run, app, "crash", "overflow").wait(check=False).returncode == -signal.SIGSEGV
    note, recursion, *_ = main_frames(run)
    assert note["kind"] == "note" and "stack.bytes" in note["name"]
    assert recursion["name"] == "descend" and recursion["repeats"] > 1000


def test_after_a_signal_the_stack_is_that_of_the_interrupted_call(run, each_build, tmp_path):
    job = watched(run, each_build, config="watchdog(stall=150ms,signal.grace=0)")
    job.wait_until(lambda: "no progress" in job.stderr)
    before = main_frames(run)
    job.send_signal(signal.SIGTERM)
    assert job.wait(check=False).returncode == -signal.SIGTERM
    thread = by_thread(where(run))["app"]
    assert thread["frames"] == before and own_lines(before, C) == at("main", "sleep_for_ever")
    assert (thread["signal"], thread["status"]) == ("SIGTERM", "blocked")
    assert thread["system_call"] == "clock_nanosleep"


def test_a_stack_goes_on_through_the_programs_own_signal_handler(run, each_build):
    stalled(run, each_build, "handler")
    frames = main_frames(run)
    assert own_lines(frames, C) == [("main", AT["handler"])] + at(
        "wait_in_handler", "sleep_for_ever"
    )
    assert "(a signal handler was called)" in names(frames)


@pytest.mark.parametrize("flags", ["c++ -O2", "c++ -O0", *harness.only_in_full("clang++ -O2")])
def test_cpp_names_are_demangled_and_regions_lie_in_their_functions(run, build, tmp_path, flags):
    compiler, level = flags.split()
    source = "native_stacks.cpp"
    flags = "-std=c++17", "-g", level, f"-I{harness.SOURCE}/include"
    stalled(run, compiled(build, tmp_path, source, *flags, compiler=compiler))
    frames = main_frames(run)
    step = "ocean::Grid<unsigned int>::step"
    assert names(frames)[:6] == ["main", "ocean::run", "timestep", "dynamics", step, "solve"]
    lines = marked_lines(source)
    assert [line for _, line in own_lines(frames, source)] == [
        lines[word] for word in ("main", "run", "step", "lambda")
    ]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran_has_its_modules_and_contained_procedures(run, build, tmp_path, level):
    source = "native_stacks.f90"
    os.mkfifo(tmp_path / "restart.fifo")
    stalled(run, compiled(build, tmp_path, source, "-g", level, compiler="gfortran"))
    thread = by_thread(where(run))["app"]
    lines = marked_lines(source)
    assert own_lines(thread["frames"], source)[-3:] == [
        ("model", lines["model"]),
        ("restart::read_restart", lines["read_restart"]),
        ("read_field", lines["read_field"]),
    ]
    assert (thread["system_call"], thread["file"]) == ("openat", "restart.fifo")


def test_without_debug_information_there_are_names_and_without_symbols_offsets(run, app, tmp_path):
    run("objcopy", "--strip-debug", app, "app")
    stalled(run, "./app")
    frames = main_frames(run)
    assert names(frames)[:2] == ["main", "sleep_for_ever"] and "line" not in frames[0]

    run("objcopy", "--only-keep-debug", app, "app.debug")
    run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    assert own_lines(main_frames(run), C) == at("main", "sleep_for_ever")
    (tmp_path / "app.debug").unlink()

    run("strip", "app")
    offsets = [name.removeprefix("app+") for name in names(main_frames(run))[:2]]
    assert run("addr2line", "-fe", app, *offsets).stdout.splitlines()[::2] == [
        "main",
        "sleep_for_ever",
    ]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_missing_or_rebuilt_binary_is_named_and_never_read(run, build, tmp_path, build_id):
    def compile_at(level):
        return compiled(build, tmp_path, C, "-g", level, f"-Wl,--build-id={build_id}")

    def check_is_said(words):
        answer = where(run)
        frames = answer["groups"][0]["frames"]
        assert f"{app} {words}" in answer["notes"][0]
        assert own_lines(frames, C) == [] and "sleep" in names(frames)
        assert any(name.startswith("app+0x") for name in names(frames))
        assert own_lines(main_frames(run, "--binaries", "kept"), C) == at("main", "sleep_for_ever")

    app = compile_at("-O2")
    stalled(run, app)
    (tmp_path / "kept").mkdir()
    shutil.move(app, tmp_path / "kept")
    check_is_said("is missing")
    compile_at("-O1")
    check_is_said("has been rebuilt")
    app.write_text("#!/bin/sh\n")
    check_is_said("cannot be read")


def test_a_save_is_the_owners_alone_and_has_none_of_the_programs_data(run, app):
    path = stalled(run, app, "secret")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "5ec2e7" not in path.read_text() and "keep_secret" in names(main_frames(run))


@pytest.mark.parametrize("limit, words", [("stack.bytes=800", 100), ("stack.depth=1600", 200)])
def test_a_limit_keeps_the_inner_frames_and_says_so(run, app, limit, words):
    path = stalled(run, app, "deep", config=f"watchdog(stall=150ms,{limit})")
    assert len(load_valid(path)["process"]["threads"][0]["stack"]["words"].split()) <= words
    frames = main_frames(run)
    assert "not saved" in frames[0]["name"] and "sleep_for_ever" in names(frames)


def test_stacks_can_be_turned_off(run, app):
    path = stalled(run, app, config="watchdog(stall=150ms,stack.bytes=0)")
    process = load_valid(path)["process"]
    assert process["modules"] == [] and "stack" not in process["threads"][0]
    assert process["threads"][0]["system_call"] == "clock_nanosleep"


@pytest.mark.parametrize(
    "kernel, option, has_stack, is_problem",
    [
        ((), "never", False, False),
        (("setarch", "--uname-2.6"), "auto", False, True),
        (("setarch", "--uname-2.6"), "always", True, True),
    ],
)
def test_a_running_thread_is_signalled_only_where_that_is_safe_or_allowed(
    run, program, app, tmp_path, kernel, option, has_stack, is_problem
):
    config = f"watchdog(checkpoint=20ms,stack.timeout=20s,stack.signal={option})"
    job = run.start(*kernel, program("ranklap"), "run", "-c", config, "--", app, "spin")
    job.wait_until(lambda: "ready" in job.stdout)
    ready = time.time_ns()
    latest_save(job, tmp_path, lambda save: save["taken_unix_ns"] > ready)
    answer = where(run)
    thread = by_thread(answer)["app"]
    assert thread["status"] == "running" and ("spinner" in names(thread["frames"])) == has_stack
    assert has_stack or "stack.signal" in thread["why_no_stack"]
    assert any("stack-signal" in note for note in answer["notes"]) == is_problem


def test_a_slow_write_has_its_file_and_its_rate(run, app, tmp_path):
    job = watched(
        run, app, "slow-write", config="watchdog(checkpoint=100ms,stall=800ms,heartbeat=50ms)"
    )
    latest_save(job, tmp_path, lambda save: save["flush"] >= 12)
    job.kill()
    process = load_valid(*save_files(tmp_path))["process"]
    (file,) = [file for file in process["files"] if file["path"].endswith("restart.nc")]
    assert not any(one["path"].startswith(("/sys/", "/proc/")) for one in process["files"])
    assert not any("/ranklap-" in one["path"] for one in process["files"])
    assert file["written"] and 0 < file["bytes"] <= process["bytes_written"]
    # It writes 10,000 bytes and then sleeps for 10 ms, so it cannot pass a byte a microsecond.
    assert process["bytes_written"] <= process["interval_ns"] / 1000 + 30_000
    text = unwrapped(run("ranklap", "where", *tmp_path.glob("ranklap-*")).stdout)
    assert f"Writes {tmp_path}/restart.nc at " in text
    assert job.stderr == ""  # With no regions and no MPI, moving bytes is progress.


def test_a_merged_file_has_none_of_a_saves_addresses(run, app, tmp_path):
    path = stalled(run, app)
    pc = load_valid(path)["process"]["threads"][0]["stack"]["pc"]
    for verb, result in ("merge", "merged.json"), ("report", "page.html"), ("where", "where.json"):
        run("ranklap", verb, path, "-o", result)
        assert pc not in (tmp_path / result).read_text()
