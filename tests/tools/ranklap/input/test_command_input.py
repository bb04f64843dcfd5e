"""What every verb makes of damaged, foreign, re-saved and oversized files."""

import copy
import json
import os
import random
import re

import pytest

from profiles import SAMPLE, csv_rows, load_valid, loop, measure, of_rank, save, save_job
from profiles import spread, unwrapped

TEXT = SAMPLE.read_text()
PROFILE = json.loads(TEXT)


def changed(*place, to):
    profile = inner = copy.deepcopy(PROFILE)
    for step in place[:-1]:
        inner = inner[step]
    inner[place[-1]] = to
    return json.dumps(profile)


NEWER = {"format": "ranklap-profile", "version": 2, "name": {"now": "an object"}, "ranks": "0-3"}
BAD_FILES = {
    "empty": ("", "is empty"),
    "blank": (" \r\n", "is empty"),
    "cut in a name": (TEXT[: TEXT.index("solve/") + 3], "is cut short"),
    "cut at the last brace": (TEXT.rstrip()[:-1], "is cut short"),
    "zero-filled by a crash": (TEXT[: TEXT.index("solve/")] + "\0" * 4096, "is cut short"),
    "a table": ("Path  Min time/rank\n", "is not JSON"),
    "two profiles": (TEXT + TEXT, "holds more than one JSON document"),
    "a stray comma": (TEXT.replace("[2],", "[2,],"), "line 4"),
    "foreign": ('{"name": 5, "version": "1.0.0"}', "is not a ranklap profile"),
    "a list": ("[1, 2]", "is not a ranklap profile"),
    "newer": (json.dumps(NEWER), "has format version 2"),
    "newer, keys sorted": (json.dumps(NEWER, sort_keys=True), "has format version 2"),
    "its own parent": (changed("regions", 1, "parent", to=1), "regions[1].parent must be an earl"),
    "no ranks entered": (changed("regions", 2, "rank_count", to=0), "regions[2].rank_count must"),
    "too many entered": (changed("regions", 2, "rank_count", to=4), "regions[2] has ranks that"),
    "an unlisted slowest rank": (
        changed("regions", 1, "inclusive_ns", "max_rank", to=7),
        'regions[1] has ranks that "ranks" lacks: inclusive_ns.max_rank names rank 7',
    ),
    "present and missing": (changed("missing_ranks", to=[1]), 'rank 1 is in both "ranks" and'),
    "an unlisted rank on a host": (changed("hosts", to={"n": [7]}), "hosts.n names rank 7"),
    "negative": (changed("regions", 0, "self_ns", "min", to=-1), "regions[0].self_ns.min must"),
    "twins": (changed("regions", 4, "name", to="step"), "same name and parent"),
    "no calls": (changed("regions", 0, "calls", to=None), 'regions[0] has no "calls"'),
    "a rank twice": (changed("ranks", to=[0, 1, 1]), "ranks has the same entry twice"),
    "no ranks": (changed("ranks", to=[]), 'lists no "ranks"'),
    "a huge job": (changed("world_size", to=2**40), "from 1 to 16777216"),
    "deep JSON": ('{"a": ' + "[" * 1_000_000, "nested more than 64 levels"),
}


