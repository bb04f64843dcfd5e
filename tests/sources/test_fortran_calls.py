"""profile.mpi and comm= for Fortran programs, through each of MPI's three bindings."""

from pathlib import Path

import pytest

from harness import SOURCE, SYSTEM_COMPILERS, needs_mpi_modules
from wrapped import PROFILE, Profile, ranklap_run

HERE = Path(__file__).parent
CONFIG = f"{PROFILE},comm=world,mpi.message.size,mpi.pcontrol,watchdog"

# All the wrappers would take long to compile.
TWO_WRAPPERS = """
#include <ranklap/sources/mpi_calls.hpp>
#undef RANKLAP_DETAIL_MPI_3_CALLS
#undef RANKLAP_DETAIL_MPI_4_CALLS
#define RANKLAP_DETAIL_MPI_3_CALLS(CALL, COUNTED) \\
  CALL(Init, init, 2, 1, init) CALL(Finalize, finalize, 0, 1, finalize)
#define RANKLAP_DETAIL_MPI_4_CALLS(CALL, COUNTED)
#include <pmpi/wrappers.hpp>
"""


def link_wrappers(build, wrappers=None):
    """The flags that link the wrappers and the runtime: by default this build's."""
    archive = ["-Wl,-u,ranklap_pmpi_v1", build.folder / "libranklap_prebuilt_pmpi.a"]
    flags = wrappers or [*archive, "-Wl,--no-as-needed"]
    runtime = f"-Wl,--push-state,--no-as-needed,{build.folder}/lib/libranklap.so,--pop-state"
    return [*flags, "-lstdc++", runtime, f"-Wl,-rpath,{build.folder}/lib"]


@pytest.fixture
def mpifort(build, run):
    def compile(*flags):
        if build.mpi_preset == "mpich5":  # Its mpifort records no path to its libraries.
            flags += (f"-Wl,-rpath,{Path(build.mpifort).parent.parent}/lib",)
        run(build.mpifort, *flags, env=SYSTEM_COMPILERS)

    return compile


@pytest.fixture(params=["linked", "preloaded"])
def fortran_job(request, build, program, mpifort):
    """Compiles a program, and gives the words that start it with the wrappers."""

    def words(*flags):
        if request.param == "linked":
            mpifort(*flags, *link_wrappers(build), "-o", "job")
            return ["./job"]
        mpifort(*flags, "-o", "job")
        return ranklap_run(program, CONFIG, "./job")

    return words


@pytest.mark.parametrize(
    "binding",
    ["MPIF_H", *(pytest.param(x, marks=needs_mpi_modules) for x in ("USE_MPI", "USE_MPI_F08"))],
)
def test_each_call_counts_once_with_its_bytes(mpirun, fortran_job, tmp_path, binding):
    command = fortran_job(f"-D{binding}", "-fallow-argument-mismatch", HERE / "fortran_calls.F90")

    result = mpirun(2, *command, config=CONFIG)

    assert (result.stdout, result.stderr) == ("sum 3\n", "")
    assert (tmp_path / "from-fortran").exists()
    profile = Profile(tmp_path / "profile.json")
    once = """Init Waitall Send Waitany Recv Wait Bcast Allreduce Ssend Barrier File_open
              File_close Finalize"""
    calls = {f"MPI_{name}": 2 for name in once.split()}
    assert profile.calls == {**calls, "MPI_Irecv": 4, "MPI_Isend": 4}
    assert profile.problems == {}
    assert profile.counter("mpi.bytes.sent") == {"MPI_Isend": 48, "MPI_Send": 24}
    received = {"MPI_Waitall": 16, "MPI_Waitany": 24, "MPI_Recv": 32}
    assert profile.counter("mpi.bytes.received") == received
    assert profile.counter("mpi.bytes.collective") == {"MPI_Bcast": 40, "MPI_Allreduce": 48}


@pytest.mark.only_on("main", "openmpi5")
def test_a_window_whose_base_is_a_c_ptr_is_seen(mpirun, fortran_job, tmp_path):
    mpirun(2, *fortran_job(HERE / "fortran_addresses.F90"), config=CONFIG)
    assert Profile(tmp_path / "profile.json").calls["MPI_Win_allocate_shared"] == 2


@pytest.mark.only_on("mpich")
def test_calls_with_large_counts_count_once(mpirun, fortran_job, tmp_path):
    mpirun(2, *fortran_job("-DLARGE_COUNTS", HERE / "fortran_addresses.F90"), config=CONFIG)
    profile = Profile(tmp_path / "profile.json")
    once = "Init Win_allocate_shared_c Win_free Bcast_c Finalize"
    assert profile.calls == {f"MPI_{name}": 2 for name in once.split()}
    assert profile.counter("mpi.bytes.collective") == {"MPI_Bcast_c": 40}


@pytest.mark.only_on("mpich", "mpich5")
def test_a_binding_that_goes_straight_to_pmpi_is_seen(mpirun, mpifort, fortran_job, tmp_path):
    mpifort("-shared", "-fPIC", HERE / "direct_binding.c", "-o", "binding.so")
    mpirun(1, *fortran_job(HERE / "direct_binding_job.c", "./binding.so"), config=CONFIG)
    profile = Profile(tmp_path / "profile.json")
    assert profile.calls == {"MPI_Init": 1, "MPI_Sendrecv_replace": 1, "MPI_Finalize": 1}
    assert profile.counter("mpi.bytes.received") == {"MPI_Sendrecv_replace": 12}


@pytest.mark.only_on("mpich")
def test_the_linker_keeps_mpichs_binding_though_every_call_has_a_wrapper(
    build, run, mpirun, tmp_path
):
    (tmp_path / "job.f90").write_text("call MPI_Init(i); call MPI_Finalize(i); end")
    flags = ["-std=c++17", "-DRANKLAP_PREBUILT", "-DMPICH_SKIP_MPICXX", f"-I{SOURCE}/include"]
    (tmp_path / "pmpi.cpp").write_text(TWO_WRAPPERS)
    run(build.mpicxx, *flags, f"-I{SOURCE}/src", "-c", "pmpi.cpp", timeout=180)
    for binding in ("-lmpichfort", "-l:libmpichfort.a"):
        libraries = [*link_wrappers(build, ["pmpi.o"]), "-Wl,--as-needed", binding, "-lmpich"]
        run("gfortran", "job.f90", *libraries, "-o", "job")
        mpirun(1, "./job", config=f"{CONFIG},output.overwrite")
        assert Profile(tmp_path / "profile.json").calls == {"MPI_Init": 1, "MPI_Finalize": 1}
