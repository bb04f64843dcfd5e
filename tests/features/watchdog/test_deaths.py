"""The verdict `crashed` and the failing rank's line, for real deaths."""

import json
import platform
import re
from pathlib import Path

import pytest

import harness
from profiles import load_valid
from verdicts import says
from wrapped import ranklap_run

HERE = Path(__file__).parent

# Each case of dying_ranks.cpp has the mark on its line or else its function, and its cause.
WITHOUT_MPI = {
    "null": ("null", "got SIGSEGV (segmentation fault: nothing is mapped at address 0x0)"),
    "null-in-thread": ("null", "got SIGSEGV"),
    "not-mended": ("null", "got SIGSEGV (segmentation fault: nothing is mapped at address 0x0)"),
    "bus": ("bus", "got SIGBUS (bus error: a file is too short"),
    "trap": ("trap", "a trap"),
    "abort": ("abort", "got SIGABRT"),
    "throw": ("throw", "SolverError: the matrix is singular"),
    "throw-int": ("int", "threw an uncaught exception of type int."),
    "recursion": ("recurse", "stack overflow (SIGSEGV); raise `ulimit -s`, which is 8192"),
    "large-array": ("fill_large_array", "stack overflow (SIGSEGV); raise `ulimit -s`"),
    "large-array-in-thread": ("fill_large_array", "on a thread; raise OMP_STACKSIZE"),
}
if platform.machine() == "x86_64":  # Few AArch64 processors can trap.
    WITHOUT_MPI["nan"] = ("nan", "floating-point exception: invalid operation")
WITH_MPI = {
    "null": ("null", "got SIGSEGV"),
    "throw": ("throw", "the matrix is singular"),
    "MPI_Abort": ("MPI_Abort", "called MPI_Abort with code 42"),
    "exit": ("exit", "exited with status 0 before MPI_Finalize"),
    "_exit": ("_exit", "exited with status 3 before MPI_Finalize"),
    "quick_exit": ("quick_exit", "called quick_exit before MPI_Finalize"),
    "return": ("", "exited with status 0 before MPI_Finalize"),
    "truncate": ("wait", "had a fatal MPI error in MPI_Wait: "),
    "truncate-again": ("wait", "truncated"),
    "calls-handler": ("calls", "had a fatal MPI error"),
    "handler-aborts": ("null", "got SIGSEGV"),
}
ALWAYS_RUN = "exit", "truncate", "calls-handler"
IN_FORTRAN = {
    "bounds": "a failed Fortran check",
    "error-stop": "`error stop`",
    "stop": "`stop`",
    "abort": "MPI_Abort with code 42",
    "rank": "fatal MPI error in MPI_Send",
}


def place(mark, source="dying_ranks.cpp"):
    lines = (HERE / source).read_text().splitlines()
    found = [n for n, line in enumerate(lines, 1) if re.search(f"(//|!) {mark}$", line)]
    return f"({source}:{found[0]})" if found else mark


def own_lines(result):
    return re.findall(r"ranklap: .*", result.stderr)


def verdict_in(run):
    (folder,) = run.folder.glob("ranklap-*/")
    for save in folder.glob("*.watchdog.json"):
        load_valid(save)
    return json.loads(run("ranklap", "where", "--format", "json", folder).stdout)["verdict"]


@pytest.fixture
def watched(program):
    def words(*arguments, name=None, config="watchdog(signal.grace=0s)"):
        return ranklap_run(program, config, name or program("dying_ranks"), *arguments)

    return words


@pytest.mark.one_mpi
@pytest.mark.parametrize("how", WITHOUT_MPI)
def test_a_fault_has_its_meaning_and_its_line_and_the_same_end(run, program, watched, how):
    mark, cause = WITHOUT_MPI[how]
    limited = ["prlimit", f"--stack={8 << 20}"]
    plain = run(*limited, program("dying_ranks"), how, "serial", check=False)
    result = run(*limited, *watched(how, "serial"), check=False)
    (line,) = own_lines(result)
    assert cause in line and re.search(r"See: ranklap where \S*ranklap-\S+$", line)
    assert result.returncode == plain.returncode < 0
    assert result.stderr.replace(line + "\n", "") == plain.stderr
    verdict = verdict_in(run)
    assert says(verdict, "crashed", [0], cause, place(mark)), verdict
    if how.startswith("large-array"):
        stacks = run("ranklap", "where", *run.folder.glob("ranklap-*")).stdout
        assert "outer frames" not in stacks and "inside ranklap" not in stacks


@pytest.mark.one_mpi
@pytest.mark.parametrize(
    "how, status",
    [("probe", 0), ("mended", 0), ("raised", 0), ("handled-raise", 0), ("status", 3), ("_exit", 3)],
)
def test_a_tools_status_and_a_fault_that_is_survived_print_nothing(run, watched, how, status):
    result = run(*watched(how, "serial"), check=False)
    assert (result.returncode, result.stderr) == (status, "")
    assert how == "status" or not list(run.folder.glob("ranklap-*"))


