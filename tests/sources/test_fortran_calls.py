"""profile.mpi and comm= for Fortran programs, through each of MPI's three bindings."""

from pathlib import Path

import pytest

from harness import SYSTEM_COMPILERS, needs_mpi_modules
from wrapped import PROFILE, Profile, ranklap_run

SOURCE = Path(__file__).with_name("fortran_calls.F90")
CONFIG = f"{PROFILE},comm=world,mpi.message.size,mpi.pcontrol,watchdog"


@pytest.mark.parametrize("way", ["linked", "preloaded"])
@pytest.mark.parametrize(
    "binding",
    ["MPIF_H", *(pytest.param(x, marks=needs_mpi_modules) for x in ("USE_MPI", "USE_MPI_F08"))],
)
def test_each_call_counts_once_with_its_bytes(build, program, run, mpirun, tmp_path, binding, way):
    archive = build.folder / "libranklap_prebuilt_pmpi.a"
    wrappers = ["-Wl,-u,ranklap_pmpi_v1", archive, "-lstdc++", "-Wl,--no-as-needed"]
    wrappers += [build.folder / "lib/libranklap.so", f"-Wl,-rpath,{build.folder}/lib"]
    libraries = wrappers if way == "linked" else []
    flags = [f"-D{binding}", "-fallow-argument-mismatch"]
    if build.mpi_preset == "mpich5":  # Its mpifort records no path to its libraries.
        flags.append(f"-Wl,-rpath,{Path(build.mpifort).parent.parent}/lib")
    run(build.mpifort, *flags, SOURCE, *libraries, "-o", "job", env=SYSTEM_COMPILERS)
    command = ["./job"] if way == "linked" else ranklap_run(program, CONFIG, "./job")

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
