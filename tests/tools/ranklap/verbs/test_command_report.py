"""ranklap report: the table, its views and findings, CSV and Hatchet's format."""

import json
import random

import pytest

from profiles import SAMPLE, csv_rows, load_valid, of_rank, save, save_job, unwrapped


def solver(solve, halo=1):
    return {
        "main": 12,
        "main/step": 10,
        "main/step/solve": solve,
        "main/step/solve/halo": halo,
        "main/step/halo": 9 - solve,
    }


@pytest.fixture
def job(tmp_path):
    return save_job(tmp_path / "job", [solver(4), solver(4, halo=2), solver(4), solver(8)])


def table_row(text, name):
    (row,) = [line.split() for line in text.splitlines() if line.split()[:1] == [name]]
    return row[1:]


def report_csv(run, *arguments):
    return csv_rows(run("ranklap", "report", "--format", "csv", *arguments).stdout)


def test_a_profile_of_format_version_1_always_opens(run):
    out = run("ranklap", "report", SAMPLE).stdout
    assert out.startswith("ocean: 3 ranks on 2 hosts, 12.50 s\nMissing from this report: rank 2")
    assert table_row(out, "write")[:7] == ["1.000", "1.000", "1.000", "2.7", "2", "1/3", "0"]
    assert 'end_region("solve") while "halo" is open' in unwrapped(out)


def test_no_field_of_format_version_1_is_lost_or_changed_by_reading_it(run, tmp_path):
    run("ranklap", "merge", SAMPLE, "-o", "copy.json")
    copy, sample = load_valid(tmp_path / "copy.json"), load_valid(SAMPLE)
    sample["metadata"].update(hosts="n07,n12", ranks="3")
    sample["measures"]["mpi.share"]["rule"] = "max"
    sample["regions"][3]["counters"]["Bytes sent"]["rule"] = "sum"
    assert {key: copy[key] for key in sample} == sample


def test_the_table_of_a_folder_shows_the_spread_over_its_ranks(run, job):
    out = run("ranklap", "report", job).stdout
    assert out.startswith("ocean: 4 ranks on 2 hosts, 12.00 s\n")
    assert table_row(out, "solve") == ["4.000", "5.000", "8.000", "41.7", "4", "4", "3"]
    assert max(map(len, out.splitlines())) <= 100


def test_the_findings_name_the_imbalanced_region_with_its_slowest_rank_and_host(run, job):
    out = unwrapped(run("ranklap", "report", job).stdout)
    assert 'Imbalance: "main > step > solve" loses 3.00 s (25.0% of the run).' in out
    assert "rank 3 on n1, takes 8.00 s against a mean of 5.00 s" in out


def test_the_findings_blame_the_work_and_not_the_mpi_call_that_waits_for_it(run):
    out = unwrapped(run("ranklap", "report", SAMPLE).stdout)
    assert 'Imbalance: "main > step > solve/µ"' in out
    assert 'MPI_Allreduce", by up to 2.88 s: the others wait for it there.' in out
    assert '"main > write" runs on only 1 of 3 ranks' in out
    assert 'start-up takes 1.00 s (8.0% of the run), then "step" runs 20 iterations of 500' in out


def test_the_findings_blame_the_rank_that_is_behind_in_many_regions(run, tmp_path):
    """No single kernel loses as much as the region in which the others wait."""

    def times(work):
        return {"main": 20, **{f"main/k{i}": work for i in range(6)}, "main/sum": 18 - 6 * work}

    job = save_job(tmp_path / "job", [times(1), times(1), times(3)])
    out = unwrapped(run("ranklap", "report", job).stdout)
    assert 'Imbalance: "main > k0" loses 1.33 s (6.7% of the run). The slowest, rank 2' in out
    assert 'Waiting: rank 2 is the quickest in "main > sum", by up to 12.00 s' in out


def test_the_findings_do_not_blame_the_neighbours_that_wait_for_a_slow_rank(run, tmp_path):
    def times(work, halo):
        kernels = {f"main/k{i}": work for i in range(4)}
        return {"main": 70, **kernels, "main/halo": halo, "main/sum": 66 - 4 * work - halo}

    halos = [18, 12, 11, 18, 10, 20, 10, 3]
    job = [times(6 if rank == 4 else 1, halo) for rank, halo in enumerate(halos)]
    out = unwrapped(run("ranklap", "report", save_job(tmp_path / "job", job)).stdout)
    assert 'Imbalance: "main > k0"' in out and "The slowest, rank 4" in out


@pytest.mark.parametrize(
    "work, slowest",
    [
        ([8, 4], "rank 0 on n0"),
        ([4, 8], "rank 1 on n0"),
        ([4, 4, 8, 4], "rank 2 on n1"),
        ([4, 5, 6, 7, 8], "rank 4 on n2"),
        ([8, 8.1, 8, 4, 4, 4], "rank 1 on n0"),
    ],
)
@pytest.mark.parametrize("others_wait", [False, True])
def test_the_findings_name_uneven_work_whether_or_not_the_others_wait(
    run, tmp_path, work, slowest, others_wait
):
    """The waiting is a little more uneven than the work, as chance may have it."""
    halos = [1.05 * (8.2 - time) if others_wait else 1 for time in work]
    job = [{"main": w + h, "main/halo": h, "main/solve": w} for w, h in zip(work, halos)]
    out = unwrapped(run("ranklap", "report", save_job(tmp_path / "job", job)).stdout)
    assert 'Imbalance: "main > solve"' in out and f"The slowest, {slowest}," in out


