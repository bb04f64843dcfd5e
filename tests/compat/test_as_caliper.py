"""Projects that know only Caliper build against as-caliper/, and run, after it has been moved."""

import shutil
import sys
from pathlib import Path

import pytest

import harness
from harness import SYSTEM_COMPILERS
from package.user_builds import Builder, write_project
from reports import calls, load

HERE = Path(__file__).parent
JOB = HERE / "written_for_caliper/job.c"
WITH_MPI_CALLS = {"CALI_CONFIG": "runtime-profile(output=out.json),profile.mpi,comm=world"}

COMMUNICATORS = """
    #include <caliper/CollectiveOutputChannel.h>
    #include <caliper/MpiChannelManager.h>
    #include <caliper/cali.h>
    int main() {
      MPI_Init(nullptr, nullptr);
      cali::MpiChannelManager manager(MPI_COMM_WORLD);
      manager.add(cali::ConfigManager("runtime-profile(output=bound.json)"));
      cali::ConfigManager world("runtime-profile(output=world.json)");
      auto channel = cali::make_collective_output_channel("runtime-report").first;
      manager.start(), world.start(), channel->start();
      CALI_WRAP_STATEMENT("wait", MPI_Barrier(MPI_COMM_WORLD));
      manager.collective_flush(), world.flush();
      channel->collective_flush(std::cout, MPI_COMM_WORLD);
      return MPI_Finalize();
    }
"""


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """as-caliper/ alone, without the rest of the package."""
    folder = tmp_path_factory.mktemp("as_caliper")
    run = harness.Runner(build, folder)
    run(build.cmake, "--install", build.folder, "--component", "as-caliper", "--prefix", folder)
    return (folder / "as-caliper").rename(folder / "moved")


@pytest.fixture
def flags(prefix):
    """The flags that Caliper's manual gives for a makefile."""
    return [f"-I{prefix}/include", f"-L{prefix}/lib64", f"-Wl,-rpath,{prefix}/lib64", "-lcaliper"]


@pytest.fixture
def mpicc(build):
    return build.mpicxx.replace("mpicxx", "mpicc")