@pytest.mark.parametrize("text, cause", BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(run, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    result = run("ranklap", "report", "bad.json", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("ranklap: bad.json ") and cause in result.stderr


def test_every_field_that_names_a_rank_must_name_a_listed_one(run, tmp_path):
    metrics = {"cells": measure(5, 3)}
    good = of_rank(3, {"main": 1}, {"main": metrics}, measures=metrics, wall_ns=spread(9, 3))
    good.update(loops=[loop(3, 1, 1, blocks=[1])], stacks=[{"rank": 3, "frames": []}])
    good["regions"][0]["first_rank"] = 3
    text = json.dumps(good)
    fields = list(re.finditer(r'rank": 3|rank_count": 1', text))
    for i, field in enumerate(fields):
        (tmp_path / "bad.json").write_text(text[: field.end() - 1] + "2" + text[field.end() :])
        result = run("ranklap", "report", "bad.json", check=False)
        assert result.returncode == 2 and '"ranks" lacks' in result.stderr, i
    assert len(fields) > 20 and run("ranklap", "report", save(tmp_path / "good.json", good)).stdout


def test_in_a_folder_the_rest_are_used_and_every_output_says_what_was_left_out(run, tmp_path):
    job = save_job(tmp_path / "job", [{"main": 1}] * 4)
    cut = job / "ocean.rank2.json"
    cut.write_text(cut.read_text()[:-20])
    (job / "settings.json").write_text("{}")
    for verb, *more in [["report"], ["report", "-f", "html"], ["where"], ["diff", "job"]]:
        result = run("ranklap", verb, "job", *more)
        for stream in (unwrapped(result.stdout), result.stderr):
            assert "job/ocean.rank2.json is cut short" in stream
            assert "job/settings.json is not a ranklap profile" in stream
    assert "no profile of rank 2" in run("ranklap", "report", "job").stdout

    run("ranklap", "merge", "job", "-o", "merged.json")
    merged = load_valid(tmp_path / "merged.json")
    assert merged["ranks"] == [0, 1, 3]
    assert [(p["kind"], p["count"]) for p in merged["problems"]] == [("left-out", 2)]


def test_a_shell_pattern_gives_what_its_folder_would_but_a_mistyped_name_is_an_error(run, tmp_path):
    job = save_job(tmp_path / "job", [{"main": 1}] * 4)
    (job / "ocean.rank2.json").write_text("{")
    (job / "ocean.trace.rank0.json").write_text('{"traceEvents": []}')
    files = sorted(job.iterdir())
    for verb in ("report", "where"):
        out = run("ranklap", verb, *files).stdout
        assert "ocean.rank2.json is cut short" in unwrapped(out)
        assert out == run("ranklap", verb, job).stdout
    for paths, cause in [(files[1:3], "is cut short"), ([*files, "absent.json"], "No such file")]:
        result = run("ranklap", "report", *paths, check=False)
        assert result.returncode == 2 and cause in result.stderr


def test_a_folder_with_nothing_usable_is_an_error_that_points_to_a_job_within(run, tmp_path):
    save_job(tmp_path / "ranklap-77", [{"main": 1}])
    (tmp_path / "empty.json").touch()
    result = run("ranklap", "report", ".", check=False)
    assert result.returncode == 2
    assert "empty.json is empty" in result.stderr and "did you mean ./ranklap-77?" in result.stderr


def test_backups_hidden_files_and_pipes_in_a_folder_are_passed_over(run, tmp_path):
    job = save_job(tmp_path / "job", [{"main": 1}])
    backup = save(job / "ocean.rank0.json.~1~", of_rank(0, {"older": 1}, run_id="before"))
    (job / ".half.json").write_text("{")
    os.mkfifo(job / "pipe.json")
    out = run("ranklap", "report", job).stdout
    assert "older" not in out and "Left out" not in out and "Skipped 1 backup" in out
    assert "older" in run("ranklap", "report", backup).stdout


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return [reversed_keys(each) for each in value] if isinstance(value, list) else value


RESAVED = {
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXT,
    "sorted, indented, escaped": json.dumps(PROFILE, sort_keys=True, indent="\t"),
    "reversed keys": json.dumps(reversed_keys(PROFILE)),
    "all numbers as reals": json.dumps(json.loads(TEXT, parse_int=float)),
    "sums as integers": TEXT.replace(".0,", ","),
    "fields of a later release": TEXT.replace('"name"', '"more": {"regions": [{}]}, "name"'),
}


@pytest.mark.parametrize("text", RESAVED.values(), ids=RESAVED)
def test_a_resaved_profile_reads_the_same(run, tmp_path, text):
    (tmp_path / "resaved.json").write_bytes(text.encode())
    expected = run("ranklap", "merge", SAMPLE, "-o", "-").stdout
    assert run("ranklap", "merge", "resaved.json", "-o", "-").stdout == expected


def test_a_profile_with_only_the_required_fields_gives_a_whole_report(run, tmp_path):
    bare = of_rank(2, {"main": 9, "main/solve": 3})
    del bare["hosts"], bare["taken_unix_ns"], bare["stacks"]
    load_valid(save(tmp_path / "bare.json", bare))
    lines = run("ranklap", "report", "bare.json").stdout.splitlines()
    assert lines[0].endswith("9.00 s")
    assert lines[3].split() == ["solve", "3.000", "3.000", "3.000", "33.3", "1", "1", "2"]


def test_a_profile_can_come_through_a_pipe(run, program):
    piped = run("bash", "-c", '"$0" report <(cat "$1")', program("ranklap"), SAMPLE)
    assert piped.stdout == run("ranklap", "report", SAMPLE).stdout


def test_a_file_past_the_size_limit_is_refused_without_being_read(run, tmp_path):
    with open(tmp_path / "huge.json", "w") as file:
        file.write(TEXT)
        file.truncate(2**31 + 1)
    result = run("ranklap", "report", "huge.json", check=False)
    assert result.returncode == 2 and "is too large: a profile may have up to 2.0" in result.stderr


def test_regions_past_the_nesting_limit_are_refused(run, tmp_path):
    profile = of_rank(0, {"f": 1})
    (root,) = profile["regions"]
    profile["regions"] += [{**root, "parent": i} for i in range(4096)]
    result = run("ranklap", "report", save(tmp_path / "deep.json", profile), check=False)
    assert result.returncode == 2 and "nested more than 4096 deep" in result.stderr
    profile["regions"].pop()
    flat = run("ranklap", "report", save(tmp_path / "p.json", profile), "--flat", "-f", "csv")
    assert csv_rows(flat.stdout)["f"]["calls"] == "4096"


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places_in(value[key])


@pytest.mark.parametrize("seed", range(5))
def test_no_change_to_a_profile_makes_a_verb_crash(run, tmp_path, seed):
    rng = random.Random(seed)
    odd_values = [None, True, -1, 0, 1, 2, 0.5, 2**62 - 1, 2**64, 1e300, "", "x", [], [[]], {}]
    for i in range(100):
        profile = copy.deepcopy({**PROFILE, "name": f"component{i}"})
        holder, key = rng.choice(list(places_in(profile)))
        holder[key] = rng.choice(odd_values)
        save(tmp_path / "many" / f"{i}.json", profile)
    for verb, *more in [
        ["report", "--exclude", "step", "--stats", "--loops"],
        ["report", "--flat", "-f", "csv"],
        ["report", "-f", "html", "--sum"],
    ]:
        result = run("ranklap", verb, "many", *more)
        # Every file is either in the result or counted as left out.
        shown = set(re.findall(r"component\d+", result.stdout))
        more = re.search(r"Left out: (\d+) more", result.stderr)
        left_out = result.stderr.count("Left out: many/") + (int(more[1]) if more else 0)
        assert len(shown) >= 10 and left_out >= 10 and "is damaged" in result.stderr
        assert 95 <= len(shown) + left_out <= 100  # A few have lost their name or their regions.
    out = run("ranklap", "diff", "many", "many").stdout
    assert set(re.findall(r"B is (\w+)", out)) == {"unchanged"}
