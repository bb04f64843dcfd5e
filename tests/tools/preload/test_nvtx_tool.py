"""profile.nvtx: a program's own NVTX ranges as regions."""

import pytest

import harness
from wrapped import PROFILE, Profile, ranklap_run

CONFIG = f"{PROFILE},profile.nvtx"

PYTHON_PROGRAM = """
import nvtx

@nvtx.annotate()
def solve():
    for _ in range(4):
        with nvtx.annotate("sweep", domain="grid", color="red"):
            pass

load = nvtx.start_range("load")
for _ in range(3):
    nvtx.push_range("step")
    solve()
    nvtx.pop_range()
nvtx.end_range(load)
print("done")
"""


@pytest.fixture
def profile_of(run, program, nvtx_ranges, tmp_path):
    def run_case(case, options=""):
        result = run(*ranklap_run(program, f"{CONFIG},{options}", nvtx_ranges, case))
        assert result.stdout == ""
        return Profile(tmp_path / "profile.json")

    return run_case


def test_plain_wide_and_registered_ranges_of_any_domain_nest(profile_of):
    profile = profile_of("pushes")
    assert profile.calls == {
        "step": 3,
        "step/wide": 3,
        "step/registered": 3,
        "step/solver:sweep": 3000,
        "step/größe:時間 😀": 3,
    }
    assert profile.problems == {}


def test_started_ranges_may_overlap_and_end_on_another_thread(profile_of):
    profile = profile_of("starts")
    assert profile.calls == {"transfer": 2, "io:write": 1, "never ended": 1}
    assert [path for path, region in profile.regions.items() if region["open"]] == ["never ended"]
    # The two overlap, so their sum would be more than the wall time.
    time = profile.regions["transfer"]["inclusive_ns"]["max"]
    assert 100e6 <= time <= profile.json["wall_ns"]["max"]


def test_filters_apply_to_started_ranges(profile_of):
    assert profile_of("starts", "include_regions=startswith(io:)").calls == {"io:write": 1}


def test_mistakes_are_reported_and_the_counts_stay_right(profile_of):
    profile = profile_of("mistakes")
    assert profile.calls == {"outer": 1, "outer/other:inner": 1, "(null)": 1}
    assert sorted(profile.problems) == ["mismatched-end", "nvtx-overlap"]


def test_ranges_with_only_a_payload_are_counted(profile_of):
    profile = profile_of("payloads")
    assert profile.calls == {"step": 1, "step/(payload)": 2, "step/": 1, "io:(payload)": 1}
    assert profile.problems == {}
    assert not any(region["open"] for region in profile.regions.values())


def test_started_ranges_whose_names_differ_only_past_max_name_are_kept_apart(profile_of):
    profile = profile_of("long-names", "max_name=8")
    assert sorted(profile.calls.values()) == [1, 2]
    assert all(name.startswith("transfer#") for name in profile.calls)
    assert list(profile.problems) == ["max-name"]


def test_names_of_started_ranges_are_bounded(profile_of):
    profile = profile_of("many-names", "max_paths=10")
    assert len(profile.calls) == 10
    assert [(p["kind"], p["count"]) for p in profile.json["problems"]] == [("nvtx-dropped", 90)]


def test_the_programs_strings_and_started_ranges_keep_to_max_memory(profile_of):
    profile = profile_of("many-long-names", "max_memory=4MiB")
    assert 0 < len(profile.calls) < 200 and "nvtx-dropped" in profile.problems
    assert "NVTX strings" in profile.problems["max-memory"]


def test_a_python_program_gives_exact_counts(run, program, tmp_path):
    python = harness.require(harness.conda_prefix() / "bin" / "python")
    result = run(*ranklap_run(program, CONFIG, python, "-c", PYTHON_PROGRAM))
    assert (result.stdout, result.stderr) == ("done\n", "")
    calls = Profile(tmp_path / "profile.json").calls
    assert calls == {"load": 1, "step": 3, "step/solve": 3, "step/solve/grid:sweep": 12}


def test_nsight_systems_is_left_in_place_and_named(nsys, program, nvtx_ranges):
    capture = nsys(*ranklap_run(program, CONFIG, nvtx_ranges))
    sweeps = [event for event in capture.events if event["name"] == "sweep"]
    assert sum(event["end"] is not None for event in sweeps) == 3000
    output = capture.result.stdout + capture.result.stderr
    assert "NVTX takes one tool at a time" in output
