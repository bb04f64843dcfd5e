"""ranklap scale: its numbers, the regions that it names, and the runs that it refuses."""

import csv
import io
import random

import pytest

from profiles import (
    SECOND,
    TEMPLATES,
    loop,
    of_rank,
    save,
    save_job,
    save_scaling_runs,
    spread,
    unwrapped,
)


def scale_rows(run, *arguments):
    """The CSV's rows by path, ranks and threads."""
    text = run("ranklap", "scale", *arguments, "-f", "csv").stdout
    assert text.splitlines()[0] == "path,ranks,time_s,speedup,efficiency,threads"
    rows = csv.DictReader(io.StringIO(text))
    return {(row["path"], int(row["ranks"]), int(row["threads"])): row for row in rows}


def numbers(row):
    return [float(row[column]) for column in ("time_s", "speedup", "efficiency")]


def save_run(tmp_path, run_id, seconds_of_ranks, **fields):
    times = [{"main": seconds} for seconds in seconds_of_ranks]
    return save_job(tmp_path / run_id, times, run_id=run_id, **fields)


def test_strong_scaling_takes_the_slowest_rank_and_the_smallest_run_as_its_base(run, tmp_path):
    large = save_run(tmp_path, "large", [1, 4, 1, 1, 1, 1, 1, 1])
    small = save_run(tmp_path, "small", [10, 12])
    rows = scale_rows(run, large, small)
    assert numbers(rows["main", 2, 1]) == [12, 1, 1]
    assert numbers(rows["main", 8, 1]) == numbers(rows["(whole run)", 8, 1]) == [4, 3, 0.75]


def test_no_share_of_the_quicker_ranks_changes_the_speedup(run, tmp_path):
    rng = random.Random(1)
    times = {n: [rng.choice([1, 10]) * rng.randint(1, 9) for _ in range(n)] for n in range(2, 12)}
    rows = scale_rows(run, *(save_run(tmp_path, f"on{n}", own) for n, own in times.items()))
    for ranks, own in times.items():
        expected = pytest.approx([max(own), max(times[2]) / max(own)], abs=1e-5)
        assert numbers(rows["(whole run)", ranks, 1])[:2] == expected
        assert numbers(rows["main", ranks, 1])[:2] == expected


