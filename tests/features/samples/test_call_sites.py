"""mpi.sites, which tells MPI calls apart by the line that made them."""

import json
import re
import shutil
from pathlib import Path

import pytest

from features.watchdog.saved_stacks import marked_lines
from harness import SYSTEM_COMPILERS, needs_mpi_modules
from features.samples.functions import AT, HERE
from profiles import csv_rows, load_valid, unwrapped
from wrapped import PROFILE, Profile, ranklap_run

CONFIG = f"{PROFILE},comm=world,mpi.sites"


def calls(run, *options, path="profile.json"):
    rows = csv_rows(run("ranklap", "report", path, "--format", "csv", *options).stdout)
    return {row["name"]: int(row["calls"]) for row in rows.values() if row["kind"] == "mpi"}


def at(call, mark):
    return f"{call} (sampled.cpp:{AT[mark]})"


# The function with the mark "exchange" is inlined twice, and is one row all the same.
EXPECTED = {
    "MPI_Init": 2,
    at("MPI_Barrier", "loop"): 6,
    at("MPI_Barrier", "exchange"): 4,
    at("MPI_Bcast", "broadcast"): 2,
    "MPI_Finalize": 2,
}


@pytest.mark.asan
def test_each_call_has_its_own_row_and_other_channels_have_one_for_all(mpirun, tmp_path):
    with_sites = "runtime-profile(output=profile.json,mpi.sites),runtime-report(mpi.sites)"
    others = "runtime-profile(output=plain.json),event-trace(output=trace.json),watchdog"
    config = f"{with_sites},{others},comm=world,mpi.message.size"
    result = mpirun(2, "sampled", "sites", config=config)

    # The compiler may have unrolled the loop.
    assert len(set(re.findall(r"MPI_Barrier \(sampled\+0x[0-9a-f]+\) ", result.stderr))) in (3, 5)
    assert load_valid(tmp_path / "profile.json")["problems"] == []
    assert Profile(tmp_path / "plain.json").calls["step/MPI_Barrier"] == 10
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "MPI_Barrier" for event in events) == 10


def test_the_command_gives_each_line_one_row(mpirun, run):
    mpirun(2, "sampled", "sites", config=CONFIG)
    assert calls(run) == EXPECTED
    assert at("MPI_Bcast", "broadcast") in run("ranklap", "report", "profile.json").stdout
    assert at("MPI_Bcast", "broadcast") not in calls(run, "--exclude", "MPI_Bcast")


@pytest.mark.one_mpi
def test_a_merged_file_keeps_the_lines_when_the_binary_is_gone(mpirun, run, program, tmp_path):
    shutil.copy(program("sampled_plain"), tmp_path / "app")
    mpirun(2, *ranklap_run(program, "runtime-profile,mpi.sites", "./app", "sites"))
    (folder,) = tmp_path.glob("ranklap-*")
    run("ranklap", "merge", folder, "-o", "merged.json")
    (tmp_path / "kept").mkdir()
    (tmp_path / "app").rename(tmp_path / "kept/app")

    assert calls(run, path="merged.json") == EXPECTED
    assert calls(run, "--binaries", "kept", path=folder) == EXPECTED
    table = run("ranklap", "report", folder).stdout
    assert "MPI_Bcast (app+0x" in table and unwrapped(table).count("app is missing") == 1


@pytest.mark.parametrize("binding", ["MPIF_H", pytest.param("F08", marks=needs_mpi_modules)])
def test_a_fortran_call_has_the_programs_line_and_not_the_bindings(
    build, mpirun, run, program, binding
):
    flags = ["-g", f"-D{binding}"]
    if build.mpi_preset == "mpich5":  # Its mpifort records no path to its libraries.
        flags.append(f"-Wl,-rpath,{Path(build.mpifort).parent.parent}/lib")
    run(build.mpifort, *flags, HERE / "sites.F90", "-o", "job", env=SYSTEM_COMPILERS)
    mpirun(2, *ranklap_run(program, f"{CONFIG},mpi.include=MPI_Barrier", "./job"))
    lines = marked_lines(HERE / "sites.F90")
    assert calls(run) == {
        f"MPI_Barrier (sites.F90:{lines['once']})": 2,
        f"MPI_Barrier (sites.F90:{lines['twice']})": 4,
    }
