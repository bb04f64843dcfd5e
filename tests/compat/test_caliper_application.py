"""The calls that applications make beyond Caliper's macros, through libcaliper."""

import json

import pytest

from harness import regions_by_path
from reports import calls, files, load

PROGRAM = "caliper_application"
PROFILE = {"CALI_CONFIG": "runtime-profile(output=out.json)"}


def problems(profile):
    return {problem["kind"]: problem for problem in profile.get("problems", [])}


def counters(profile, *path):
    return regions_by_path(profile)[path].get("counters", {})


@pytest.mark.parametrize("key", ["CALI_CONFIG", "!CALI_CONFIG"])
def test_a_program_may_give_cali_config_unless_the_environment_has(run, tmp_path, key):
    setting = key, "runtime-profile(output=own.json)"
    assert run(PROGRAM, "settings", *setting).stderr == ""
    assert calls(tmp_path / "own.json") == {"work": 1, "work/worker": 1, "worker": 1}
    (tmp_path / "own.json").unlink()
    stderr = run(PROGRAM, "settings", *setting, env=PROFILE).stderr
    assert files(tmp_path) == ["out.json"]
    assert ("the channels have started already" in stderr) == key.startswith("!")


def test_a_default_scope_of_process_nests_openmps_workers(run, tmp_path):
    setting = "!CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "process", "CALI_LOG_VERBOSITY", "0"
    assert run(PROGRAM, "settings", *setting).stderr == "" and files(tmp_path) == []
    assert run(PROGRAM, "settings", *setting, env=PROFILE).stderr == ""
    assert calls(tmp_path / "out.json") == {"work": 1, "work/worker": 2}


def test_asking_for_services_is_answered_even_if_nothing_is_measured(run):
    (line,) = run(PROGRAM, "settings", "CALI_SERVICES_ENABLE", "event,trace").stderr.splitlines()
    assert line.startswith('ranklap: ignored cali_config_preset("CALI_SERVICES_ENABLE"): ')


def test_each_ignored_call_is_named_once_and_only_in_a_run_that_measures(run, tmp_path):
    assert run(PROGRAM, "ignored", "").stderr == ""
    lines = run(PROGRAM, "ignored", "runtime-profile(output=out.json,kernel_info)").stderr
    profile = load(tmp_path / "out.json")
    assert calls(profile) == {"work": 1}
    assert len(lines.splitlines()) == 3 and "Caliper's kernel_info is unsupported" in lines
    for call in "CALI_TIMER_UNIT", "cali_datatracker":
        assert call in lines and call in problems(profile)["ignored-call"]["message"]


def test_cali_flush_saves_what_a_sudden_exit_would_lose(run, tmp_path):
    assert run(PROGRAM, "flush_and_die").stderr == "" and files(tmp_path) == []
    assert run(PROGRAM, "flush_and_die", env=PROFILE).stderr == ""
    assert calls(tmp_path / "out.json") == {"before": 1}
    assert "CALI_FLUSH_CLEAR_BUFFERS" in run(PROGRAM, "flush_and_die", "clear", env=PROFILE).stderr


def test_cali_flush_on_one_rank_waits_for_no_other(mpirun, tmp_path):
    env = {"CALI_CONFIG": PROFILE["CALI_CONFIG"] + ",comm=world"}
    mpirun(2, PROGRAM, "flush_on_one_rank", env=env)
    assert calls(tmp_path / "out.rank1.json") == {"work": 1}
    assert calls(tmp_path / "out.json") == {"work": 2}


def test_aggregatable_attributes_are_counts_and_variants_are_values(run, tmp_path):
    assert run(PROGRAM, "attributes", env=PROFILE).stderr == ""
    profile = load(tmp_path / "out.json")
    assert calls(profile) == {"solve": 4, "solve/inner": 4}
    totals = {name: counter["max"] for name, counter in counters(profile, "solve").items()}
    assert totals == {"bytes": 10, "flops": 2} and counters(profile, "solve", "inner") == {}
    assert profile["metadata"].items() >= {"mesh": "a.vtk", "offset": str(-(2**63))}.items()
    assert problems(profile) == {}


def test_an_amount_set_before_any_region_goes_to_the_next_that_ends(run, tmp_path):
    run(PROGRAM, "kernels")
    first, second = load(tmp_path / "first.json"), load(tmp_path / "second.json")
    for profile in first, second:
        regions = regions_by_path(profile).items()
        sizes = {path: r["counters"]["size"]["max"] for path, r in regions if r.get("counters")}
        assert sizes == {("suite", "copy"): 10, ("suite", "scale"): 7}
    assert problems(first) == {} and problems(second)["outside-regions"]["count"] == 2


def test_a_thread_may_end_what_another_began_with_process_scope(run, tmp_path):
    run(PROGRAM, "shared_attribute", env=PROFILE)
    profile = load(tmp_path / "out.json")
    assert calls(profile) == {"first": 1000, "second": 1000, "handed on": 1, "later": 1}
    assert [problem["count"] for problem in profile["problems"]] == [1]
    assert '"handed on" ended on another thread' in profile["problems"][0]["message"]


def test_a_variant_converts_exactly_or_refuses(run):
    assert run(PROGRAM, "variants", check=False).returncode == 0


