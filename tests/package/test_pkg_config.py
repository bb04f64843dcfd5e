"""Each pkg-config file gives what the CMake target of the same name gives."""

import json
import os
import re
import shlex

import pytest

import harness
from compat.reports import calls
from package.user_builds import write_project

TARGETS = ["annotate", "ranklap", "mpi", "pmpi", "kokkos", "gptl", "c", "fortran", "caliper"]


def ingredients(words, prefix):
    """The package's sources and include folders, and the symbols that the linker must pull in."""
    found = set()
    for word in words:
        path = os.path.normpath(word.removeprefix("-I"))
        if word.startswith("-Wl,-u,"):
            found.add(word)
        elif path.startswith(str(prefix)) and re.search(r"/include|\.(cpp|[fF]90)$", path):
            found.add(os.path.relpath(path, prefix))
    return found


def test_each_file_has_the_sources_folders_and_symbols_of_its_target(
    builder, prefix, run, tmp_path
):
    lines = ["find_package(ranklap REQUIRED)"]
    for name in TARGETS:
        lines += [
            f"add_executable({name} main.cpp)",
            f"target_link_libraries({name} ranklap::{name})",
        ]
    project = write_project(tmp_path, *lines, languages="CXX Fortran")
    (project / "main.cpp").touch()
    builder.configure(project, CMAKE_PREFIX_PATH=prefix, CMAKE_EXPORT_COMPILE_COMMANDS="ON")
    own_commands = {
        re.search(r"CMakeFiles/(\w+)\.dir", entry["command"])[1]: entry["command"]
        for entry in json.loads((tmp_path / "out/compile_commands.json").read_text())
    }

    differences = {}
    for name in TARGETS:
        commands = run("ninja", "-C", "out", "-t", "commands", name).stdout
        words = [word for word in commands.split() if "/include" not in word]
        of_target = ingredients(words + own_commands[name].split(), prefix)
        file = "ranklap" if name == "ranklap" else f"ranklap-{name}"
        words = builder.pkg_config(prefix, "--variable=sources", file).split()
        words += builder.pkg_config(prefix, "--cflags", "--libs", file).split()
        # A makefile compiles all of ranklap.cpp at one level, so it has no use for hot_code.cpp.
        of_target.discard("share/ranklap/src/hot_code.cpp")
        differences[name] = of_target ^ ingredients(words, prefix)
    # A C++ compiler must be able to take all of ranklap-caliper's sources.
    assert differences.pop("caliper") == {"share/ranklap/src/fortran/caliper_mod.f90"}
    assert differences == dict.fromkeys(differences, set())


def test_the_wrappers_in_those_files_also_compile_without_mpi(run):
    source = harness.SOURCE / "src/pmpi.cpp"
    assert "pmpi::" not in run("c++", "-E", "-DRANKLAP_NO_MPI", source).stdout


@pytest.mark.full
@pytest.mark.one_mpi
def test_a_fortran_program_built_from_the_file_has_the_mpi_wrappers(
    build, builder, prefix, run, mpirun, tmp_path
):
    def ask(question):
        return shlex.split(builder.pkg_config(prefix, question, "ranklap-fortran"))

    for number, source in enumerate(ask("--variable=sources")):
        if source.endswith(".cpp"):
            flags = [*ask("--cflags"), "-DOMPI_SKIP_MPICXX", "-DRANKLAP_SEPARATE_RUNTIME"]
            builder.compile(source, f"{number}.o", *flags, compiler=build.mpicxx)
        else:
            run(build.mpifort, "-c", source, "-o", f"{number}.o")
    run("ar", "rcs", "libranklap-fortran.a", *tmp_path.glob("*.o"))
    model = harness.SOURCE / "tests/compat/fortran_only"
    sources = [model / "model.f90", model / "physics/physics.f90"]
    libraries = [*ask("--libs"), "libranklap-fortran.a", "-lstdc++"]
    run(build.mpifort, *sources, *libraries, "-o", "model")
    mpirun(2, "./model", config="runtime-profile,profile.mpi,comm=world")
    assert calls(tmp_path / "model.profile.json")["model/MPI_Barrier"] == 2
