"""Programs that are stuck in PnetCDF, which Debian builds for its Open MPI."""

from pathlib import Path

import pytest

import harness
from features.watchdog.saved_stacks import marked_lines
from verdicts import StuckJob, says

SOURCE = Path(__file__).with_name("climate.f90")

pytestmark = pytest.mark.only_on("main")


@pytest.fixture(scope="module")
def climate(build, tmp_path_factory):
    run = harness.Runner(build, tmp_path_factory.mktemp("climate"))
    module = next(Path("/usr/lib").glob("*/fortran/*/pnetcdf.mod"))
    run(build.mpifort, "-O2", "-g", f"-I{module.parent}", SOURCE, "-lpnetcdf", "-o", "climate")
    return run.folder / "climate"


def place_of(statement):
    (number,) = (n for n, line in enumerate(SOURCE.open(), 1) if statement in line)
    return f"climate.f90:{number}"


def test_slow_writes_are_traced_from_pwrite_to_the_programs_line(mpirun, run, program, climate):
    # Open MPI would otherwise write from a thread of glibc's, whose pwrite cannot be replaced.
    env = {"LD_PRELOAD": program("slow_files"), "OMPI_MCA_fcoll_vulcan_async_io": 2}
    job = StuckJob(mpirun, run, (4, climate), env=env)
    words = "restart.nc", "B/s", "under MPI_File_write_at_all", place_of("put_var_all")
    answer = job.wait_for_verdict("slow-io", None, *words)
    holder = next(group for group in answer["groups"] if group["in_verdict"])
    names = [frame["name"] for frame in holder["frames"]]
    path = ["write_restart", "ncmpi_put_var", "MPI_File_write_at_all", "pwrite"]
    places = [next(i for i, name in enumerate(names) if part in name) for part in path]
    assert places == sorted(places), names


def test_the_rank_that_skips_a_collective_write_is_named(mpirun, run, climate):
    job = StuckJob(mpirun, run, (4, climate, "skip"))
    words = "Rank 2 called MPI_File_close", place_of("nf90mpi_close"), place_of("put_var_all")
    job.wait_for_verdict("collective-mismatch", [2], *words)


HISTORY = SOURCE.with_name("history_file.c")
ENDDEF = f"(history_file.c:{marked_lines(HISTORY)['enddef']}), which called ncmpi_enddef."


@pytest.fixture(scope="module")
def history(build, tmp_path_factory):
    run = harness.Runner(build, tmp_path_factory.mktemp("history"))
    run(build.mpicxx, "-O2", "-g", "-xc", HISTORY, "-lpnetcdf", "-o", "history")
    return run.folder / "history"


def test_moving_a_file_is_a_stall_though_the_librarys_mpi_calls_go_on(mpirun, run, history):
    job = StuckJob(mpirun, run, (2, history, "grow"))
    job.wait_for_files(2)
    assert [save["reason"] for save in job.saves()] == ["stall"] * 2
    job.wait_for_verdict("slow-io", [0, 1], "is writing", "history.nc at", "B/s", ENDDEF)


def test_a_signal_shows_that_long_before_stall(mpirun, run, history):
    job = StuckJob(mpirun, run, (2, history, "grow"), options="stall=10m,checkpoint=200ms")
    job.wait_for_files(2)
    job.process.wait_until(lambda: all(save["mpi"].get("io_ns", 0) > 6e8 for save in job.saves()))
    job.terminate()
    verdict = job.where()["verdict"]
    assert says(verdict, "slow-io", [0, 1], "history.nc at", ENDDEF), verdict


@pytest.mark.parametrize("ranks, case", [(2, "reduce"), (1, "alone")])
def test_a_job_that_writes_in_every_step_does_not_stall(mpirun, run, history, ranks, case):
    job = StuckJob(mpirun, run, (ranks, history, case), options="stall=1500ms")
    job.process.wait()
    assert "no progress" not in job.process.stderr and not job.files()
