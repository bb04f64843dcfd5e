"""A program finds the same MPI calls with the preload library as without it."""

import shutil
from pathlib import Path

import pytest

import harness
from wrapped import PROFILE, Profile, ranklap_run

JOB = Path(__file__).with_name("probing_job.c")
PLUGIN = ["-O2", "-shared", "-fPIC", "-Wl,-z,relro,-z,now"]
PYTHON = "/usr/bin/python3"
CONFIG = f"{PROFILE},profile.mpi"

STAND_IN = """
int MPI_Init(int* count, char*** words) { return 42; }
int MPI_Finalize(void) { return 43; }
void mpi_bcast_(int* data, int* count, int* type, int* root, int* comm, int* error) { *error = 44; }
"""


@pytest.fixture
def compile_c(build, run, tmp_path):
    """Compiles a file or a text. Every library is kept, since weak references would not keep it."""

    def compile(source, name, *flags, mpi=False):
        if isinstance(source, str):
            (tmp_path / f"{name}.c").write_text(source)
            source = f"{name}.c"
        compiler = ["cc"]
        if mpi:
            mpicxx = Path(build.mpicxx)
            compiler = [mpicxx.with_name(mpicxx.name.replace("cxx", "cc").replace("++", "c"))]
            compiler.append(f"-Wl,-rpath,{mpicxx.parent.parent}/lib")
        words = [*compiler, "-Wl,--no-as-needed", source, *flags, "-ldl", "-o", name]
        run(*words, env=harness.SYSTEM_COMPILERS)

    return compile


@pytest.fixture(autouse=True)
def names_to_look_up(run, program, tmp_path):
    names = run("nm", "--defined-only", "--dynamic", program("ranklap-preload")).stdout.split()
    (tmp_path / "names.txt").write_text(" ".join(x for x in names if x.lower().startswith("mpi_")))


@pytest.fixture
def preloaded(program):
    """Gives the words that preload the library as a site's module file does."""
    library = program("ranklap-preload")
    return lambda config: ["env", f"LD_PRELOAD={library}", f"RANKLAP_CONFIG={config}"]


def test_a_program_that_links_mpi_finds_only_its_calls(mpirun, compile_c, preloaded, tmp_path):
    compile_c(JOB, "job", mpi=True)
    alone = mpirun(1, "./job").stdout
    assert mpirun(1, *preloaded(CONFIG), "./job").stdout == alone
    assert "MPI_Send 1 1" in alone and "mpi_send_ 0 0" in alone
    assert Profile(tmp_path / "profile.json").calls == {"MPI_Init": 1, "MPI_Finalize": 1}


@pytest.mark.parametrize("way", ["run", "bare"])
def test_plugins_find_only_the_calls_of_an_mpi_that_came_later(
    mpirun, program, compile_c, preloaded, tmp_path, way
):
    compile_c(JOB, "early.so", *PLUGIN, mpi=True)
    shutil.copy(tmp_path / "early.so", tmp_path / "late.so")
    script = """if True:
        import ctypes
        early = ctypes.CDLL("./early.so")
        early.begin()
        early.print_references()
        early.print_look_ups()
        ctypes.CDLL("./late.so").print_references()
        early.end()"""
    words = ranklap_run(program, CONFIG) if way == "run" else preloaded(CONFIG)
    assert mpirun(1, *words, PYTHON, "-c", script).stdout == mpirun(1, PYTHON, "-c", script).stdout
    assert Profile(tmp_path / "profile.json").calls == {"MPI_Init": 1, "MPI_Finalize": 1}


@pytest.mark.parametrize("has_stand_in", [False, True])
def test_a_serial_program_finds_no_mpi_and_hears_nothing(run, compile_c, preloaded, has_stand_in):
    compile_c(STAND_IN, "stand_in.so", *PLUGIN)
    compile_c(JOB, "job", *(["./stand_in.so"] if has_stand_in else []))
    result = run(*preloaded("watchdog"), "./job")
    assert (result.stdout, result.stderr) == (run("./job").stdout, "")
    assert ("returned 42" in result.stdout) == has_stand_in


@pytest.mark.one_mpi
def test_a_plugins_stand_in_does_not_get_the_calls_of_one_with_mpi(mpirun, compile_c, preloaded):
    compile_c(STAND_IN, "stand_in.so", *PLUGIN)
    compile_c(JOB, "serial.so", *PLUGIN, "./stand_in.so")
    compile_c(JOB, "parallel.so", *PLUGIN, mpi=True)
    script = """if True:
        from ctypes import CDLL
        serial, parallel = CDLL("./serial.so"), CDLL("./parallel.so")
        print(serial.begin(), parallel.begin(), serial.end(), parallel.end())"""
    result = mpirun(1, *preloaded("watchdog"), PYTHON, "-c", script)
    assert (result.stdout, result.stderr) == ("42 0 43 0\n", "")


def test_the_handles_of_a_fortran_stand_in_are_not_shown_to_mpi(
    mpirun, compile_c, preloaded, tmp_path
):
    compile_c(STAND_IN, "stand_in.so", *PLUGIN)
    job = """
        #include <dlfcn.h>
        #include <mpi.h>
        int main(void) {
          MPI_Init(0, 0);
          int (*solve)(void) = dlsym(dlopen("./solver.so", RTLD_NOW), "solve");
          return solve() + solve() - 88 + MPI_Finalize();
        }"""
    solver = """
        void mpi_bcast_(int*, int*, int*, int*, int*, int*);
        int solve(void) { int x = 999; mpi_bcast_(&x, &x, &x, &x, &x, &x); return x; }"""
    compile_c(solver, "solver.so", *PLUGIN, "./stand_in.so")
    compile_c(job, "job", mpi=True)
    assert mpirun(1, *preloaded(f"{CONFIG},mpi.message.size,watchdog"), "./job").stderr == ""
    assert Profile(tmp_path / "profile.json").calls == {"MPI_Init": 1, "MPI_Finalize": 1}


@pytest.mark.full
@pytest.mark.one_mpi
def test_mpi4py_4_runs_on_an_mpi_without_the_calls_of_mpi_4(run, mpirun, program, tmp_path):
    prefix = harness.conda_prefix("mpi4py")
    script = """if True:
        from mpi4py import MPI
        copy, request = MPI.COMM_WORLD.Idup(MPI.INFO_NULL)
        request.Wait()
        assert copy.bcast(copy.rank) == 0"""
    job = ranklap_run(program, f"{CONFIG},comm=world", prefix / "bin/python", "-c", script)
    run(prefix / "bin/mpiexec", "-n", 2, *job, env=mpirun.env)
    assert Profile(tmp_path / "profile.json").calls["MPI_Comm_idup"] == 2
