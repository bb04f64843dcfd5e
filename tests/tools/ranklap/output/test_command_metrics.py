"""Metrics that the command has never heard of, in every format and through every way to add up."""

import csv
import io
import json
import random

import pytest

from harness import regions_by_path
from profiles import SAMPLE, csv_rows, load_valid, measure, of_rank, save, save_measured, unwrapped


@pytest.fixture
def job(tmp_path):
    return save_measured(tmp_path / "job")


@pytest.fixture(params=["rank files", "per_rank"])
def exact_job(request, run, job):
    """The two kinds of input that hold each rank's own values."""
    if request.param == "rank files":
        return job
    run("ranklap", "merge", job, "--per-rank", "-o", "rows.json")
    return "rows.json"


def report_csv(run, *arguments):
    result = run("ranklap", "report", "-f", "csv", *arguments)
    assert result.stderr == ""
    return csv_rows(result.stdout)


def cells(row, metric, suffixes=("", "_min", "_avg", "_max")):
    return [float(cell) if (cell := row[metric + suffix]) else None for suffix in suffixes]


def hatchet_columns(run, *arguments):
    """Each column of Hatchet's format, as {(region's name, rank): value}."""
    split = json.loads(run("ranklap", "report", "-f", "hatchet", *arguments).stdout)
    assert {len(row) for row in split["data"]} == {len(split["columns"])}
    assert [column["is_value"] for column in split["column_metadata"]] == [
        name != "path" for name in split["columns"]
    ]
    return {
        name: {(split["nodes"][row[0]]["label"], row[1]): row[i] for row in split["data"]}
        for i, name in enumerate(split["columns"])
    }


def by_rank(column, region):
    return [value for (name, _), value in column.items() if name == region]


def test_csv_has_each_metric_after_the_columns_of_time(run, job):
    rows = report_csv(run, job)
    solve = rows["main > solve"]
    assert list(solve)[20:22] == ["overhead_s", "parallel_efficiency"]
    assert list(solve)[24:28] == ["cells", "cells_min", "cells_avg", "cells_max"]
    assert list(solve)[24::4] == ["cells", "queue", "energy", "heap"]
    assert cells(solve, "cells") == [600, 100, 200, 300]
    assert cells(solve, "queue") == [9, 3, 6, 9]
    assert cells(rows["main"], "cells") == [None] * 4
    for row in rows.values():
        assert cells(row, "energy") == [60, 10, 20, 30]
        assert cells(row, "heap") == [3072, 1024, 2048, 3072]


def test_one_heading_serves_components_with_different_metrics(run, job):
    save(job / "ice.json", of_rank(3, {"melt": 1}, {"melt": {"floes": measure(7, 3)}}, name="ice"))
    out = run("ranklap", "report", "-f", "csv", job).stdout
    assert {len(row) for row in csv.reader(io.StringIO(out))} == {24 + 5 * 4}
    rows = csv_rows(out)
    assert [rows["melt"][name] for name in ("floes", "cells", "heap")] == ["7", "", ""]
    assert [rows["main > solve"][name] for name in ("floes", "cells")] == ["", "600"]


def test_a_metrics_name_stays_text_and_never_takes_over_another_column(run, tmp_path):
    names = ["=cmd()", 'a,"b"\x1b', "calls", "node", "x", "x_max"]
    counters = {"main": {name: measure(10 + i, 0) for i, name in enumerate(names)}}
    save(tmp_path / "p.json", of_rank(0, {"main": 1}, counters, measures={"x": measure(99, 0)}))
    (row,) = report_csv(run, "p.json").values()
    assert row["calls"] == "1" and len(row) == 24 + 7 * 4
    shown = ["'=cmd()", 'a,"b"\\x1b', "metric.calls", "node", "x", "metric.x_max"]
    assert [int(row[name]) for name in [*shown, "metric.metric.x"]] == [*range(10, 16), 99]

    columns = hatchet_columns(run, "p.json")
    found = [columns[name]["main", 0] for name in ("calls", "metric.calls", "metric.node")]
    assert found == [1, 12, 13] and columns["metric.x"]["main", 0] == 99
    table = run("ranklap", "diff", "p.json", "p.json").stdout
    assert "\x1b" not in table and 'a,"b"\\x1b' in table


