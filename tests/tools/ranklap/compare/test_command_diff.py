"""ranklap diff: the changes, the noise, the metadata and the gate."""

import random
import re

import pytest

from profiles import SECOND, csv_rows, loop, of_rank, save, save_job, spread, unwrapped


@pytest.fixture
def transports(tmp_path):
    """After a change of transport, start-up is 7 minutes faster and stepping 9 minutes slower."""
    for side, start, steps, extra, library, module in [
        ("a", 600, 3000, "main/step/poll", "Open MPI 4.1", "openmpi/4.1"),
        ("b", 180, 3540, "main/step/progress", "Open MPI 5.0", "openmpi/5.0"),
    ]:
        times = {"main": start + steps, "main/init": start, "main/step": steps, extra: 1}
        metadata = {
            "mpi.library": library,
            "modules": f"gcc/12:{module}:netcdf/4.9",
            "compiler": "gcc 12",
            **{key: side for key in ("start_time", "job.id", "hosts")},
            **({"OMPI_MCA_pml": "ucx"} if side == "b" else {}),
        }
        profile = of_rank(0, times, run_id=side, metadata=metadata, loops=[loop(0, start, steps)])
        save(tmp_path / f"{side}.json", profile)
    return "a.json", "b.json"


def save_runs(folder, solve_times):
    for i, solve in enumerate(solve_times):
        times = {"main": 10 + solve, "main/solve": solve, "main/tiny": solve**3 / 1e4}
        save(folder / f"{i}.json", of_rank(0, times, run_id=f"{folder.name}{i}"))
    return folder


def test_the_first_lines_set_start_up_against_stepping(run, transports):
    out = unwrapped(run("ranklap", "diff", *transports).stdout)
    assert "B is 2 min 0 s slower (+3.3%). Start-up is 7 min 0 s faster (-70.0%), " in out
    assert "and stepping is 9 min 0 s slower (+18.0%)." in out


def test_regions_come_largest_effect_first_with_those_that_came_or_went(run, transports):
    out = run("ranklap", "diff", *transports).stdout
    assert [unwrapped(line) for line in out.splitlines() if line.startswith("main")] == [
        "main > step 3000.000 3540.000 +540.000 +18.0% +540.000",
        "main > init 600.000 180.000 -420.000 -70.0% -420.000",
        "main 3600.000 3720.000 +120.000 +3.3% 0.000",
        "main > step > poll 1.000 - -1.000 gone -1.000",
        "main > step > progress - 1.000 +1.000 new +1.000",
    ]
    assert max(map(len, out.splitlines())) <= 100
    short = run("ranklap", "diff", *transports, "--top", "2").stdout
    assert "gone" in short and "new" in short and "and 1 region with less effect" in short


def test_metadata_that_differs_is_listed_without_ids_and_times(run, transports):
    listed = run("ranklap", "diff", *transports).stdout.partition("Metadata that differs:")[2]
    assert unwrapped(listed) == (
        "OMPI_MCA_pml A: (not set) B: ucx "
        "modules A: openmpi/4.1 (and 2 that both have) B: openmpi/5.0 (and 2 that both have) "
        "mpi.library A: Open MPI 4.1 B: Open MPI 5.0"
    )


def test_an_mpi_library_that_did_not_change_is_said_to_be_the_same(run, transports):
    assert "same MPI library: Open MPI 4.1" in run("ranklap", "diff", "a.json", "a.json").stdout
    assert "Same MPI library" in run("ranklap", "diff", "a.json", "a.json", "-f", "html").stdout
    assert "same MPI library" not in run("ranklap", "diff", *transports).stdout


def test_a_setting_that_only_some_runs_of_a_side_had_is_a_difference(run, tmp_path):
    for name, metadata in [("a/1", {"tls": "rc"}), ("b/1", {"tls": "rc"}), ("b/2", {})]:
        save(tmp_path / f"{name}.json", of_rank(0, {"main": 1}, run_id=name, metadata=metadata))
    assert "tls A: rc B: (not set) | rc" in unwrapped(run("ranklap", "diff", "a", "b").stdout)


