"""A new field of a region needs its declaration, one line in a list, and the code that fills it."""

import json
import shutil

import pytest

import harness

# Each new line follows the line that has the first text.
NEW_LINES = [
    ("profile.hpp", "int first_visit = 0;", "std::int64_t added = 0;"),
    ("profile.hpp", "field(&Region::first_visit,", 'field(&Region::added, {"added"}, by::sum);'),
    ("build.hpp", "region.first_rank = ", "region.added = 10 + region.first_rank;"),
]


@pytest.mark.one_mpi
def test_a_listed_field_is_in_json_in_a_merge_and_after_a_flush(build, run, mpirun, tmp_path):
    headers = shutil.copytree(harness.SOURCE / "include", tmp_path / "include")
    for name, before, line in NEW_LINES:
        path = headers / "ranklap" / "profile" / name
        lines = path.read_text().splitlines()
        (place,) = [i for i, old in enumerate(lines) if before in old]
        path.write_text("\n".join([*lines[: place + 1], line, *lines[place + 1 :]]))
    command = harness.SOURCE / "tools" / "ranklap"
    sources = [harness.SOURCE / "tests" / "profile" / "added_field.cpp"]
    sources += [command / "input" / name for name in ("read_profile.cpp", "json_input.cpp")]
    job = tmp_path / "job"
    flags = "-std=c++17", f"-I{headers}", f"-I{command}"
    env = {"OMPI_CXX": harness.require("clang++")}  # It takes half the time of g++.
    run(build.mpicxx, *flags, *sources, "-o", job, env=env, timeout=600)

    def added(text):
        (region,) = json.loads(text)["regions"]
        return region["added"]

    mpirun(2, job, config="runtime-profile(output=both.json)")
    assert added((tmp_path / "both.json").read_text()) == 21

    mpirun(2, job, config="runtime-profile(output=own%mpi.rank%.json,aggregate_across_ranks=false)")
    files = sorted(tmp_path.glob("own*.json"))
    assert [added(file.read_text()) for file in files] == [10, 11]
    assert added(run(job, *files).stdout) == 21