def test_hatchet_gets_each_ranks_own_value_of_each_metric(run, exact_job):
    columns = hatchet_columns(run, exact_job)
    assert list(columns)[4:] == ["calls", "cells", "queue", "energy", "heap"]
    assert by_rank(columns["cells"], "solve") == [100, 200, 300]
    assert by_rank(columns["cells"], "halo") == [50, 0, 5]
    assert by_rank(columns["cells"], "main") == [0, 0, 0]
    assert by_rank(columns["queue"], "solve") == [3, 6, 9]
    assert by_rank(columns["heap"], "main") == [1024, 2048, 3072]
    split = json.loads(run("ranklap", "report", "-f", "hatchet", exact_job).stdout)
    heap = {"column": "heap", "unit": "bytes", "rule": "max", "per_region": False}
    assert split["ranklap.metrics"][3] == heap


def test_hatchet_gets_null_for_a_ranks_value_that_a_merge_has_lost(run, tmp_path):
    assert by_rank(hatchet_columns(run, SAMPLE)["Bytes sent"], "MPI_Allreduce") == [160] * 3
    profile = json.loads(SAMPLE.read_text())
    profile["regions"][3]["counters"]["Bytes sent"].update(max=200, max_rank=3, sum=530)
    columns = hatchet_columns(run, save(tmp_path / "p.json", profile))
    assert by_rank(columns["Bytes sent"], "MPI_Allreduce") == [160, None, 200]


@pytest.mark.parametrize(
    "view, path",
    [
        (["--exclude", "halo"], "main > solve"),
        (["--depth", "2"], "main > solve"),
        (["--depth", "1"], "main"),
        (["--include", "main"], "main"),
    ],
)
def test_a_hidden_regions_metrics_go_to_its_shown_ancestor_by_their_rules(
    run, exact_job, view, path
):
    row = report_csv(run, exact_job, *view)[path]
    assert cells(row, "cells") == [655, 150, 218.333, 305]
    assert cells(row, "queue") == [9, 6, 7.667, 9]
    columns = hatchet_columns(run, exact_job, *view)
    assert by_rank(columns["cells"], row["name"]) == [150, 200, 305]
    assert by_rank(columns["queue"], row["name"]) == [8, 6, 9]


def random_profile(rng, rank):
    paths = ["main", "main/a", "main/a/b", "main/a/b/a", "main/b", "main/b/c"]
    counters = {
        path: {
            rule: measure(rng.randint(1, 99), rank, rule)
            for rule in ("sum", "max")
            if rng.random() < 0.8
        }
        for path in paths
    }
    return of_rank(rank, {path: 10 / 3 ** path.count("/") for path in paths}, counters)


@pytest.mark.parametrize("seed", range(4))
def test_the_flat_view_is_exact_for_rank_files_and_else_has_exact_totals(run, tmp_path, seed):
    rng = random.Random(seed)
    profiles = [random_profile(rng, rank) for rank in range(4)]
    for rank, profile in enumerate(profiles):
        save(tmp_path / f"job/{rank}.json", profile)
    exact = report_csv(run, "job", "--flat")
    run("ranklap", "merge", "job", "-o", "plain.json")
    result = run("ranklap", "report", "-f", "csv", "--flat", "plain.json")
    assert "only bounds" in result.stderr
    for name in "ab":
        for rule, combine in [("sum", sum), ("max", max)]:
            of_ranks = [
                [
                    region["counters"][rule]["max"]
                    for region in profile["regions"]
                    if region["name"] == name and rule in region["counters"]
                ]
                for profile in profiles
            ]
            values = [combine(own) for own in of_ranks if own]
            expected = [combine(values), min(values), sum(values) / len(values), max(values)]
            assert cells(exact[name], rule) == pytest.approx(expected, abs=1e-3)
            total, least, _, most = cells(csv_rows(result.stdout)[name], rule)
            assert total == combine(values) and least <= min(values) and most >= max(values)