def test_runs_of_different_length_are_compared_by_the_iteration_too(run, tmp_path):
    save(tmp_path / "a.json", of_rank(0, {"main": 11}, loops=[loop(0, 1, 10, iterations=10)]))
    save(tmp_path / "b.json", of_rank(0, {"main": 17}, loops=[loop(0, 1, 16, iterations=20)]))
    out = unwrapped(run("ranklap", "diff", "a.json", "b.json").stdout)
    assert "B ran 20 iterations against 10, and each is 200.0 ms faster (-20.0%)" in out


def test_folders_of_rank_files_compare_by_the_mean_or_by_the_slowest_rank(run, tmp_path):
    save_job(tmp_path / "a", [{"main": 4}] * 2)
    for rank, time in enumerate([1, 1, 7]):  # Each host of one job may make up its own run_id.
        save(tmp_path / f"b/{rank}.json", of_rank(rank, {"main": time}, run_id=f"host{rank}"))
    for option, change in [([], -1), (["--time", "max"], 3)]:
        rows = csv_rows(run("ranklap", "diff", "a", "b", "-f", "csv", *option).stdout)
        assert float(rows["main"]["change_s"]) == change
    assert "ranks A: 2 B: 3" in unwrapped(run("ranklap", "diff", "a", "b").stdout)


def test_the_whole_run_is_its_slowest_rank_where_ranks_do_not_meet(run, tmp_path):
    save_job(tmp_path / "a", [{"work": 2.2}] * 2)
    save_job(tmp_path / "b", [{"work": 3.2}, {"work": 0.4}])
    result = run("ranklap", "diff", "a", "b", "--fail-above", "5%", check=False)
    assert "B is 1.00 s slower (+45.5%)" in result.stdout and result.returncode == 1


def test_the_direction_is_that_of_the_wall_times_whatever_the_ranks_shares_are(run, tmp_path):
    rng = random.Random(1)
    walls = {}
    for name in (f"case{i}" for i in range(150)):
        for side in "ab":
            ranks = rng.randint(1, 5)
            times = [rng.choice([1, 10, 100]) * rng.randint(1, 9) for _ in range(ranks)]
            walls.setdefault(name, []).append(max(times))
            for rank, time in enumerate(times):
                part = rng.random()
                paths = {rng.choice("xy"): part * time, "z": (1 - part) * time}
                fields = {"wall_ns": spread(time * SECOND, rank), "loops": [loop(rank, 0, time)]}
                profile = of_rank(rank, paths, name=name, run_id=name, world_size=ranks, **fields)
                save(tmp_path / side / f"{name}.{rank}.json", profile)
    words = {k: "slower" if b > a else "faster" if b < a else "" for k, (a, b) in walls.items()}
    assert set(words.values()) == {"slower", "faster", ""}
    for statistic in ("mean", "max"):
        options = "--time", statistic, "--fail-above", "5%"
        out = unwrapped(run("ranklap", "diff", "a", "b", *options, check=False).stdout)
        way = r"(?:unchanged|[^(]*? (slower|faster) \(\S+\))"
        found = re.findall(
            rf"(case\d+): B is {way}\. Start-up is unchanged, and stepping is {way}", out
        )
        assert {name: own for name, *own in found} == {k: [v, v] for k, v in words.items()}
        failed = re.findall(r"FAIL (case\d+): these grew [^:]*: the whole run", out)
        assert set(failed) == {name for name, (a, b) in walls.items() if b > 1.05 * a}


@pytest.mark.parametrize("total, status", [(4, 0), (6, 1)])
def test_fewer_ranks_in_a_region_change_it_only_if_its_total_changes(run, tmp_path, total, status):
    save_job(tmp_path / "a", [{"main": 9, "main/write": 1}] * 4)
    save_job(tmp_path / "b", [{"main": 9, "main/write": total}] + [{"main": 9}] * 3)
    result = run("ranklap", "diff", "a", "b", "--fail-above", "5%", check=False)
    assert result.returncode == status
    assert 'Ranks: in "main > write", 4 ranks became 1.' in result.stdout
    assert f"main > write 1.000 {total / 4:.3f}" in unwrapped(result.stdout)
    assert "4 ranks became 1" in run("ranklap", "diff", "a", "b", "-f", "html").stdout
    same = run("ranklap", "diff", "b", "b").stdout
    assert f"main > write {total:.3f} {total:.3f}" in unwrapped(same) and "became" not in same


