"""Times that overhead= has estimated, in every format of the ranklap command."""

import json

import pytest

from profiles import csv_rows, save_estimated, spread, unwrapped


@pytest.fixture
def sampled(tmp_path):
    return save_estimated(tmp_path / "sampled.json")


def rows_of(table):
    return {line.split()[0]: line.split()[1:] for line in table.splitlines() if line.strip()}


def errors_of(row):
    return row["error_s"], row["self_error_s"]


def test_a_table_marks_estimates_and_gives_their_errors(run, sampled):
    rows = rows_of(run("ranklap", "report", sampled).stdout)
    assert (rows["flux"][0], rows["flux"][-1]) == ("~", "0.030")
    assert "~" not in rows["main"] and len(rows["main"]) == len(rows["flux"]) - 2


def test_a_self_time_is_an_estimate_if_a_child_is(run, sampled):
    rows = rows_of(run("ranklap", "report", "--self", sampled).stdout)
    assert (rows["main"][0], rows["main"][-1]) == ("~", "0.050")
    assert "~" not in rows["write"]


def test_a_flat_table_and_the_findings_mark_such_a_self_time_too(run, sampled):
    out = run("ranklap", "report", "--flat", sampled).stdout
    assert (rows_of(out)["main"][0], rows_of(out)["main"][-1]) == ("~", "0.050")
    findings = unwrapped(run("ranklap", "report", sampled).stdout)
    assert "Its self time is an estimate, with a standard error of 50.0 ms." in findings


@pytest.mark.parametrize(
    "options, statement",
    [
        (["--loops"], "ranklap's own overhead: about 123.4 ms a rank"),
        (["-f", "html"], '["ranklap\'s own overhead", "about 123.4 ms a rank'),
        (["-f", "csv"], ",0.123400000,"),
        (["-f", "hatchet"], '"ranklap.overhead_s": 0.123400000'),
    ],
)
def test_every_format_states_ranklaps_own_overhead(run, tmp_path, options, statement):
    cost = {"overhead_ns": spread(123_400_000, 0), "region_cost_ns": 24}
    out = run("ranklap", "report", *options, save_estimated(tmp_path / "p.json", **cost)).stdout
    assert statement in out.replace("\r", "")


def test_hiding_the_estimated_children_leaves_an_exact_parent(run, sampled):
    out = run("ranklap", "report", "--self", "--depth", "1", sampled).stdout
    assert "~" not in out and rows_of(out)["main"][:3] == ["10.000"] * 3


def test_csv_has_the_errors_of_both_times(run, sampled):
    rows = csv_rows(run("ranklap", "report", "--format", "csv", sampled).stdout)
    assert errors_of(rows["main > flux"]) == ("0.030000000", "0.030000000")
    assert errors_of(rows["main"]) == ("", "0.050000000")
    assert errors_of(rows["main > write"]) == ("", "")


def test_hatchet_gets_the_estimated_nodes_and_their_errors(run, sampled):
    split = json.loads(run("ranklap", "report", "--format", "hatchet", sampled).stdout)
    labels = [split["nodes"][i]["label"] for i in split["ranklap.estimated_nodes"]]
    assert dict(zip(labels, split["ranklap.estimated_errors"])) == {"flux": 0.03, "limit": 0.04}


def test_a_diff_gives_the_error_of_each_estimated_change(run, tmp_path, sampled):
    other = save_estimated(tmp_path / "other.json", flux=(3, 0.04), run_id="other")
    table = run("ranklap", "diff", sampled, other).stdout
    (flux,) = [line.split()[3:] for line in table.splitlines() if line.startswith("main > flux")]
    assert flux == ["2.000", "3.000", "~+1.000", "+50.0%", "0.050", "~+1.000"]
    rows = csv_rows(run("ranklap", "diff", "--format", "csv", sampled, other).stdout)
    assert errors_of(rows["main > flux"]) == ("0.050000000", "0.050000000")
    assert errors_of(rows["main > write"]) == ("", "")