@pytest.mark.parametrize("merged_first", [False, True])
def test_restart_segments_add_up_by_each_metrics_rule(run, tmp_path, merged_first):
    segments = [save_measured(tmp_path / "one"), save_measured(tmp_path / "two", [4, 1, 2])]
    if merged_first:
        for segment in segments:
            run("ranklap", "merge", segment, "--per-rank", "-o", f"merged/{segment.name}.json")
        segments = ["merged"]
    run("ranklap", "merge", "--sum", "--per-rank", *segments, "-o", "sum.json")
    total = load_valid(tmp_path / "sum.json")
    metrics = {**total["measures"], **regions_by_path(total)["main", "solve"]["counters"]}
    assert {name: [row[1] for row in each["per_rank"]] for name, each in metrics.items()} == {
        "cells": [500, 300, 500],
        "queue": [12, 6, 9],
        "energy": [50, 30, 50],
        "heap": [4096, 2048, 3072],
    }
    assert [metrics["heap"][key] for key in ("min", "min_rank", "sum")] == [2048, 1, 9216]
    assert total["problems"] == []


def test_a_rule_is_kept_and_a_file_without_one_gets_the_default(run, tmp_path, job):
    run("ranklap", "merge", job, "-o", "stated.json")
    stated = load_valid(tmp_path / "stated.json")
    assert stated["measures"]["energy"]["rule"] == "sum"
    assert stated["regions"][1]["counters"]["queue"]["rule"] == "max"
    run("ranklap", "merge", SAMPLE, "-o", "default.json")
    default = load_valid(tmp_path / "default.json")
    assert default["measures"]["mpi.share"]["rule"] == "max"
    assert default["regions"][3]["counters"]["Bytes sent"]["rule"] == "sum"


def test_an_unknown_rule_is_an_error_that_names_its_place(run, tmp_path):
    save(tmp_path / "p.json", of_rank(0, {"main": 1}, {"main": {"cells": measure(1, 0, "mean")}}))
    result = run("ranklap", "report", "p.json", check=False)
    assert result.returncode == 2
    assert 'regions[0].counters.cells.rule must be "sum" or "max"' in result.stderr


def metric_lines(table):
    section = table[table.index("\nMetric ") : table.index("A metric is")]
    return [unwrapped(line) for line in section.splitlines()[2:]]


def test_a_diff_lists_each_metric_and_the_regions_where_it_changed(run, tmp_path, job):
    other = save_measured(tmp_path / "other", [1, 2, 6])
    assert metric_lines(run("ranklap", "diff", job, other).stdout) == [
        "cells 655 955 +300 +45.8%",
        "main > solve 600 900 +300 +50.0%",
        "queue 9 18 +9 +100.0%",
        "main > solve 9 18 +9 +100.0%",
        "energy 60 90 +30 +50.0%",
        "heap 3.0 KiB 6.0 KiB +3.0 KiB +100.0%",
    ]
    rows = csv_rows(run("ranklap", "diff", other, job, "-f", "csv").stdout)
    sides = ("_a", "_b", "_change")
    assert list(rows["main"])[12:16] == ["self_error_s", "cells_a", "cells_b", "cells_change"]
    assert cells(rows["main > solve"], "cells", sides) == [900, 600, -300]
    assert cells(rows["main > solve > halo"], "queue", sides) == [8, 8, 0]
    assert cells(rows["main"], "cells", sides) == [None] * 3
    assert cells(rows["main"], "heap", sides) == [6144, 3072, -3072]


def test_a_metric_that_one_side_did_not_record_is_not_compared_with_zero(run, tmp_path, job):
    plain = save(tmp_path / "plain.json", of_rank(0, {"main": 10, "main/solve": 5}))
    lines = metric_lines(run("ranklap", "diff", plain, job).stdout)
    assert lines == ["cells - 655 new", "queue - 9 new", "energy - 60 new", "heap - 3.0 KiB new"]
    rows = csv_rows(run("ranklap", "diff", plain, job, "-f", "csv").stdout)
    assert cells(rows["main > solve"], "cells", ("_a", "_b", "_change")) == [None, 600, None]


def test_a_metric_is_averaged_over_the_runs_and_does_not_fail_the_gate(run, tmp_path):
    for name, value in [("a/1", 10), ("a/2", 30), ("b/1", 35)]:
        counters = {"main": {"cells": measure(value, 0)}}
        save(tmp_path / f"{name}.json", of_rank(0, {"main": 1}, counters, run_id=name))
    out = run("ranklap", "diff", "a", "b").stdout
    assert metric_lines(out)[0] == "cells 20 35 +15 +75.0% noise"
    assert "PASS" in run("ranklap", "diff", "a/1.json", "b", "--fail-above", "5%").stdout
