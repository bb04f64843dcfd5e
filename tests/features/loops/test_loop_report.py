"""loop-report: its tables, and the series in the JSON profile."""

import json
import re

import pytest


def rows(report):
    """The cells of each row of the series."""
    return [re.split(r"  +", line) for line in report.splitlines() if re.match(r"-?\d", line)]


def loops(path):
    return {loop["name"]: loop for loop in json.loads(path.read_text())["loops"]}


def spans(loop):
    return [(b["first_index"], b["last_index"], b["iterations"]["sum"]) for b in loop["blocks"]]


def test_it_tells_a_slow_start_from_slow_steps(mpirun, tmp_path):
    result = mpirun(
        3, "timelines", "uneven", config="loop-report(iteration_interval=4),runtime-profile"
    )
    lines = result.stderr.splitlines()
    assert max(map(len, lines)) <= 100
    slowest = {line.split("  ")[0]: line.split()[-1] for line in lines if " the " in line}
    assert slowest == {"Before the first iteration": "1", "In the iterations": "2"}
    early, late = rows(result.stderr)
    assert (early[0], late[0], late[2], late[-2:]) == ("0..3", "4..7", "4", ["2", "3"])

    early, late = loops(tmp_path / "job.profile.json")["step"]["blocks"]
    assert early["iteration_ns"]["max"] < 50e6 and late["iteration_ns"]["min"] < 50e6
    assert late["iteration_ns"]["max"] == late["time_ns"]["max"] // 4 >= 100e6


@pytest.mark.asan
def test_blocks_cover_the_loop_and_add_up_to_its_time(run, tmp_path):
    config = "loop-report(iteration_interval=10,timeseries.max_blocks=8),runtime-profile"
    run("timelines", "steps", 250, 1, config=config)
    loop = loops(tmp_path / "timelines.profile.json")["step"]
    assert (loop["block_size"], loop["block_unit"]) == (40, "iterations")
    assert spans(loop) == [(i, i + 39, 40) for i in range(0, 240, 40)] + [(240, 249, 10)]
    total = sum(block["time_ns"]["sum"] for block in loop["blocks"])
    assert total == pytest.approx(loop["time_ns"]["sum"], rel=0.01)
    assert loop["blocks"][0]["start_ns"] == loop["before_ns"]["min"]


def test_time_interval_makes_blocks_of_time(mpirun, tmp_path):
    mpirun(3, "timelines", "uneven", config="loop-report(time_interval=90ms),runtime-profile")
    loop = loops(tmp_path / "job.profile.json")["step"]
    assert (loop["block_size"], loop["block_unit"]) == (90_000_000, "ns")
    assert spans(loop)[-3:] == [(5, 5, 1), (6, 6, 1), (7, 7, 1)]
    assert sum(count for _, _, count in spans(loop)) == 24


@pytest.mark.parametrize("most, shown", [("", 16), ("0", 1000), ("1", 1), ("500", 500)])
def test_maxrows_joins_blocks_and_drops_none(run, most, shown):
    option = f"timeseries.maxrows={most}" if most else ""
    report = run("timelines", "steps", 2000, 0, config=f"loop-report({option})").stderr
    assert (len(rows(report)), sum(int(row[2]) for row in rows(report))) == (shown, 2000)
    assert ("timeseries.maxrows=0 shows all 1000" in report) == (shown < 1000)


def test_options_choose_loops_and_tables(run):
    def report(options):
        return run("timelines", "two_loops", config=f"loop-report({options})").stderr

    assert re.findall(r'Loop "(.*)": (\d+)', report("")) == [
        ("day", "4"),
        ("spin-up", "5"),
        ("step", "24"),
    ]
    assert re.findall(r'Loop "(.*)"', report("target_loops=startswith(s)")) == ["spin-up", "step"]
    assert 'none of the loops: "day", "spin-up", "step"' in report("target_loops=dya")
    assert "Before" not in report("summary=false") and rows(report("summary=false"))
    assert "Before" in report("timeseries=false") and not rows(report("timeseries=false"))


def test_two_channels_each_show_their_own_blocks(run):
    config = "loop-report(iteration_interval=2),loop-report(iteration_interval=3)"
    report = run("timelines", "steps", 6, 0, config=config).stderr
    assert [row[0] for row in rows(report)] == ["0..1", "2..3", "4..5", "0..2", "3..5"]


def test_a_program_without_loops_is_told_how_to_mark_one(run):
    assert "RANKLAP_ITERATION" in run("timelines", "kinds", config="loop-report").stderr


def test_no_escape_in_a_name_reaches_the_terminal(run):
    assert (
        'Loop "loop \\x1b[31m": 1 iteration,'
        in run("timelines", "odd_names", config="loop-report").stderr
    )


@pytest.mark.tsan
def test_the_iterations_of_threads_add_up(run, tmp_path):
    config = "loop-report(iteration_interval=100),runtime-profile"
    run("timelines", "threads", 4, 100, config=config)
    assert spans(loops(tmp_path / "timelines.profile.json")["cell"]) == [(0, 99, 400)] * 3


def test_a_manager_counts_only_between_its_starts_and_stops(run):
    report = run("timelines", "start_and_stop", "loop-report").stderr
    assert [row[0] for row in rows(report)] == ["2", "3", "6", "7"]


def test_ranks_with_loops_of_different_lengths_merge(mpirun, run, tmp_path):
    config = "loop-report(timeseries.max_blocks=8),runtime-profile"
    mpirun(3, "timelines", "unequal", 8, config=config)
    bound = loops(tmp_path / "job.profile.json")["step"]
    assert spans(bound) == [(i, i + 3, 4 * (3 - i // 8)) for i in range(0, 24, 4)]
    assert [block["rank_count"] for block in bound["blocks"]] == [3, 3, 2, 2, 1, 1]

    mpirun(3, "timelines", "unequal", 8, "unbound", config=config)
    run("ranklap", "merge", *tmp_path.glob("ranklap-*"), "-o", "merged.json")
    assert spans(loops(tmp_path / "merged.json")["step"]) == spans(bound)


def test_memory_does_not_grow_with_the_loop(run):
    few, many = (
        int(run("timelines", "memory", steps, 0, config="loop-report").stdout)
        for steps in (10_000, 1_000_000)
    )
    assert abs(many - few) < 512