@pytest.mark.one_mpi
def test_a_cmake_project_runs_from_an_archive_that_was_moved(build, mpicc, run, mpirun, tmp_path):
    cpack = Path(build.cmake).with_name("cpack")
    run(cpack, "--config", build.folder / "CPackConfig.cmake", "-B", "packed", timeout=300)
    (archive,) = tmp_path.glob("packed/ranklap-*.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    root = next((tmp_path / "unpacked").iterdir()).rename(tmp_path / "another folder")
    builder = Builder(build, tmp_path)
    project = HERE / "written_for_caliper"
    unasked = builder.configure(project, check=False, MPI_C_COMPILER=mpicc, CMAKE_PREFIX_PATH=root)
    assert "ranklap stands in" not in unasked.stdout
    builder.configure(project, caliper_DIR=root / "as-caliper/share/cmake/caliper")
    builder.make()

    assert mpirun(2, "out/job", env=WITH_MPI_CALLS).stderr == ""
    assert calls(tmp_path / "out.json")["wait/MPI_Barrier"] == 2
    run("out/from_fortran", "runtime-profile")
    assert calls(tmp_path / "default.json")["main/steps/solve"] == 3


@pytest.mark.parametrize(
    "asked, is_found", [("CALIPER", True), ("caliper 2.14", True), ("caliper 3", False)]
)
def test_find_package_checks_the_version(build, prefix, tmp_path, asked, is_found):
    project = write_project(tmp_path, f"find_package({asked} REQUIRED)", languages="NONE")
    result = Builder(build, tmp_path).configure(project, check=False, CMAKE_PREFIX_PATH=prefix)
    assert (result.returncode == 0) == is_found


def test_a_makefile_keeps_mpi_linked_and_gets_the_wrappers(mpicc, flags, run, mpirun, tmp_path):
    mpi_folder = f"-Wl,-rpath,{Path(mpicc).parent.parent}/lib"  # conda-forge's MPICH adds none.
    run(mpicc, "-Wl,--as-needed", JOB, *flags, mpi_folder, "-o", "job", env=SYSTEM_COMPILERS)
    assert mpirun(2, "./job", "runtime-profile(output=own.json)", env=WITH_MPI_CALLS).stderr == ""
    assert calls(tmp_path / "out.json")["wait/MPI_Barrier"] == 2
    assert calls(tmp_path / "own.json") == {"wait": 2}


@pytest.mark.one_mpi
def test_with_mpi_linked_first_the_report_says_what_is_missing(mpicc, flags, program, run, mpirun):
    run(mpicc, JOB, "-lmpi", *flags, "-o", "job")
    stderr = mpirun(2, "./job", "runtime-report,profile.mpi").stderr
    assert "job: 2 ranks" in stderr and "-lcaliper before MPI's" in " ".join(stderr.split())
    command = [program("ranklap"), "run", "-c", "runtime-report,profile.mpi,comm=world"]
    assert "MPI_Barrier" in mpirun(2, *command, "--", "./job").stderr


def test_pkg_config_builds_c_and_fortran_programs_that_need_no_mpi(prefix, run, tmp_path):
    env = {"PKG_CONFIG_PATH": prefix / "lib64/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "caliper >= 2.10", env=env).stdout.split()
    run("cc", HERE / "c_only/migrated.c", HERE / "c_only/annotated.c", *flags, "-o", "serial")
    assert "libmpi" not in run("ldd", "serial").stdout
    assert run("./serial").stderr == ""
    assert calls(tmp_path / "own.json") == {"main": 1, "main/annotated": 1}
    run("gfortran", HERE / "caliper_mod_cases.f90", *flags, "-o", "from_fortran")
    run("./from_fortran", "runtime-profile")
    assert calls(tmp_path / "default.json")["main/steps/solve"] == 3


@pytest.mark.only_on("main", "mpich")
def test_under_another_mpi_it_says_so_and_each_rank_reports_alone(flags, run, mpirun, tmp_path):
    other = "openmpi" if mpirun.name == "mpich" else "mpich"
    (tmp_path / "job.cpp").write_text(COMMUNICATORS)
    compiler = harness.require(f"mpicxx.{other}"), "-std=c++11", "-DOMPI_SKIP_MPICXX"
    run(*compiler, "job.cpp", *flags, "-o", "job")
    result = run(harness.require(f"mpiexec.{other}"), "-n", 2, "./job", env=mpirun.env)
    assert result.stderr.count("ranklap: libcaliper was built for") == 1
    assert "\nwait " in result.stdout
    for name in "bound", "world":
        assert [load(tmp_path / f"{name}.rank{r}.json")["ranks"] for r in (0, 1)] == [[0], [1]]


@pytest.mark.only_on("main", "mpich")
def test_a_plugin_may_bring_the_library_and_mpi_with_it(mpicc, flags, run, mpirun, tmp_path):
    run(mpicc, "-shared", "-fPIC", JOB, *flags, "-o", "plugin.so")
    host = "import ctypes; ctypes.CDLL('./plugin.so').main(0, None)"
    assert mpirun(2, sys.executable, "-c", host, env=WITH_MPI_CALLS).stderr == ""
    assert calls(tmp_path / "out.json")["wait/MPI_Barrier"] == 2


def test_ranklaps_own_annotations_nest_with_calipers(build, flags, run, tmp_path):
    (tmp_path / "both.cpp").write_text(
        "#include <ranklap/annotate.hpp>\n"
        'extern "C" void annotated();\n'
        'int main() { RANKLAP_SCOPE("own"); annotated(); }\n'
    )
    sources = "both.cpp", "-xc", HERE / "c_only/annotated.c"
    run(build.cxx, f"-I{harness.SOURCE}/include", *sources, *flags, "-o", "both")
    run("./both", env={"CALI_CONFIG": "runtime-profile(output=out.json)"})
    assert calls(tmp_path / "out.json") == {"own": 1, "own/annotated": 1}
