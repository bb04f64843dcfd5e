"""The examples and the demo do what their comments and the README say."""

import json
import re

import pytest

from harness import regions_by_path

DEMO = (4, "ocean", 4, 600), (1, "atmosphere")


def row(table, name):
    """The cells of the first table row with this name."""
    found = re.search(rf"^ *{re.escape(name)}  +(.*)$", table, re.MULTILINE)
    assert found, table
    return found[1].split()


def test_an_annotated_program_is_silent_until_asked(run, tmp_path):
    result = run("annotate")
    assert result.stdout == "mean temperature: 99999.5\n"
    assert result.stderr == ""
    assert list(tmp_path.iterdir()) == []


def test_every_kind_of_annotation_reaches_the_profile(run, tmp_path):
    run("annotate", config="runtime-profile")
    regions = regions_by_path(tmp_path / "annotate.profile.json")
    assert {path: region["calls"]["sum"] for path, region in regions.items()} == {
        ("main",): 1,
        ("main", "set-up"): 1,
        ("main", "timestep"): 5,
        ("main", "timestep", "smooth"): 5,
        ("main", "timestep", "smooth", "interior"): 5,
        ("main", "timestep", "smooth", "edges"): 5,
        ("mean of temperature",): 1,
    }


def test_the_environment_gives_one_report_for_the_bound_communicator(mpirun):
    result = mpirun(3, "environment", config="runtime-report")
    assert result.stdout == "pi is about 3.14159265\n"
    assert result.stderr.count("Max time/rank") == 1
    assert row(result.stderr, "integrate")[-3:-1] == ["3", "3"]


def test_the_environment_can_ask_for_a_file_from_each_rank(mpirun, tmp_path):
    config = "runtime-report,aggregate_across_ranks=false,output=report_%mpi.rank%.txt"
    mpirun(2, "environment", config=config)
    reports = sorted(tmp_path.iterdir())
    assert [report.name for report in reports] == ["report_0.txt", "report_1.txt"]
    assert all("integrate" in report.read_text() for report in reports)


def test_each_subcommunicator_gets_its_own_report_without_the_warm_up(mpirun, tmp_path):
    mpirun(4, "subcommunicator", "runtime-profile(output=%name%.json)")
    for name, ranks, rounds in ("even", [0, 2], 2), ("odd", [1, 3], 3):
        profile = json.loads((tmp_path / f"{name}.json").read_text())
        assert profile["ranks"] == ranks
        assert regions_by_path(profile)[("sort",)]["calls"]["sum"] == 2 * rounds


@pytest.mark.parametrize(
    "config, cause",
    [
        ("runtime-report,ouput=x.txt", 'Did you mean "output"'),
        ("runtime-report,output=a-file/report.txt", "Not a directory"),
    ],
)
def test_a_bad_setting_is_named_and_the_job_runs_on(mpirun, tmp_path, config, cause):
    (tmp_path / "a-file").touch()
    result = mpirun(2, "environment", config=config)
    assert cause in result.stderr
    assert "pi is about 3.14159265" in result.stdout


def test_the_coupled_job_ends_with_a_report_that_names_the_slow_rank(mpirun):
    result = mpirun(*DEMO, config="runtime-report")
    assert "the answer is right" in result.stdout
    gained, given = (re.search(rf"{verb} (\S+)", result.stdout)[1] for verb in ("gained", "gave"))
    assert float(gained) == pytest.approx(float(given)) and float(given) > 0
    assert result.stderr.startswith("ocean: 4 ranks")
    assert row(result.stderr, "couple")[-2:] == ["1/4", "0"]
    assert row(result.stderr, "apply_stencil")[-1] == "2"


def test_the_report_gives_world_ranks_when_the_partner_is_launched_first(mpirun, tmp_path):
    mpirun((2, "atmosphere"), (2, "ocean", 2, 50), config="runtime-profile")
    assert json.loads((tmp_path / "ocean.profile.json").read_text())["ranks"] == [2, 3]


def test_the_disabled_solver_gives_the_same_answer_and_no_report(mpirun):
    plain, timed = (
        mpirun(2, solver, 2, 50, config="runtime-report") for solver in ("ocean_disabled", "ocean")
    )
    assert plain.stdout.splitlines()[-1] == timed.stdout.splitlines()[-1]
    assert plain.stderr == "" and "diffuse" in timed.stderr


def test_the_example_of_a_report_lists_the_regions_that_its_options_ask_for(run):
    def listed(options):
        lines = run("extending", config=f"top-regions({options})").stderr.splitlines()
        return [re.fullmatch(r"(\w+): .* on rank 0", line)[1] for line in lines]

    assert sorted(listed("profile.timers")) == ["check", "sweep", "write"]
    assert len(listed("top.count=1")) == 1
    assert listed("exclude_regions=write") == ["sweep"]


def test_the_example_of_a_sink_counts_the_calls_above_each_threshold(run):
    config = "slow-calls(slow.threshold=1h),slow-calls(slow.threshold=50ms)"
    none, some = map(int, re.findall(r"slow calls: (\d+)", run("extending", config=config).stderr))
    assert none == 0 and some >= 1


def test_the_examples_of_metrics_reach_the_profile(run, tmp_path):
    run("extending", config="runtime-profile")
    file = tmp_path / "extending.profile.json"
    assert regions_by_path(file)["sweep",]["counters"]["cells"]["sum"] == 40960
    assert json.loads(file.read_text())["measures"]["mem.faults"]["sum"] > 0
