"""A flush never hangs a job, and loses no rank's data, whoever is late or missing."""

import collections
import json

import pytest

from harness import only_in_full, regions_by_path


def load(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("missing", [[0], [4], [7], [0, 1, 4, 6]], ids=str)
def test_the_others_report_without_ranks_that_skip_and_the_next_flush_is_whole(
    mpirun, tmp_path, missing
):
    config = "runtime-profile(output=%flush%.json),flush.timeout=2s"
    result = mpirun(8, "jobs", "skip", *missing, config=config)
    assert result.stdout == ""
    assert "brought no data to flush 1" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.json", "2.json", "3.json"]
    first, second = load(tmp_path / "1.json"), load(tmp_path / "2.json")
    assert first["missing_ranks"] == missing
    assert first["ranks"] == [rank for rank in range(8) if rank not in missing]
    assert (second["ranks"], second["problems"]) == (list(range(8)), [])
    assert second["measures"]["collective_flush.calls"]["min_rank"] == missing[0]
    assert regions_by_path(second)["work",]["calls"]["sum"] == 16


def test_messages_to_a_rank_that_never_flushes_neither_hang_mpi_nor_make_it_warn(mpirun, tmp_path):
    result = mpirun(3, "jobs", "never-flushed-by-one")
    assert result.stdout == ""
    assert {line.partition(": ")[0] for line in result.stderr.splitlines()} == {"ranklap"}
    ranks = [rank for path in tmp_path.rglob("*.json*") for rank in load(path)["ranks"]]
    assert sorted(ranks) == [0, 1, 2]


@pytest.mark.parametrize("late", [0, 2])
def test_finalize_writes_a_provisional_report_and_then_one_whole_one(mpirun, tmp_path, late):
    report = tmp_path / "out" / "p.json"
    config = "runtime-profile(output=out/p.json),flush.timeout=2s"
    job = mpirun.start(4, "jobs", "late-to-finalize", late, "go", config=config)
    job.wait_until(lambda: report.exists() and load(report)["missing_ranks"] == [late])
    assert [problem["kind"] for problem in load(report)["problems"]] == ["provisional"]
    (tmp_path / "go").touch()
    job.wait()
    assert list(report.parent.iterdir()) == [report]
    assert (load(report)["ranks"], load(report)["problems"]) == ([0, 1, 2, 3], [])


def test_set_up_that_stalls_reports_once_where_and_why_and_goes_on(mpirun, tmp_path):
    job = mpirun.start(3, "jobs", "late-to-bind", config="runtime-profile,flush.timeout=1s")
    job.wait_until(lambda: "still waiting" in job.stderr)
    (tmp_path / "go").touch()
    (line,) = job.wait().stderr.splitlines()
    assert "bind_communicator" in line and "a program that does not use ranklap" in line
    assert load(tmp_path / "jobs.profile.json")["ranks"] == [0, 1, 2]


@pytest.mark.parametrize("ranks, flushes", [(3, 80), *only_in_full((7, 70), (16, 50))])
def test_with_ranks_late_or_absent_each_ranks_data_is_in_one_file(mpirun, tmp_path, ranks, flushes):
    result = mpirun(ranks, "jobs", "random-delays", ranks, flushes, timeout=300)
    rounds = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
    assert len(rounds) == flushes
    found = collections.defaultdict(list)
    for path in tmp_path.rglob("*.json*"):
        profile = load(path)
        assert "round" not in profile["metadata_varies"]
        found[int(profile["metadata"]["round"])] += profile["ranks"]
    assert {r[0]: sorted(found[r[0]]) for r in rounds} == {r[0]: r[1:] for r in rounds}
    assert any(len(r) - 1 < ranks for r in rounds), "some rank was absent"
    assert list(tmp_path.glob("ranklap-*/*.json")), "some rank was late"