def test_a_region_with_one_slow_rank_is_not_taken_for_waiting(run, tmp_path):
    """Rank 0 lags most in all, and happens to be the quickest in the region that loses most."""

    def times(solve, io):
        return {"solve": solve, **{f"io{i}": io for i in range(3)}}

    job = [times(3.9, 5), times(4, 2), times(4, 2), times(9, 2)]
    out = unwrapped(run("ranklap", "report", save_job(tmp_path / "job", job)).stdout)
    assert 'Imbalance: "solve"' in out and "The slowest, rank 3" in out


def test_a_second_slow_rank_is_not_said_to_wait_for_the_first(run, tmp_path):
    job = [{"io": 6 if rank == 0 else 1, "solve": 8 if rank == 3 else 4} for rank in range(4)]
    out = run("ranklap", "report", save_job(tmp_path / "job", job)).stdout
    assert 'Imbalance: "io"' in out and "Waiting" not in out


def test_mpi_calls_alone_show_the_rank_that_the_others_wait_for(run, tmp_path):
    """Only rank 0 waits in MPI_Recv, which says nothing of who is late."""
    for rank in range(4):
        times = {"MPI_Barrier": 0.5 if rank == 2 else 4, "MPI_Recv": 20 if rank == 0 else 1}
        profile = of_rank(rank, times)
        for region in profile["regions"]:
            region["kind"] = "mpi"
        save(tmp_path / f"{rank}.json", profile)
    out = unwrapped(run("ranklap", "report", ".").stdout)
    assert 'Waiting: rank 2 on n1 is the quickest in "MPI_Barrier", by up to 3.50 s' in out


def test_the_findings_go_down_to_the_region_that_causes_its_parents_imbalance(run, tmp_path):
    times = [{"main": t + 1.1 * i, "main/a": t + i, "main/a/b": t} for i, t in enumerate([1, 20])]
    out = run("ranklap", "report", save_job(tmp_path / "job", times)).stdout
    assert 'Imbalance: "main > a > b"' in out


def test_a_hidden_region_leaves_its_time_to_its_parent_and_its_children_move_up(run, job):
    rows = report_csv(run, job, "--exclude", "solve")
    assert list(rows) == ["main", "main > step", "main > step > halo"]
    halo, step = rows["main > step > halo"], rows["main > step"]
    assert [float(halo[key]) for key in ("min_s", "max_s", "calls", "slowest_rank")] == [2, 7, 8, 1]
    assert [float(step[key]) for key in ("self_min_s", "self_max_s", "max_s")] == [3, 8, 10]


@pytest.mark.parametrize(
    "option, paths",
    [
        (["--include", "main, startswith(so)"], ["main", "main > solve"]),
        (["--include", "main", "--include", "regex(h.l.)"], ["main", "main > halo"]),
        (["--branch", "solve"], ["solve", "solve > halo"]),
        (["--depth", "2"], ["main", "main > step"]),
    ],
)
def test_filters_and_depth_choose_the_rows(run, job, option, paths):
    assert list(report_csv(run, job, *option)) == paths


def test_the_flat_view_adds_up_self_time_by_name_and_counts_recursion_once(run, tmp_path):
    times = {"a": 10, "a/b": 9, "a/b/a": 7, "a/b/a/b": 2, "a/c": 0.5}
    rows = report_csv(run, save(tmp_path / "p.json", of_rank(0, times)), "--flat")
    found = [(name, float(row["self_avg_s"]), float(row["avg_s"])) for name, row in rows.items()]
    assert found == [("a", 5.5, 10), ("b", 4, 9), ("c", 0.5, 0.5)]
    assert table_row(run("ranklap", "report", "p.json", "--flat").stdout, "a")[3] == "55.0"


def random_times(rng):
    times = {("main",): 1000}
    room = dict(times)
    for _ in range(25):
        parent = rng.choice(list(times))
        path = parent + (rng.choice("abcd"),)
        if path not in times:
            times[path] = room[path] = rng.randint(0, room[parent])
            room[parent] -= times[path]
    return times


