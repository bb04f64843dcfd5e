"""The preload library has a private C++ library, and leaves the choice of one to the program."""

import re
from pathlib import Path

import pytest

import harness
from wrapped import PROFILE, Profile, ranklap_run

JOB = Path(__file__).with_name("unwinding_job.cpp")
LLVM = ["clang++", "-stdlib=libc++", "-rtlib=compiler-rt", "-unwindlib=libunwind"]


@pytest.mark.parametrize("soname", ["libstdc++.so.6", "libgcc_s.so.1"])
def test_a_library_gets_the_newer_runtime_library_of_its_runpath(run, program, tmp_path, soname):
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer.c").write_text("int newest(void) { return 42; }")
    (tmp_path / "newer.map").write_text("NEWEST_99 { global: *; };")
    (tmp_path / "solver.c").write_text("int newest(void); int solve(void) { return newest(); }")
    (tmp_path / "job.c").write_text("int solve(void); int main() { return solve() - 42; }")
    shared, newer = ["cc", "-shared", "-fPIC"], f"newer/{soname}"
    run(*shared, "newer.c", f"-Wl,-soname,{soname},--version-script=newer.map", "-o", newer)
    run(
        *shared, "solver.c", newer, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/newer", "-o", "solver.so"
    )
    run("cc", "job.c", "./solver.so", "-Wl,--allow-shlib-undefined", "-o", "job")
    assert run(*ranklap_run(program, "runtime-report", "./job")).stderr == ""


def test_it_needs_only_the_c_library_binds_at_load_and_exports_no_cxx(run, program):
    dynamic = run("readelf", "--dynamic", program("ranklap-preload")).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(lib\w+)", dynamic))
    assert needed <= {"libc", "libm", "libdl", "libpthread", "librt"}
    assert "NOW" in dynamic
    exported = run("nm", "--defined-only", "--dynamic", program("ranklap-preload")).stdout
    assert re.findall(r" (?:_Z|_Unwind|__cxa|__gxx|__gcc|__wrap)\w+", exported) == []


@pytest.mark.one_mpi
@pytest.mark.parametrize(
    "compiler, ends_threads, is_plugin",
    [
        pytest.param(["g++"], True, False, id="libstdc++"),
        pytest.param(["g++", "-static-libstdc++", "-static-libgcc"], False, False, id="static"),
        # glibc ends a thread with GCC's unwinder, which a libc++ program may not survive.
        pytest.param(LLVM, False, False, id="libc++"),
        pytest.param(LLVM, False, True, id="libc++-in-python"),
    ],
)
def test_the_program_unwinds_through_a_wrapper(
    run, mpirun, program, tmp_path, compiler, ends_threads, is_plugin
):
    flags = [*compiler[1:], "-std=c++17", "-DOMPI_SKIP_MPICXX", "-pthread"]
    flags += ["-shared", "-fPIC"] if is_plugin else []
    mpicc = harness.require("mpicc.openmpi")  # mpicxx would add MPI's C++ bindings and libstdc++.
    run(mpicc, *flags, JOB, "-o", "job", env={"OMPI_CC": harness.require(compiler[0])})
    job = ["./job", "threads"] if ends_threads else ["./job"]
    if is_plugin:
        job = ["/usr/bin/python3", "-c", "import ctypes; exit(ctypes.CDLL('./job').run_job(0))"]

    result = mpirun(1, *ranklap_run(program, f"{PROFILE},mpi.message.size,watchdog", *job))

    threads = 2 if ends_threads else 0
    assert (result.stdout, result.stderr) == ("cleaned up\ncaught\n" + "cleaned up\n" * threads, "")
    profile = Profile(tmp_path / "profile.json")
    once = dict.fromkeys(["MPI_Init_thread", "MPI_Barrier", "MPI_Finalize"], 1)
    assert (profile.calls, profile.problems) == ({**once, "MPI_Send": 1 + threads}, {})


def test_configuring_names_a_missing_static_cxx_library(build, run):
    options = ["-DRANKLAP_HAS_STATIC_CXX_LIBRARY=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"]
    result = run(build.cmake, "-S", harness.SOURCE, "-B", "build", *options)
    assert "libstdc++-static" in result.stderr
