"""Programs written for Caliper record, and its managers behave as their users expect."""

import pytest

from reports import calls, files, load

PROFILE = {"CALI_CONFIG": "runtime-profile(output=out.json)"}


def test_the_macros_give_the_tree_that_caliper_would(run, tmp_path):
    assert run("caliper_cases", "macros", env=PROFILE).stderr == ""
    profile = load(tmp_path / "out.json")
    assert calls(profile) == {
        "macros": 1,
        "macros/set-up": 1,
        "macros/set-up/level 0": 2,
        "macros/set-up/level 1": 1,
        "macros/run": 1,
        "macros/run/solve": 1,
        "macros/run/solve/sweeps": 1,
        "macros/run/solve/sweeps/prepare": 1,
        "macros/run/solve/sweeps/relax": 6,
        "macros/run/solve/finish": 1,
        "macros/run/halo": 1,
        "macros/run/halo/pack": 1,
    }
    given = {"case": "storm", "packed": "-2", "seed": str(2**64 - 1), "dt": "0.25"}
    assert profile["metadata"].items() >= given.items()


def test_annotations_become_regions_or_metadata(run, tmp_path):
    assert run("caliper_cases", "annotations", env=PROFILE).stderr == ""
    profile = load(tmp_path / "out.json")
    assert calls(profile) == {
        "annotations": 1,
        "annotations/assembly": 1,
        "annotations/assembly/first": 1,
        "annotations/assembly/second": 1,
        "annotations/assembly/second/inside second": 1,
        "annotations/round": 4,
        "annotations/output": 1,
        "annotations/never ended by name": 1,
    }
    given = {"size": "99", "scheme": "upwind", "tolerance": "0.5"}
    assert profile["metadata"].items() >= given.items()


def test_ending_an_annotation_that_never_began_is_reported(run, tmp_path):
    assert "never begun" in run("caliper_cases", "unpaired", env=PROFILE).stderr
    profile = load(tmp_path / "out.json")
    assert calls(profile) == {"later": 1}
    assert [problem["kind"] for problem in profile["problems"]] == ["mismatched-end"]


def test_from_c_a_break_or_continue_past_an_iterations_end_does_no_harm(run, tmp_path):
    result = run("caliper_cases", "from_c", "runtime-profile,ouput=x")
    assert 'Did you mean "output"' in result.stdout and result.stderr == ""
    assert calls(tmp_path / "default.json") == {
        "from_c": 1,
        "from_c/steps": 1,
        "from_c/steps/remainder": 5,
        "from_c/after": 1,
    }


def test_caliper_mod_records_and_manages(run, tmp_path):
    result = run("caliper_mod_cases", "runtime-profile,ouput=x")
    assert result.stdout.endswith('Did you mean "output"?]\n') and result.stderr == ""
    profile = load(tmp_path / "default.json")
    assert calls(profile) == {
        "main": 1,
        "main/set-up": 1,
        "main/steps": 1,
        "main/steps/solve": 3,
        "main/read": 1,
        "main/write": 1,
    }
    assert profile["metadata"].items() >= {"last": "solve", "steps": "3", "dt": "0.25"}.items()


def test_caliper_mod_marks_phases_and_reads_cali_config(run, tmp_path):
    run("caliper_mod_cases", env={"CALI_CONFIG": PROFILE["CALI_CONFIG"] + ",level=phase"})
    assert calls(tmp_path / "out.json") == {"set-up": 1}


@pytest.mark.parametrize(
    "config, written",
    [
        ("runtime-profile,runtime-report", ["all.json", "table.txt"]),
        ("runtime-profile(output=own.json),runtime-report", ["own.json", "table.txt"]),
        ("runtime-report,output=own.txt", ["own.txt"]),
        ("", []),
    ],
)
def test_the_string_beats_a_channels_default_which_beats_one_for_all(
    run, tmp_path, config, written
):
    result = run("caliper_cases", "manager", config)
    assert (result.stdout, result.stderr) == ("1 0 \n", "")
    assert files(tmp_path) == written
    for text in (path.read_text() for path in tmp_path.iterdir()):
        assert "during" in text and "before" not in text and "after" not in text


def test_a_null_string_as_from_getenv_adds_nothing(run, tmp_path):
    assert run("caliper_cases", "manager").stdout == "1 0 \n"
    assert files(tmp_path) == []


def test_a_mistake_is_an_error_and_the_rest_still_runs(run, tmp_path):
    result = run("caliper_cases", "manager", "runtime-profile,runtime-reprot")
    assert result.stdout.startswith("0 1 ") and 'mean "runtime-report"' in result.stdout
    assert result.stderr == ""
    assert calls(tmp_path / "all.json") == {"during": 1}


def test_what_only_caliper_has_is_named_and_is_no_error(run, tmp_path):
    lacking = ["spot", "trace.io", "mem.pages", "profile.cuda", "profile.hip", "openmp.times"]
    result = run("caliper_cases", "manager", ",".join([*lacking, "runtime-profile"]))
    assert result.stdout == "1 0 \n"
    assert all(f"Caliper's {word} is unsupported" in result.stderr for word in lacking)
    assert calls(tmp_path / "all.json") == {"during": 1}


def test_a_program_that_checks_and_flushes_nothing_still_gets_its_errors_and_report(run):
    stderr = run("caliper_cases", "careless_manager", "runtime-report,hatchet-region-profil").stderr
    assert 'set_default_parameter: unknown option "ouput". Did you mean "output"?' in stderr
    assert "Caliper's mem.pages is unsupported" in stderr
    assert 'bad value "perhaps" for region.count' in stderr
    assert 'Did you mean "hatchet-region-profile"' in stderr
    assert "\nduring " in stderr


def test_a_string_can_be_checked_and_may_hold_the_programs_own_keys(run):
    result = run("caliper_cases", "check", 'mesh="a b.vtk",runtime-report(region.count),steps=3')
    assert result.stdout.startswith('strictly: column 1: unknown option "mesh"')
    assert result.stdout.endswith("with extras: \nadded: 1\nmesh is a b.vtk\nsteps is 3\n")
    assert "\nduring " in result.stderr


def test_the_help_strings_describe_every_channel_and_its_own_options(run):
    text = run("caliper_cases", "help").stdout
    assert (
        "runtime-report: Prints a table" in text and "\nmpi-report: " in text and "?\n" not in text
    )
    assert "  max_column_width " in text and "  trace.buffer " not in text