@pytest.mark.parametrize("view", [["--flat"], ["--exclude", "b,c"], ["--depth", "2"]])
@pytest.mark.parametrize("seed", range(4))
def test_a_view_of_a_merged_profile_is_exact_with_per_rank_and_else_bounds(
    run, tmp_path, seed, view
):
    rng = random.Random(seed)
    job = save_job(tmp_path / "job", [random_times(rng) for _ in range(5)])
    run("ranklap", "merge", job, "-o", "plain.json")
    run("ranklap", "merge", job, "--per-rank", "-o", "rows.json")
    exact = report_csv(run, job, *view)
    assert report_csv(run, "rows.json", *view) == exact

    result = run("ranklap", "report", "--format", "csv", "plain.json", *view)
    bounded = csv_rows(result.stdout)
    assert "only bounds" in result.stderr or bounded == exact
    assert len(exact) > 1 and bounded.keys() == exact.keys()
    for path, row in bounded.items():
        assert row["calls"] == exact[path]["calls"]
        for time in ("", "self_"):
            assert float(row[time + "min_s"]) <= float(exact[path][time + "min_s"])
            assert float(row[time + "max_s"]) >= float(exact[path][time + "max_s"])


def test_the_series_of_a_loop_is_there_on_request(run):
    assert "10..19" in run("ranklap", "report", SAMPLE, "--loops").stdout
    assert "10..19" not in run("ranklap", "report", SAMPLE).stdout


def test_components_with_different_names_stay_apart(run, tmp_path, job):
    save(job / "ice.rank4.json", of_rank(4, {"main": 3}, name="ice"))
    out = run("ranklap", "report", job).stdout
    assert "ocean: 4 ranks" in out and "ice: rank 4" in out
    only_ice = run("ranklap", "report", job, "--name", "ice").stdout
    assert only_ice.startswith("ice: rank 4") and "ocean" not in only_ice
    wrong = run("ranklap", "report", job, "--name", "land", check=False)
    assert wrong.returncode == 2 and '"ice", "ocean"' in wrong.stderr


def test_names_stay_text_in_a_table_and_in_csv(run, tmp_path):
    names = ["=cmd()", " +1", "@a", "-b", 'q"uote, comma', "two\nlines", "\x1b[2J", "日本"]
    save(tmp_path / "p.json", of_rank(0, {(name,): 1 for name in names}, name="\x1b]0;x\a"))
    table = run("ranklap", "report", "p.json").stdout
    assert "\x1b" not in table and table.startswith("\\x1b]0;x") and "\n\\x1b[2J " in table
    assert [row["name"] for row in report_csv(run, "p.json").values()] == [
        *("'=cmd()", "' +1", "'@a", "'-b"),
        *('q"uote, comma', "two\\nlines", "\\x1b[2J", "日本"),
    ]


def test_hatchet_gets_a_row_for_each_path_and_rank_with_ranks_counted_from_zero(run):
    split = json.loads(run("ranklap", "report", SAMPLE, "--format", "hatchet").stdout)
    assert split["columns"][:4] == ["path", "mpi.rank", "time", "time (inc)"]
    assert split["nodes"][0] == {"label": "main", "column": "path"}
    assert split["nodes"][2] == {"label": "solve/µ", "column": "path", "parent": 1}
    assert [row[:4] for row in split["data"] if row[0] in (2, 4)] == [
        [2, 0, 6.0, 6.0],
        [2, 1, 6.0, 6.0],
        [2, 2, 8.875, 8.875],
        [4, 0, 1.0, 1.0],
    ]
    assert split["ranklap.world_ranks"] == [0, 1, 3]


def test_metadata_cannot_displace_hatchets_own_keys_and_its_data_is_never_empty(run, tmp_path):
    save(tmp_path / "p.json", of_rank(0, {}, metadata={"nodes": "64"}))
    split = json.loads(run("ranklap", "report", "p.json", "--format", "hatchet").stdout)
    assert split["metadata.nodes"] == 64 and len(split["nodes"]) == len(split["data"]) == 1


def test_hatchets_format_says_what_to_do_when_each_ranks_times_are_gone(run, job):
    assert len(json.loads(run("ranklap", "report", job, "-f", "hatchet").stdout)["data"]) == 20
    run("ranklap", "merge", job, "-o", "merged.json")
    result = run("ranklap", "report", "merged.json", "-f", "hatchet", check=False)
    assert result.returncode == 2 and "runtime-profile(per_rank)" in result.stderr


def test_an_output_takes_its_format_from_its_name_and_keeps_the_file_it_replaces(run, tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    run("ranklap", "report", SAMPLE, "-o", "out.csv")
    run("ranklap", "report", SAMPLE, "-o", "out.csv", "--overwrite")
    assert (tmp_path / "out.csv").read_text().startswith("component,path,")
    assert [path.read_text() for path in tmp_path.glob("out.csv.*")] == ["precious"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["reprot"], 'Did you mean "report"?'),
        (["report"], "PATH is required"),
        (["report", SAMPLE, "--format", "pdf"], "not one of table, csv, hatchet, html"),
        (["report", SAMPLE, "--depth", "-1"], "whole number"),
        (["report", SAMPLE, "--exclude", "regex(a[)"], "bad regular expression"),
        (["report", SAMPLE, "-o", SAMPLE / "below"], "Not a directory"),
        (["report", SAMPLE, "-o", "out.json"], "out.json would hold a table"),
        (["report", "absent.json"], "absent.json cannot be read: No such file"),
    ],
)
def test_a_mistake_on_the_command_line_exits_with_2_and_names_it(run, arguments, message):
    result = run("ranklap", *arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
