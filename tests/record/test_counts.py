"""A program's counts: their totals and rates in each format, and what bad ones do."""

import csv
import io
import json
import re

import pytest

from harness import regions_by_path

PROFILE = "runtime-profile(output=p.json)"


def load(tmp_path):
    return json.loads((tmp_path / "p.json").read_text())


def totals(region):
    return {name: counter["max"] for name, counter in region.get("counters", {}).items()}


def test_counts_and_rates_reach_every_format(mpirun, run, tmp_path):
    table = mpirun(2, "measured", "counts", config=PROFILE + ",runtime-report").stderr
    regions = regions_by_path(tmp_path / "p.json")
    cells = regions["step", "sweep"]["counters"]["cells"]
    assert (cells["min"], cells["max"], cells["sum"], cells["max_rank"]) == (10240, 20240, 30480, 1)
    assert totals(regions["step",]) == {"=days\x1b\\xff": 3}
    assert load(tmp_path)["problems"] == []

    rate = 30480e9 / regions["step", "sweep"]["inclusive_ns"]["max"]
    saved = run("ranklap", "report", "p.json").stdout
    flat = run("ranklap", "report", "--flat", "p.json").stdout
    for text, path in (table, "step > sweep"), (saved, "step > sweep"), (flat, "sweep"):
        row = re.search(
            rf"^Path +cells +cells/s .*\n{path} +30480 +(\d+) +10240 +20240$", text, re.M
        )
        assert int(row[1]) == pytest.approx(rate, abs=1)
        assert "\x1b" not in text and max(map(len, text.splitlines())) <= 100

    rows = csv.DictReader(io.StringIO(run("ranklap", "report", "-f", "csv", "p.json").stdout))
    step, sweep = rows
    assert (step["cells"], step["cells_per_s"], sweep["cells"]) == ("", "", "30480")
    assert float(sweep["cells_per_s"]) == pytest.approx(rate)
    page = run("ranklap", "report", "-f", "html", "p.json").stdout
    assert '"cells/s"' in page and f'"{rate:.0f}"' in page

    run("ranklap", "merge", "p.json", "-o", "again.json")
    assert regions_by_path(tmp_path / "again.json")["step", "sweep"]["counters"]["cells"] == cells


@pytest.mark.asan
def test_a_manager_has_the_counts_between_its_starts_and_stops(run):
    assert run("measured", "random-counts").stdout == "20\n"


@pytest.mark.parametrize(
    "name, amount, kind, words",
    [
        ("cells", "-1", "bad-count", '"cells" is negative'),
        ("cells", "nan", "bad-count", "not a number"),
        ("cells", "inf", "bad-count", "infinite"),
        ("cpu.time", "1", "bad-count-name", "one of ranklap's own metrics"),
        ("mpi.bytes.sent", "1", "bad-count-name", "one of ranklap's own metrics"),
        ("", "1", "bad-count-name", "an empty name"),
    ],
)
def test_a_bad_count_gives_one_message_and_loses_no_other(run, tmp_path, name, amount, kind, words):
    (message,) = run("measured", "bad-count", name, amount, config=PROFILE).stderr.splitlines()
    assert words in message
    assert [(p["kind"], p["count"]) for p in load(tmp_path)["problems"]] == [(kind, 3)]
    assert totals(load(tmp_path)["regions"][0]) == {"cells": 15}


@pytest.mark.parametrize(
    "amount, total, words",
    [
        ("0.1", 0, ["rounds to 0"]),
        ("2e18", 2**62 - 1, ["passes 2^62"]),
        ("1e308", 2**62 - 1, ["passes 2^62"]),
        ("0.2", 1, []),
        ("-0", 0, []),
    ],
)
def test_a_total_that_cannot_be_written_is_a_problem(run, tmp_path, amount, total, words):
    run("measured", "bad-count", "flops", amount, config=PROFILE)
    assert totals(load(tmp_path)["regions"][0]) == {"cells": 15, "flops": total}
    table = run("ranklap", "report", "p.json").stdout
    assert re.findall(r'count "flops" in "work" (rounds to 0|passes 2\^62)', table) == words


def test_a_count_outside_all_regions_is_a_problem(run, tmp_path):
    assert "no region was open" in run("measured", "count-outside", config=PROFILE).stderr
    assert [p["kind"] for p in load(tmp_path)["problems"]] == ["outside-regions"]
    assert totals(load(tmp_path)["regions"][0]) == {"cells": 15}


def test_a_defined_metric_reports_an_amount_that_is_negative_or_outside_all_regions(run, tmp_path):
    outside, negative = run("measured", "bad-metric-amounts", config=PROFILE).stderr.splitlines()
    assert '"tiles" was counted while no region' in outside and '"tiles" is negative' in negative
    assert [p["kind"] for p in load(tmp_path)["problems"]] == ["bad-count", "outside-regions"]
    assert totals(load(tmp_path)["regions"][0]) == {"tiles": 4}


def test_nothing_is_counted_or_said_while_nothing_records(run):
    assert run("measured", "bad-count", "cells", "-1").stderr == ""


def test_a_million_names_stop_taking_memory_at_max_counts(run, tmp_path):
    result = run("measured", "many-names", config=PROFILE + ",max_counts=8", timeout=240)
    assert int(result.stdout) < 512 and len(result.stderr.splitlines()) == 1
    (problem,) = load(tmp_path)["problems"]
    assert (problem["kind"], problem["count"]) == ("max-counts", 999_992)
    first_names = {f"name {i}": 1 + (i == 0) for i in range(8)}
    assert totals(load(tmp_path)["regions"][0]) == {**first_names, "cells": 7}


def test_counts_keep_to_max_memory(run, tmp_path):
    run("measured", "counts-on-many-paths", config=PROFILE + ",max_memory=2MiB")
    problems = {p["kind"]: p["message"] for p in load(tmp_path)["problems"]}
    assert "the counts of some regions" in problems["max-memory"]
    assert "shortened-report" in problems
    assert 10_000 < (tmp_path / "p.json").stat().st_size < 2 << 20
