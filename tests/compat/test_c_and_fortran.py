"""<ranklap/ranklap.h> and `use ranklap` do what the C++ headers do."""

import pytest

from harness import needs_mpi_modules

from reports import calls, files, load

PROFILE = "runtime-profile(output=%name%.json)"


def test_c_regions_iterations_and_metadata_reach_the_profile(run, tmp_path):
    assert run("c_cases", "annotations", config=PROFILE).stderr == ""
    profile = load(tmp_path / "c_cases.json")
    assert calls(profile) == {
        "outer": 1,
        "outer/step": 3,
        "outer/step/part 0": 2,
        "outer/step/part 1": 1,
        "outer/first_even": 1,
        "outer/first_even/search": 2,
        "outer/first_even/search/test": 2,
        "outer/(null)": 1,
    }
    assert {loop["name"] for loop in profile["loops"]} == {"step", "search"}
    assert (
        profile["metadata"].items()
        >= {"case": "storm", "cells": str(2**40), "dt": "0.25"}.items()
    )


def test_a_c_manager_counts_between_start_and_stop_and_returns_its_mistakes(run, tmp_path):
    result = run("c_cases", "manager", PROFILE + ",ouput=x")
    assert result.stdout.startswith("empty 1\nvalid 0\nempty 0\n") and result.stderr == ""
    assert 'Did you mean "output"' in result.stdout
    assert calls(tmp_path / "mine.json") == {"during": 1}


def test_mistakes_that_c_does_not_ask_for_are_printed_and_the_environment_lives_on(run, tmp_path):
    result = run("c_cases", "environment", PROFILE + ",ouput=x")
    assert result.stderr.count('Did you mean "output"') == 1
    assert calls(tmp_path / "c_cases.json") == {"first": 1, "second": 1}


def test_a_null_manager_does_nothing(run):
    result = run("c_cases", "null_manager")
    assert (result.stdout, result.stderr) == ("empty 1\n", "")


def test_a_c_manager_reports_for_its_communicator(mpirun, tmp_path):
    mpirun(4, "c_cases", "halves", PROFILE)
    for name, ranks, total in ("even", [0, 2], 4), ("odd", [1, 3], 6):
        profile = load(tmp_path / f"{name}.json")
        assert (profile["ranks"], calls(profile)) == (ranks, {"work": total})


def test_fortran_regions_nest_with_cxx_and_ignore_padding(run, tmp_path):
    assert run("fortran_cases", "annotations", config=PROFILE).stderr == ""
    profile = load(tmp_path / "fortran_cases.json")
    assert calls(profile) == {
        "two words": 1,
        "two words/C++": 1,
        "two words/C++/Fortran again": 1,
        "two words/pad": 298,
        "two words/": 1,
        "two words/step": 2,
    }
    assert [loop["name"] for loop in profile["loops"]] == ["step"]
    given = {"text": "pad", "small": "-3", "large": str(2**40), "truth": "true"}
    assert profile["metadata"].items() >= {**given, "single": "0.1", "double": "0.1"}.items()


def test_a_fortran_manager_counts_between_start_and_stop(run, tmp_path):
    result = run("fortran_cases", "manager", PROFILE)
    assert (result.stdout, result.stderr) == (" T T\n T F []\n", "")
    assert calls(tmp_path / "mine.json") == {"during": 1}


def test_a_fortran_manager_returns_its_mistakes(run):
    result = run("fortran_cases", "manager", "runtime-reprot")
    assert " F T [ranklap: " in result.stdout
    assert result.stdout.endswith('Did you mean "runtime-report"?]\n') and result.stderr == ""


@needs_mpi_modules
@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_fortran_gives_its_communicators_in_either_form(mpirun, tmp_path, module):
    own = "runtime-profile(output=world.json)"
    assert mpirun(3, "fortran_cases", module, own, config=PROFILE + ",profile.mpi").stderr == ""
    assert files(tmp_path) == ["even.json", "odd.json", "world.json"]
    assert calls(tmp_path / "world.json") == {"work": 3}
    for name, ranks in ("even", [0, 2]), ("odd", [1]):
        profile = load(tmp_path / f"{name}.json")
        assert profile["ranks"] == ranks
        assert calls(profile)["work/MPI_Barrier"] == len(ranks)


def test_binding_from_fortran_before_mpi_init_says_so_and_reports_alone(run, tmp_path):
    assert "MPI is not initialised" in run("fortran_cases", "too_early", config=PROFILE).stderr
    assert calls(tmp_path / "early.json") == {"work": 1}


@pytest.mark.parametrize("name", ["c_cases", "fortran_cases"])
def test_cali_config_means_nothing_to_a_program_without_calipers_interface(run, name):
    assert run(name, "annotations", env={"CALI_CONFIG": "runtime-report"}).stderr == ""


@needs_mpi_modules
def test_the_three_language_example_gives_three_right_reports(mpirun, tmp_path):
    result = mpirun((2, "river"), (2, "glacier"), (1, "cloud"), config=PROFILE + ",runtime-report")
    # 2 glaciers melt 200,000 cells by 55e-5, and 100,000 droplets fall twice with 5e-4.
    assert result.stdout.startswith("water received: 320.0,")
    assert result.stderr.count("Max time/rank") == 3
    assert files(tmp_path) == ["cloud.json", "glacier.json", "river.json"]
    parts = ("river", [0, 1], "flow"), ("glacier", [2, 3], "melt"), ("cloud", [4], "condense")
    for name, ranks, own in parts:
        profile = load(tmp_path / f"{name}.json")
        assert (profile["ranks"], profile["missing_ranks"], profile["problems"]) == (ranks, [], [])
        assert calls(profile) == dict.fromkeys(["day", "day/couple", f"day/{own}"], 10 * len(ranks))