def test_a_change_within_the_spread_of_several_runs_is_noise_and_passes_the_gate(run, tmp_path):
    a, b = save_runs(tmp_path / "a", [4, 5, 6]), save_runs(tmp_path / "b", [5.5, 6, 6.5])
    out = run("ranklap", "diff", a, b, "--fail-above", "5%").stdout
    assert "main > solve 5.000 6.000 +1.000 +20.0%" in unwrapped(out)
    assert "2.000 noise" in unwrapped(out) and "3 runs of 1 rank" in out and "PASS" in out
    listed = run("ranklap", "diff", *sorted(a.iterdir()), "--vs", *b.iterdir(), "-f", "csv")
    assert listed.stdout == run("ranklap", "diff", a, b, "-f", "csv").stdout


def test_a_change_beyond_the_spread_fails_the_gate(run, tmp_path):
    a, b = save_runs(tmp_path / "a", [4.9, 5, 5.1]), save_runs(tmp_path / "b", [5.9, 6, 6.1])
    result = run("ranklap", "diff", a, b, "--fail-above", "10%", check=False)
    assert result.returncode == 1
    assert result.stdout.partition("FAIL")[2].splitlines()[1:] == [
        "  main > solve: 1.00 s slower (+20.0%)"
    ]


@pytest.mark.parametrize(
    "solve, options, status",
    [
        (5.2, ["--fail-above", "5%"], 0),  # "tiny" grows by 12%, but is 0.1% of the run.
        (5.2, ["--fail-above", "5%", "--ignore-below", "10ms"], 1),
        (5.2, ["--fail-above", "5%", "--ignore-below", "0"], 1),
        (5.3, ["--fail-above", "5 %"], 1),
        (5.3, ["--fail-above", "5%", "--format", "html"], 1),
        (9.0, ["--fail-above=150%"], 0),
        (1.0, ["--fail-above", "0%"], 0),
        (9.0, [], 0),
        (5.0, ["--fail-above", "0.05"], 2),
        (5.0, ["--fail-above", ""], 2),
    ],
)
def test_the_gate_fails_on_growth_that_matters(run, tmp_path, solve, options, status):
    a, b = save_runs(tmp_path / "a", [5]), save_runs(tmp_path / "b", [solve])
    assert run("ranklap", "diff", a, b, *options, check=False).returncode == status


def test_components_are_compared_by_name_and_a_lone_one_whatever_its_name(run, tmp_path):
    for side, names in [("a", ["ocean", "ice"]), ("b", ["ocean", "land"])]:
        for rank, name in enumerate(names):
            save(tmp_path / side / f"{name}.json", of_rank(rank, {"main": 1}, name=name))
    out = run("ranklap", "diff", "a", "b").stdout
    assert "ocean: B is unchanged" in out
    assert 'Only A has the component "ice"' in out and 'Only B has the component "land"' in out
    assert "ice and land: B is" in run("ranklap", "diff", "a/ice.json", "b/land.json").stdout
    unmatched = run("ranklap", "diff", "a", "b/land.json", check=False)
    assert unmatched.returncode == 2 and "no usable component of the same name" in unmatched.stderr


def test_the_gate_does_not_pass_a_component_that_b_lacks(run, tmp_path):
    save(save_job(tmp_path / "a", [{"main": 1}]) / "ice.json", of_rank(1, {"main": 1}, name="ice"))
    save_job(tmp_path / "b", [{"main": 1}])
    result = run("ranklap", "diff", "a", "b", "--fail-above", "5%", check=False)
    assert result.returncode == 1 and "FAIL ice" in result.stdout


def test_the_gate_does_not_pass_a_run_that_was_quick_because_it_died(run, tmp_path):
    save(tmp_path / "a.json", of_rank(0, {"main": 9}))
    save(tmp_path / "b.json", of_rank(0, {"main": 1}, reason="SIGSEGV"))
    result = run("ranklap", "diff", "a.json", "b.json", "--fail-above", "5%", check=False)
    assert result.returncode == 1 and "FAIL ocean: a run of B did not finish" in result.stdout
    assert "PASS" not in result.stdout


def test_a_side_that_lacks_ranks_says_so(run, tmp_path):
    save(tmp_path / "a.json", of_rank(0, {"main": 1}))
    save(tmp_path / "b.json", of_rank(0, {"main": 1}, missing_ranks=[1, 2]))
    assert "B: Missing from ocean: ranks 1-2" in run("ranklap", "diff", "a.json", "b.json").stdout
