"""All of ranklap builds without a warning on the compilers of docs/install.md."""

import pytest

import harness
from toolchains.projects import Project, Toolchain, of_conda, rhel8

pytestmark = pytest.mark.full


def gcc11(build, folder):
    env = {"CC": harness.require("gcc-11"), "CXX": harness.require("g++-11")}
    return Toolchain(build.cmake, build.mpiexec, env)


def newest_gcc(build, folder):
    return of_conda(build, "newest")


def newest_clang(build, folder):
    return of_conda(build, "newest", "clang", "clang++")


@pytest.mark.parametrize("toolchain", [rhel8, gcc11, newest_gcc, newest_clang])
def test_everything_builds_without_a_warning_and_runs(build, tmp_path, toolchain):
    project = Project(build, toolchain(build, tmp_path), tmp_path)
    # Only GCC has warnings that depend on optimisation.
    build_type = "None" if toolchain is newest_clang else "Release"
    project.configure_ranklap(CMAKE_BUILD_TYPE=build_type, MPIEXEC_EXECUTABLE=project.tools.mpiexec)
    project.make()
    command, ocean = project.out / "bin/ranklap", project.out / "bin/ocean"
    config = "runtime-profile,profile.mpi,output=ocean.json"
    project.mpirun(2, command, "run", "-c", config, "--", ocean, 2, 50)
    report = project.run(command, "report", "ocean.json").stdout
    assert "ocean: 2 ranks" in report and "MPI_Allreduce" in report
