"""A rank that waits in MPI has its stack where no signal may be sent, and where /proc is closed."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from features.watchdog.saved_stacks import HERE, marked_lines, names, own_lines, save_files, where
from verdicts import StuckJob
from wrapped import ranklap_run

C = "four_waits.c"
AT = marked_lines(C)
OLD_KERNEL = "setarch", "--uname-2.6"


def path_to(step, function, line=None):
    return [("main", AT["main"]), ("step", AT[step]), (function, AT[line or function])]


def compiled(run, *flags):
    words = "-g", "-xc", HERE / C, "-xnone", *flags, "-o", "app"
    run(run.build.mpicxx, *words, env=harness.SYSTEM_COMPILERS, timeout=300)
    return run.folder / "app"


def frames_by_rank(answer):
    groups = [group for group in answer["groups"] if group["main_thread"]]
    return {rank: group["frames"] for group in groups for rank in group["ranks"]}


def check_all_four(process, ask):
    frames = {}

    def all_have_arrived():
        frames.update({rank: one for rank, one in frames_by_rank(ask()).items() if one})
        return len(frames) == 4 and not any("MPI_Init" in names(one) for one in frames.values())

    process.wait_until(all_have_arrived)
    assert own_lines(frames[0], C) == path_to("step0", "receive")
    assert own_lines(frames[1], C) == path_to("step1", "poll_for")
    assert own_lines(frames[3], C) == path_to("step3", "finish")
    # /proc describes this rank whenever it finds it asleep.
    assert own_lines(frames[2], C)[-1] in [("poll_for", AT["sleep"]), ("poll_for", AT["poll_for"])]
    calls = [names(frames[rank])[3] for rank in (0, 1, 3)]
    assert calls == ["MPI_Recv", "MPI_Test", "MPI_Finalize"]


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param("-O2", marks=pytest.mark.full("openmpi5", "mpich5")),
        *harness.only_in_full("-O0", "-O3 -fno-omit-frame-pointer -no-pie"),
    ],
)
def test_on_an_old_kernel_each_way_to_wait_has_its_lines(mpirun, run, flags):
    job = StuckJob(mpirun, run, (4, *OLD_KERNEL, compiled(run, *flags.split())))
    job.wait_for_files(4)
    check_all_four(job.process, job.where)


@pytest.mark.only_on("main")
def test_a_program_that_its_user_may_not_read_has_them_too(mpirun, run, program):
    app = compiled(run, "-O2")
    # Root may read anything, and other users cannot reach the test's folder.
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o777)
        copies = {one: shutil.copy(program(one), folder) for one in ("ranklap", "ranklap-preload")}
        Path(shutil.copy(app, folder)).chmod(0o111)
        words = ranklap_run(copies.get, "watchdog(stall=400ms)", "./app")
        command = [*user, run.build.mpiexec, "-n", 4, *words]
        job = run.start(*command, cwd=folder, env={**mpirun.env, "HOME": name, "TMPDIR": name})
        job.wait_until(lambda: len(list(folder.glob("ranklap-*/*.watchdog.json"))) == 4)

        def ask():
            arguments = "-f", "json", "--binaries", run.folder, *folder.glob("ranklap-*/")
            return json.loads(run("ranklap", "where", *arguments).stdout)

        check_all_four(job, ask)
        pid = ask()["groups"][0]["threads"][0]["pid"]
        assert Path(f"/proc/{pid}/mem").stat().st_uid == 0  # The process is not dumpable.
        job.kill()


@pytest.mark.full
@pytest.mark.one_mpi
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_wrappers_that_are_linked_give_them_too(mpirun, run, level):
    source = harness.SOURCE
    wrappers = f"-I{source}/include", "-DRANKLAP_SEPARATE_RUNTIME", source / "src/pmpi.cpp"
    app = compiled(run, level, *wrappers, *run.build.runtime_objects)
    job = mpirun.start(4, *OLD_KERNEL, app, config="watchdog(stall=400ms)")
    job.wait_until(lambda: len(save_files(run.folder)) == 4)
    check_all_four(job, lambda: where(run))


@pytest.mark.full
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran_has_its_lines_and_no_stack_is_said_to_be_missing(mpirun, run, level):
    source = harness.SOURCE / "tests/tools/ranklap/verdict/cycle.F90"
    flags = level, "-g", "-fallow-argument-mismatch"
    run(run.build.mpifort, *flags, source, "-o", "cycle", env=harness.SYSTEM_COMPILERS)
    job = StuckJob(mpirun, run, (4, *OLD_KERNEL, "./cycle"))
    job.wait_for_files(4)
    answer = job.wait_for_verdict("deadlock", [1, 3], "in cycle (cycle.F90:29)")
    job.process.wait_until(
        lambda: ("cycle", 30) in own_lines(frames_by_rank(job.where())[0], "cycle.F90")
    )
    assert not any("stack.signal" in note for note in answer["notes"])
