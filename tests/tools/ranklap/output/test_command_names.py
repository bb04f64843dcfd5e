"""The command with regions that have a short and a full name, and with time outside all regions."""

import json
import re

import pytest

from profiles import SECOND, csv_rows, load_valid, of_rank, save, spread

OCEAN, ICE = "Ocean::step", "Ice::step"
LAMBDA = "lambda at a.cpp:{}".format


def save_run(path, seconds, rank=0, **fields):
    """Saves roots that are given by full name, each with the name that its rank would show."""
    profile = of_rank(rank, seconds, **{"run_id": path.stem, **fields})
    for region in profile["regions"]:
        full = region["name"]
        short = "operator()" if full.startswith("lambda") else full.split("::")[-1]
        if short != full:
            region.update(
                short_name=short, full_name=full, name=full if len(seconds) > 1 else short
            )
    return save(path, profile)


@pytest.mark.parametrize(
    "a, b, expected",
    [
        ([OCEAN], [ICE, OCEAN], {OCEAN: True, ICE: False}),
        ([OCEAN], [ICE], {OCEAN: False, ICE: False}),
        (["step"], [OCEAN], {"step": True}),
        (["step"], [OCEAN, ICE], {"step": False, OCEAN: False, ICE: False}),
        ([LAMBDA(1)], [LAMBDA(2)], {"operator()": True}),
    ],
)
def test_a_diff_and_a_sum_match_the_same_functions(run, tmp_path, a, b, expected):
    """`expected` says of each row whether both runs have it."""
    save_run(tmp_path / "a.json", dict.fromkeys(a, 1))
    save_run(tmp_path / "b.json", dict.fromkeys(b, 1), taken_unix_ns=2000)
    rows = csv_rows(run("ranklap", "diff", "a.json", "b.json", "--format", "csv").stdout)
    assert {path: row["status"] not in ("new", "gone") for path, row in rows.items()} == expected
    run("ranklap", "merge", "--sum", "a.json", "b.json", "-o", "sum.json")
    regions = load_valid(tmp_path / "sum.json")["regions"]
    assert {region["name"]: region["calls"]["sum"] == 2 for region in regions} == expected


@pytest.mark.parametrize(
    "options, names",
    [
        (["--flat"], {OCEAN, ICE}),
        (["--include", "step"], {OCEAN, ICE}),
        (["--exclude", "step"], set()),
        (["--exclude", ICE], {"step"}),
    ],
)
def test_views_of_the_ranks_files_keep_functions_apart(run, tmp_path, options, names):
    for rank, name in enumerate([OCEAN, ICE]):
        save_run(tmp_path / f"{rank}.json", {name: 1}, rank, run_id="run")
    assert set(csv_rows(run("ranklap", "report", ".", "-f", "csv", *options).stdout)) == names


def test_where_keeps_ranks_in_functions_of_one_name_apart(run, tmp_path):
    for rank, name in enumerate([OCEAN, ICE, OCEAN]):
        frames = [{"name": "step", "full_name": name, "open_ns": SECOND}]
        stacks = [{"rank": rank, "host": "n0", "thread": 0, "frames": frames}]
        save(tmp_path / f"{rank}.json", of_rank(rank, {}, stacks=stacks))
    assert re.findall(r"\[(\S*step)\]", run("ranklap", "where", ".").stdout) == [ICE, OCEAN]


@pytest.fixture
def job(tmp_path):
    """Each rank runs for 10 s. A tenth of all that time is in "write"."""
    for rank, write in enumerate([0.5, 1.5]):
        profile = of_rank(rank, {"write": write, "solve": 8}, wall_ns=spread(10 * SECOND, rank))
        save(tmp_path / "job" / f"{rank}.json", profile)
    return tmp_path / "job"


def test_a_filter_does_not_change_a_regions_share_of_the_run(run, job):
    def numbers(*arguments):
        out = run("ranklap", "report", *arguments).stdout
        rows = re.findall(r"^(?:write|\(outside regions\)) +(.*)", out, re.MULTILINE)
        return [" ".join(row.split()[:4]) for row in rows]

    write = "0.500 1.000 1.500 10.0"
    run("ranklap", "merge", job, "-o", "all.json")
    assert numbers(job) == numbers("all.json") == numbers(job, "--flat") == [write, write]
    assert numbers(job, "--include", "write") == [write, "8.500 9.000 9.500 90.0"]
    assert numbers("all.json", "--include", "write") == [write, "- 9.000 - 90.0"]


def test_the_page_takes_shares_of_the_whole_run_too(run, job):
    page = run("ranklap", "report", job, "--include", "write", "-f", "html").stdout
    (data,) = json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])[
        "components"
    ]
    assert data["total"] == 20 * SECOND
    assert data["regions"]["name"] == [["write"], ["(outside regions)"]]
    assert data["regions"]["inclusive"]["mean"] == [SECOND, 9 * SECOND]