def test_a_region_profile_gives_times_by_name_and_writes_nothing(run, tmp_path):
    result = run(PROGRAM, "region_profile")
    given = {title: rest for title, *rest in map(json.loads, result.stdout.splitlines())}
    in_regions, elapsed, own = given["exclusive"]
    assert own.keys() == {"phase", "solve", "halo"} and own["solve"] > 0.019 and own["halo"] > 0.029
    assert sum(own.values()) == pytest.approx(in_regions, abs=1e-6) and elapsed > in_regions + 0.009
    inclusive = {"phase": in_regions, "solve": own["solve"] + own["halo"], "halo": own["halo"]}
    assert given["inclusive"][2] == pytest.approx(inclusive, rel=1e-3)
    assert given["phases"][2] == pytest.approx({"phase": in_regions}, rel=1e-3)
    assert given["unknown"][2] == {} and given["cleared"][2].keys() == {"after"}
    (line,) = result.stderr.splitlines()
    assert 'region type "stage"' in line and files(tmp_path) == []


def test_a_collective_channel_writes_one_report_into_the_first_ranks_stream(mpirun, tmp_path):
    assert mpirun(3, PROGRAM, "stream", "runtime-profile", "").stderr == ""
    assert files(tmp_path) == ["stream0", "stream1", "stream2"]
    assert calls(tmp_path / "stream0") == {"work": 6}
    assert (tmp_path / "stream1").read_text() == ""


@pytest.mark.one_mpi
def test_with_a_null_communicator_each_rank_fills_its_own_stream(mpirun, tmp_path):
    assert mpirun(2, PROGRAM, "stream", "runtime-profile", "null").stderr == ""
    assert [calls(tmp_path / f"stream{rank}") for rank in (0, 1)] == [{"work": 1}, {"work": 2}]


@pytest.mark.one_mpi
def test_a_report_that_the_stream_refuses_goes_to_stderr(mpirun):
    stderr = mpirun(2, PROGRAM, "stream", "runtime-report", "closed").stderr
    assert "cannot write to its stream" in stderr and f"{PROGRAM}: 2 ranks" in stderr


@pytest.mark.one_mpi
def test_a_flush_that_the_first_rank_skips_ends_and_loses_nothing(mpirun):
    stderr = mpirun(2, PROGRAM, "stream", "runtime-report,flush.timeout=2s", "skip").stderr
    assert "rank 0 brought no data" in stderr and "\nwork " in stderr


@pytest.mark.one_mpi
def test_a_mistake_gives_no_collective_channel_but_a_message(mpirun):
    result = mpirun(1, PROGRAM, "stream", "runtime-reprot", "")
    assert 'Did you mean "runtime-report"' in result.stdout and result.stderr == ""


@pytest.mark.one_mpi
def test_adiaks_values_are_metadata(mpirun, tmp_path):
    mpirun(2, PROGRAM, "adiak", env={"CALI_CONFIG": PROFILE["CALI_CONFIG"] + ",comm=world"})
    mpirun(2, PROGRAM, "adiak", "runtime-profile(output=own.json,aggregate_across_ranks=false)")
    expected = {"steps": "-3", "seed": str(2**64 - 1), "dt": "0.25", "walltime": "2.5"}
    expected |= {"mesh": '/meshes/a "b".vtk', "sizes": "[8, -16]"}
    expected |= {"program.threads": "12", "threads": "1"}
    for name in "out.json", "own.rank1.json":
        metadata = load(tmp_path / name)["metadata"]
        assert metadata.items() >= expected.items() and "fini" not in metadata
        assert "secret" not in metadata["cmdline"]
        *shown, rest = metadata["many"].split(", ")
        assert rest == f"and {10000 - len(shown)} more]"


@pytest.mark.parametrize(
    "arguments",
    [
        ["runtime-profile(io.bytes)"],
        ["runtime-profile,io.bytes.read=false,io.write.bandwidth"],
        ["runtime-profile", "io.bytes.written", "true"],
    ],
)
def test_calipers_options_for_io_count_each_regions_bytes(run, tmp_path, arguments):
    result = run(PROGRAM, "busy", *arguments)
    assert (result.stdout, result.stderr) == ("", "")
    profile = load(tmp_path / f"{PROGRAM}.profile.json")
    assert counters(profile, "write")["io.bytes.written"]["max"] == 64 << 20


def test_mem_highwatermark_also_shows_the_region_in_which_the_peak_rose(run, tmp_path):
    run(PROGRAM, "busy", "runtime-profile(output=out.json,mem.highwatermark)")
    profile = load(tmp_path / "out.json")
    growth = counters(profile, "write")["mem.growth"]["max"]
    assert 32 << 20 < growth < profile["measures"]["mem.highwatermark"]["max"]


@pytest.mark.parametrize(
    "config",
    [
        "sample-report(sample.frequency=100,source.location),output=stdout",
        "sample-report(output=stdout),runtime-profile,sample.frequency=100",
    ],
)
def test_sample_report_prints_the_table_and_saves_the_samples(run, tmp_path, config):
    result = run(PROGRAM, "busy", config + ",sample.signal=always")
    assert result.stderr == "" and "`ranklap report --functions`" in result.stdout
    (saved,) = tmp_path.iterdir()
    rows = sum(regions_by_path(load(saved))[("compute",)]["samples"].values(), [])
    assert 2 <= sum(count for _, count, _ in rows) <= 15  # 0.1 s of CPU time has 10.


@pytest.mark.parametrize("value", ["=0", "=often", "=1e9", ""])
def test_a_bad_sample_frequency_is_named_as_it_was_typed(run, value):
    stdout = run(PROGRAM, "busy", f"runtime-report,sample.frequency{value}").stdout
    assert "for sample.frequency: expected from 1 to" in stdout


@pytest.mark.parametrize(
    "config",
    ["loop-report(io.bytes)", "loop-report(mpi.message.size)", "event-trace(time.inclusive)"],
)
def test_a_measure_that_only_calipers_channel_has_is_no_mistake(run, config):
    result = run(PROGRAM, "busy", config)
    assert result.stdout == "" and f"{config} is unsupported" in result.stderr
