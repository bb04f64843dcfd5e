"""`ranklap report --functions` on profiles with chosen samples, in a binary that is missing."""

import pytest

from features.samples.functions import OUTSIDE, function_rows, samples
from profiles import SAMPLE, load_valid, of_rank, save

MS = 10**6
MODEL = "(in model)"


def with_samples(rank, file="/gone/model", **fields):
    """Has 1, 10 and 100 samples in three nested regions, and 1000 outside them."""

    def in_model(count):
        return {"a1": [["10", count, count * MS]]}

    code = {
        "cpu_ns": 1111 * MS,
        "files": {"a1": {"path": file, "build_id": "00ff"}},
        "outside_samples": in_model(1000),
    }
    times = {"main": 3, "main/step": 2, "main/step/halo": 1}
    profile = of_rank(rank, times, code=code, **fields)
    for region, count in zip(profile["regions"], (1, 10, 100)):
        region["samples"] = in_model(count)
    return profile


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], {OUTSIDE: 2000, "main > step > halo": 200, "main > step": 20, "main": 2}),
        (["--depth", 1], {OUTSIDE: 2000, "main": 222}),
        (["--exclude", "main,halo"], {OUTSIDE: 2002, "step": 220}),
        (["--flat"], {"(whole run)": 2222}),
    ],
)
def test_every_view_keeps_all_samples_of_all_ranks(run, tmp_path, options, expected):
    for rank in (0, 1):
        save(tmp_path / f"job/{rank}.json", with_samples(rank))
    counts = samples(run, *options, path="job")
    assert list(counts.items()) == [((path, MODEL), count) for path, count in expected.items()]


def test_restart_segments_add_up_and_survive_a_merge(run, tmp_path):
    for number in (1, 2):
        segment = with_samples(0, run_id=f"run{number}", taken_unix_ns=number)
        save(tmp_path / f"{number}.json", segment)
    run("ranklap", "merge", "--sum", "1.json", "2.json", "-o", "profile.json")
    assert load_valid(tmp_path / "profile.json")["code"]["cpu_ns"] == 2222 * MS
    assert sorted(samples(run).values()) == [2, 20, 200, 2000]


def test_with_several_components_the_path_begins_with_the_name(run, tmp_path):
    save(tmp_path / "job/0.json", with_samples(0, name="ocean"))
    save(tmp_path / "job/1.json", with_samples(1, name="ice"))
    counts = samples(run, path="job")
    assert counts["ocean > main", MODEL] == counts["ice > main", MODEL] == 1


def test_a_files_name_stays_text_and_the_table_fits_the_page(run, tmp_path):
    save(tmp_path / "profile.json", with_samples(0, file='/gone/=a,"b"\x1b[31m' + "x" * 70))
    assert function_rows(run)[0]["source"].startswith('\'=a,"b"\\x1b[31m')
    table = run("ranklap", "report", "profile.json", "--functions").stdout
    assert "\x1b" not in table
    assert max(map(len, table.splitlines())) <= 100


@pytest.mark.parametrize(
    "damage",
    [[], {"zz": []}, {"a1": [["10", 1]]}, {"a1": [[16, 1, 1]]}, {"a1": [["10", -1, 1]]}],
)
def test_damaged_samples_are_named(run, tmp_path, damage):
    profile = with_samples(0)
    profile["regions"][1]["samples"] = damage
    save(tmp_path / "profile.json", profile)
    result = run("ranklap", "report", "profile.json", "--functions", check=False)
    assert result.returncode == 2 and "regions[1].samples" in result.stderr


def test_a_profile_without_samples_names_the_option(run):
    result = run("ranklap", "report", SAMPLE, "--functions", check=False)
    assert result.returncode == 2 and "profile.samples" in result.stderr


def with_callers(callers, stacks):
    profile = with_samples(0)
    profile["code"].update(callers=callers, outside_stacks=stacks)
    return profile


@pytest.mark.parametrize(
    "callers",
    [[], [["5", "5", ["a1", "20"]]], [["5", "6", ["a1", "20"]], ["6", "5", ["ff", "0"]]]],
    ids=["unknown", "own-caller", "ring"],
)
def test_callers_that_lead_nowhere_are_cut_and_lose_no_time(run, tmp_path, callers):
    save(tmp_path / "profile.json", with_callers(callers, [["5", ["a1", "10"], 600, 600 * MS]]))
    lines = run("ranklap", "report", "profile.json", "-f", "folded").stdout.splitlines()
    assert all("(cut)" in line for line in lines)
    assert sum(int(line.split()[-1]) for line in lines) == 1111


@pytest.mark.parametrize("view", ["--call-tree", "--libraries", "--format folded"])
def test_each_view_of_samples_names_the_option_that_records_them(run, view):
    result = run("ranklap", "report", SAMPLE, *view.split(), check=False)
    assert result.returncode == 2 and f"{view} needs samples" in result.stderr