def test_a_folder_of_folders_is_a_study_and_time_outside_the_regions_is_named(run, tmp_path):
    for ranks, start_up in ((1, 1), (4, 5)):
        for rank in range(ranks):
            wall = spread((8 // ranks + start_up) * SECOND, rank)
            fields = {"wall_ns": wall, "world_size": ranks, "run_id": str(ranks)}
            save(
                tmp_path / f"study/{ranks}/{rank}.json",
                of_rank(rank, {"main": 8 / ranks}, **fields),
            )
    assert numbers(scale_rows(run, "study")["(outside regions)", 4, 1]) == [5, 0.2, 0.05]
    assert 'Loses most: "(outside regions)" loses 4.75 s' in run("ranklap", "scale", "study").stdout


def test_a_tiny_serial_share_keeps_its_digits(run, tmp_path):
    time = 10000 * (0.00025 + 0.99975 / 1000)
    large = save_run(tmp_path, "large", [time], metadata={"threads": "1000"})
    text = run("ranklap", "scale", save_run(tmp_path, "small", [10000]), large).stdout
    assert "as if 0.025% of the run on 1 rank were serial" in unwrapped(text)


def test_in_weak_scaling_the_ideal_time_is_constant(run, tmp_path):
    runs = save_run(tmp_path, "one", [8]), save_run(tmp_path, "four", [10] * 4)
    assert numbers(scale_rows(run, *runs, "--weak")["main", 4, 1]) == [10, 3.2, 0.8]
    text = unwrapped(run("ranklap", "scale", "--weak", *runs).stdout)
    assert "takes 10.00 s against an ideal 8.00 s, an efficiency of 80.0%." in text
    assert "Amdahl" not in text


def test_the_table_names_the_regions_whose_own_code_loses_the_most(run, tmp_path):
    text = run("ranklap", "scale", save_scaling_runs(tmp_path / "runs")).stdout
    lines = [line.split() for line in text.splitlines()]
    assert ["8", "1", "1", "23.250", "-", "4.30", "53.8%"] in lines
    assert "main > write 50.0% 25.0% 12.5% 10.000 +8.750 +8.750".split() in lines
    assert 'Loses most: "main > write" loses 8.75 s' in text
    assert 'Also loses: "main > halo" loses 2.00 s' in text and "never enters it" in unwrapped(text)
    assert text.count("loses ") == 2


def test_repeats_are_averaged_and_a_loss_within_their_spread_is_not_named(run, tmp_path):
    runs = [save_run(tmp_path, f"a{time}", [time]) for time in (9, 11)]
    runs += [save_run(tmp_path, f"b{time}", [time] * 2) for time in (5, 6)]
    assert numbers(scale_rows(run, *runs)["main", 2, 1]) == pytest.approx([5.5, 20 / 11, 10 / 11])
    text = run("ranklap", "scale", *runs).stdout
    assert ["2", "1", "2", "5.500", "1.000", "1.82", "90.9%"] in map(str.split, text.splitlines())
    assert "Loses" not in text


@pytest.mark.parametrize(
    "metadata_of, options",
    [
        (lambda n: {"threads": str(n)}, []),
        (lambda n: {"threads": "1", "env.OMP_NUM_THREADS": f" {n},2"}, []),
        (lambda n: {"threads": str(n), "env.OMP_NUM_THREADS": "64"}, []),
        (lambda n: {"threads": str(n + 1), "workers": str(n)}, ["--threads", "workers"]),
    ],
)
def test_threads_count_as_cores(run, tmp_path, metadata_of, options):
    sizes = {(1, 1): 16, (1, 4): 5, (2, 2): 8}
    runs = [
        save_run(tmp_path, f"{ranks}x{threads}", [time] * ranks, metadata=metadata_of(threads))
        for (ranks, threads), time in sizes.items()
    ]
    rows = scale_rows(run, *runs, *options)
    assert numbers(rows["main", 1, 4]) == [5, 3.2, 0.8]
    assert numbers(rows["main", 2, 2]) == [8, 2, 0.5]
    assert "metadata:" not in run("ranklap", "scale", *runs, *options).stdout


@pytest.mark.parametrize("seed", range(5))
def test_any_runs_in_any_order_give_the_defined_numbers_in_100_columns(run, tmp_path, seed):
    chance = random.Random(seed)
    times, runs = {}, []
    for ranks in chance.sample(range(1, 14), chance.randint(2, 12)):
        times[ranks] = []
        for repeat in range(chance.randint(1, 2)):
            of_ranks = [chance.randint(1, 10**6) / 100 for _ in range(ranks)]
            times[ranks].append(max(of_ranks))
            paths = [{("main",): time, ("main", TEMPLATES[0]): time} for time in of_ranks]
            runs.append(save_job(tmp_path / f"{ranks}-{repeat}", paths, run_id=f"{ranks}-{repeat}"))
    chance.shuffle(runs)
    rows = scale_rows(run, *runs)
    mean = {ranks: sum(each) / len(each) for ranks, each in times.items()}
    base = min(mean)
    for ranks, time in mean.items():
        expected = [time, mean[base] / time, mean[base] * base / time / ranks]
        assert numbers(rows["main", ranks, 1]) == pytest.approx(expected, abs=1e-6)
    assert max(map(len, run("ranklap", "scale", *runs).stdout.splitlines())) <= 100


@pytest.mark.parametrize(
    "fields, ranks, message",
    [
        ({}, 1, "all its 2 runs have 1 rank. Scaling needs runs at two or more"),
        ({"name": "atmosphere"}, 2, "only if they have the same name"),
        ({"reason": "SIGTERM"}, 2, "was saved before the run ended (SIGTERM)"),
        ({"world_size": 4}, 2, "lacks ranks 2-3"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused_with_the_reason(
    run, tmp_path, fields, ranks, message
):
    runs = save_run(tmp_path, "a", [8]), save_run(tmp_path, "b", [4] * ranks, **fields)
    result = run("ranklap", "scale", *runs, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_other_programs_and_a_missing_key_for_threads_are_refused(run, tmp_path):
    runs = save_run(tmp_path, "a", [8]), save_job(tmp_path / "b", [{"other": 4}] * 2)
    assert "no region in common" in run("ranklap", "scale", *runs, check=False).stderr
    result = run("ranklap", "scale", *runs, "--threads", "workers", check=False)
    assert result.returncode == 2 and 'no positive whole number as "workers"' in result.stderr


def test_what_makes_the_runs_unlike_is_said_in_every_format(run, tmp_path):
    for rank, (size, steps) in [(0, (1, 100)), (0, (2, 50)), (1, (2, 50))]:
        fields = {"loops": [loop(rank, 1, 2, steps)], "metadata": {"grid": str(size)}}
        fields["placement"] = [{"cores": "0", "threads": 1, "ranks": [rank]}]
        profile = of_rank(rank, {"main": 4}, world_size=size, run_id=str(size), **fields)
        save(tmp_path / "runs" / f"{size}-{rank}.json", profile)
    cut = save_run(tmp_path, "cut", [1] * 4, reason="stall")
    for form in ("table", "csv", "html"):
        result = run("ranklap", "scale", "runs", cut, "-f", form)
        text = unwrapped(result.stderr if form == "csv" else result.stdout)
        assert "from 50 to 100 iterations" in text and "their metadata: grid." in text
        assert "was saved before the run ended (stall)" in text
        assert "fewer cores than threads, which may explain their loss: 2 ranks." in text


@pytest.mark.one_mpi
def test_a_known_serial_part_gives_the_efficiency_of_amdahls_law(run, mpirun):
    for ranks in (1, 2, 4):
        mpirun(ranks, "command_jobs", "amdahl", config=f"runtime-profile(output=runs/{ranks}.json)")
    rows = scale_rows(run, "runs")
    for ranks in (2, 4):
        # The tolerance lets a sleep end 75 ms late on a busy machine.
        predicted = 1 / (0.2 * ranks + 0.8)
        assert float(rows["work", ranks, 1]["efficiency"]) == pytest.approx(predicted, abs=0.07)
    assert '"work > serial" loses' in run("ranklap", "scale", "runs").stdout