@pytest.mark.one_mpi
def test_an_abort_whose_handler_returns_is_still_a_crash(run, watched):
    assert run(*watched("handled-abort", "serial"), check=False).returncode == -6
    verdict = verdict_in(run)
    assert says(verdict, "crashed", [0], "got SIGABRT", place("abort")), verdict


@pytest.mark.one_mpi
def test_a_crash_inside_the_only_arena_leaves_a_record(run, watched):
    result = run(*watched("heap", "serial"), env={"MALLOC_ARENA_MAX": 1}, check=False)
    assert result.returncode == -6 and "got SIGABRT" in own_lines(result)[0]
    verdict = verdict_in(run)
    assert says(verdict, "crashed", [0], "got SIGABRT", "Only its heartbeat"), verdict


@pytest.mark.parametrize(
    "how",
    [pytest.param(how, marks=[] if how in ALWAYS_RUN else [pytest.mark.full]) for how in WITH_MPI],
)
def test_the_rank_that_fails_is_named_with_its_cause_and_line(mpirun, run, watched, how):
    mark, cause = WITH_MPI[how]
    (line,) = own_lines(mpirun(2, *watched(how), check=False))
    assert line.startswith("ranklap: rank 1 on ") and cause in line
    verdict = verdict_in(run)
    assert says(verdict, "crashed", [1], cause, place(mark)), verdict


@pytest.mark.full("mpich", "openmpi5", "mpich5")
def test_a_rank_that_aborts_while_anothers_handler_runs_has_only_followed(mpirun, run, watched):
    (line,) = own_lines(mpirun(3, *watched("cascade"), check=False))
    assert "after a fault of another rank" in line
    verdict = verdict_in(run)
    words = place("null"), "Rank 0 only followed: it called MPI_Abort with code 59"
    assert says(verdict, "crashed", [1], *words), verdict


@pytest.mark.full("mpich", "openmpi5", "mpich5")
def test_ranks_that_all_fail_alike_print_one_line(mpirun, run, watched):
    (line,) = own_lines(mpirun(4, *watched("all-abort"), check=False))
    verdict = verdict_in(run)
    first = int(re.match(r"ranklap: rank (\d)", line)[1])
    assert says(verdict, "crashed", [first], "code 59") and "followed:" not in verdict["text"]


@pytest.mark.one_mpi
def test_a_rank_that_aborts_when_it_is_asked_to_end_has_not_crashed(mpirun, run, watched):
    assert own_lines(mpirun(1, *watched("aborts-at-sigterm"), check=False)) == []
    assert verdict_in(run)["kind"] != "crashed"


@pytest.mark.one_mpi
def test_a_rank_that_exits_early_writes_its_buffers_before_it_is_held(mpirun, program, watched):
    words = watched("leaves-buffer")
    job = mpirun.start(1, "env", f"LD_PRELOAD={program('slow_file_system')}", *words)
    job.wait_until((mpirun.folder / "reached").exists)
    assert (mpirun.folder / "frozen").read_text() == "last words"


def test_the_program_sees_its_own_error_handlers_and_may_finalise_at_exit(mpirun, watched):
    result = mpirun(1, *watched("handlers"))
    assert result.stdout.split()[:13] == ["fatal"] * 12 + ["1"]
    assert own_lines(result) == [] and not list(mpirun.folder.glob("ranklap-*"))


@pytest.mark.full
def test_a_fatal_error_keeps_mpis_message_and_status(mpirun, program, watched):
    def outcome(*command):
        result = mpirun(2, *command, "truncate", check=False)
        named = re.findall(r"(?:Fatal error|occurred) in \w+|\* MPI_ERR_\w+", result.stderr)
        return named, mpirun.loses_abort_code or result.returncode

    (named, status), (plain_named, plain_status) = (
        outcome(*command) for command in (watched(), [program("dying_ranks")])
    )
    # Either launcher now and then ends the job before it has passed the message on.
    assert status == plain_status and (named == plain_named or [] in (named, plain_named))


@pytest.mark.full
@pytest.mark.parametrize("how", IN_FORTRAN)
def test_fortrans_endings_are_named(mpirun, run, build, watched, how):
    flags = ["-g", "-fcheck=bounds", "-o", "dying"]
    run(build.mpifort, *flags, HERE / "dying.f90", env=harness.SYSTEM_COMPILERS)
    mpirun(2, *watched(how, name="./dying"), check=False)
    verdict = verdict_in(run)
    assert says(verdict, "crashed", [1], IN_FORTRAN[how], place(how, "dying.f90")), verdict


@pytest.mark.full
def test_without_a_shared_folder_the_earliest_since_mpi_init_is_first(mpirun, run, watched):
    ranks = [(1, *watched("cascade", config=f"watchdog,outdir=host{n}")) for n in range(2)]
    mpirun(*ranks, check=False)
    folders = run.folder.glob("host*/ranklap-*")
    verdict = json.loads(run("ranklap", "where", "--format", "json", *folders).stdout)["verdict"]
    assert says(verdict, "crashed", [1], "got SIGSEGV", "Rank 0 only followed:"), verdict
