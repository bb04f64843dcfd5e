"""The verdict on real jobs with the mistakes that real codes have, and on some that look alike."""

from pathlib import Path

import pytest

import harness
from profiles import load_valid
from verdicts import StuckJob

# Each case of mistakes.cpp has its verdict, the ranks, and words that the text must have.
VERDICTS = {
    "synchronous": ("deadlock", [0, 1], "MPI_Waitall"),
    "body": ("deadlock", [0, 1], "MPI_Waitall"),
    "beside-halo": ("deadlock", [0, 1], "from rank 1 with tag 2"),
    "behind-halo": ("deadlock", [0, 1], "from rank 1 with tag 1"),
    "cancelled": ("deadlock", [0, 1], "MPI_Send"),
    "fields": ("deadlock", [0, 1], "a message with tag 100, for which no receive is posted"),
    "matched": ("deadlock", [0, 1], "to send to rank 1 with tag 2", "MPI_Mprobe"),
    "group": ("deadlock", [0, 1, 2], "Ranks 0-1 wait in MPI_Comm_create_group"),
    "detach": ("unknown", [], "does not follow which ranks MPI_Buffer_detach waits for"),
    "shift": ("deadlock", [0, 1, 2], "MPI_Sendrecv"),
    "error": ("collective-mismatch", [2], "MPI_Allreduce returned an error to rank 2", "nvalid"),
    "empty-root": ("collective-mismatch", [2], "MPI_Bcast for 8 bytes", "for 0 bytes"),
    "running-child": ("busy", [0], "running child process, sh", "polls with MPI_Iprobe"),
    "sleeping-child": ("possible-deadlock", [0, 1, 2], "child process, sleep"),
    "awaited-child": ("busy", [0], "waits for a running child process, sh"),
    "poller-and-sleeper": ("blocked", [2], "nanosleep"),
    "poller-and-spinner": ("busy", [2], "compute"),
}
QUICK = ["matched", "error", "running-child"]


def check(mpirun, run, program, name):
    kind, ranks, *words = VERDICTS[name]
    job = StuckJob(mpirun, run, (3, program, name))
    job.wait_for_files(3)
    job.wait_for_verdict(kind, ranks, *words)
    assert all("mpi" in load_valid(file) for file in job.files())


def case(name):
    marks = [pytest.mark.full("mpich", "openmpi5", "mpich5") if name in QUICK else pytest.mark.full]
    if name == "empty-root":
        marks.append(pytest.mark.only_on("main"))  # Under MPICH, that job runs to its end.
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", map(case, VERDICTS))
def test_a_mistake_has_its_verdict(mpirun, run, program, name):
    check(mpirun, run, program("mistakes"), name)


@pytest.mark.full
@pytest.mark.parametrize("name", ["matched", "group", "error"])
@pytest.mark.parametrize(
    "binding",
    [
        "MPIF_H",
        *(pytest.param(x, marks=harness.needs_mpi_modules) for x in ("USE_MPI", "USE_MPI_F08")),
    ],
)
def test_it_has_the_same_through_each_fortran_binding(mpirun, run, build, binding, name):
    source = Path(__file__).with_name("mistakes.F90")
    flags = [f"-D{binding}", "-g", "-fallow-argument-mismatch"]
    run(build.mpifort, *flags, source, "-o", "mistakes", env=harness.SYSTEM_COMPILERS)
    check(mpirun, run, "./mistakes", name)
