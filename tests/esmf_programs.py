"""Builds the programs of tests/bridges that use conda-forge's ESMF, which needs MPICH 5."""

import pytest

import harness

needs_esmf = pytest.mark.only_on("mpich5")


def build_esmf_program(run, name, libraries=("-lesmf_fullylinked",)):
    """Builds tests/bridges/NAME.f90 in the folder of the runner `run`, and returns its path."""
    prefix, tests = harness.conda_prefix("esmf"), harness.SOURCE / "tests"
    sources = tests / f"bridges/{name}.f90", tests / "support/yield_when_idle.cpp"
    run("c++", "-c", "-fno-threadsafe-statics", "-fno-exceptions", sources[1], "-o", "yield.o")
    run(
        *(harness.require("gfortran"), f"-I{prefix}/mod", sources[0], "yield.o", "-o", name),
        *("-Wl,--export-dynamic-symbol=ucp_worker_progress", f"-L{prefix}/lib"),
        *(f"-Wl,-rpath,{prefix}/lib", *libraries),
    )
    return run.folder / name
