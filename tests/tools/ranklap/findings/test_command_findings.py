"""The findings and efficiencies of profiles with chosen numbers."""

import collections
import itertools
import json
import random
import re

import pytest

from findings import FAULTS, diff_findings, findings_in, report_findings
from profiles import SECOND, csv_rows, load_valid, measure, of_rank, save, spread, unwrapped

MIB = 2**20
VIEWS = [["--depth", "1"], ["--depth", "2"], ["--flat"], ["--exclude", "startswith(MPI_),solve"]]


def with_mpi_times(profile):
    """Adds what profile.mpi records to one rank's profile, whose MPI calls have MPI's names."""
    (rank,), regions = profile["ranks"], profile["regions"]
    in_calls = collections.Counter()
    for region in (region for region in regions if region["name"].startswith("MPI_")):
        region["kind"], time = "mpi", region["self_ns"]["max"]
        while region["parent"] is not None:
            in_calls[region["parent"]] += time
            region = regions[region["parent"]]
    for index, time in in_calls.items():
        regions[index]["outside_mpi_ns"] = spread(
            regions[index]["inclusive_ns"]["max"] - time, rank
        )
    times = {"inside": in_calls[0], "outside": regions[0]["inclusive_ns"]["max"] - in_calls[0]}
    profile["measures"] = {
        f"mpi.time.{name}": {**measure(ns, rank, unit="ns"), "per_rank": [[rank, ns]]}
        for name, ns in times.items()
    }
    return profile


def solver_rank(rank, solve, step, timed_mpi, counters, **fields):
    """A rank that computes in "solve", and then is in MPI for the rest of the step."""
    times = {"main": step, "main/step": step, "main/step/solve": solve}
    times["main/step/MPI_Allreduce" if timed_mpi else "main/step/sum"] = step - solve
    profile = of_rank(rank, times, {"main/step/solve": counters} if counters else None, **fields)
    return with_mpi_times(profile) if timed_mpi else profile


@pytest.fixture
def findings_of(run, tmp_path):
    """Takes each rank's inclusive times in a run of 10 s, and the CPU times of measured paths."""

    def report(times, cpu_times=None):
        for rank, own in enumerate(times):
            counters = {
                f"main{path}": {"cpu.time": measure(round(time * SECOND), rank, unit="ns")}
                for path, time in (cpu_times[rank] if cpu_times else {}).items()
            }
            paths = {"main": 10, **{f"main{path}": time for path, time in own.items()}}
            profile = of_rank(rank, paths, counters, hosts={"n": [rank]})
            save(tmp_path / f"{rank}.json", with_mpi_times(profile))
        return report_findings(run, ".")

    return report


@pytest.fixture
def job(tmp_path):
    """Saves rank files, two ranks to a host. `cores` and each counter have a value a rank."""

    def save_ranks(work, name="job", step=None, mpi=False, cores=None, counters=None, run_id="r"):
        for rank, solve in enumerate(work):
            own = {
                key: {**measure(round(values[rank]), rank), "has_rate": key == "cells"}
                for key, values in (counters or {}).items()
            }
            fields = {"world_size": len(work), "run_id": run_id}
            if cores:
                fields["placement"] = [{"cores": cores[rank], "threads": 1, "ranks": [rank]}]
            profile = solver_rank(rank, solve, step or max(work) + 0.1, mpi, own, **fields)
            save(tmp_path / name / f"{run_id}.{rank}.json", profile)
        return name

    return save_ranks


def cpu(*seconds, preemptions=1000):
    counts = [preemptions] * len(seconds)
    return {"cpu.time": [time * SECOND for time in seconds], "cpu.preemptions": counts}


def crowded_ranks(placements):
    """The smallest set of ranks whose threads outnumber their cores by the most."""

    def excess(ranks):
        cores = set().union(*(placements[rank][0] for rank in ranks))
        return sum(placements[rank][1] for rank in ranks) - len(cores)

    sizes = range(len(placements) + 1)
    subsets = (s for size in sizes for s in itertools.combinations(range(len(placements)), size))
    return set(max(subsets, key=excess))


def ranks_named_in(text):
    found = set()
    for ranges in re.findall(r"ranks? ([\d,-]+)", text):
        for ends in (part.split("-") for part in ranges.split(",")):
            found |= set(range(int(ends[0]), int(ends[-1]) + 1))
    return found


def test_shared_core_names_exactly_the_ranks_that_lack_cores(run, tmp_path):
    rng = random.Random(1)
    expected = {}
    for name in (f"case{i}" for i in range(150)):
        placements = [
            (rng.sample(range(7), rng.choice([1, 1, 2, 2, 3])), rng.choice([1, 1, 1, 2]))
            for _ in range(rng.randint(1, 6))
        ]
        expected[name] = crowded_ranks(placements)
        for rank, (cores, threads) in enumerate(placements):
            placement = {"cores": ",".join(map(str, cores)), "threads": threads, "ranks": [rank]}
            fields = {"name": name, "run_id": name, "hosts": {"n": [rank]}}
            profile = of_rank(rank, {"main": 1}, placement=[placement], **fields)
            save(tmp_path / f"{name}.{rank}.json", profile)
    reports = re.split(r"(?m)^(case\d+): ", run("ranklap", "report", ".").stdout)
    named = {
        name: ranks_named_in(unwrapped(text).partition("Shared core:")[2])
        for name, text in zip(reports[1::2], reports[2::2])
    }
    assert named == expected
    assert 30 < sum(map(bool, expected.values())) < 120


def test_the_same_core_on_different_hosts_is_not_shared(run, job):
    assert "Shared core" not in report_findings(run, job([4] * 4, cores="0101"))


def test_components_of_one_launch_share_cores_with_each_other(run, tmp_path):
    for name, rank in [("ocean", 0), ("timers", 0), ("ice", 1)]:
        placement = [{"cores": "3", "threads": 1, "ranks": [rank]}]
        profile = of_rank(rank, {"main": 1}, name=name, placement=placement)
        save(tmp_path / f"{name}.json", profile)
    assert run("ranklap", "report", ".").stdout.count("0-1 on n0 have 1 core for 2 threads") == 3
    assert "Shared core" not in run("ranklap", "report", "ocean.json", "timers.json").stdout


def test_ranks_that_moved_between_restart_segments_are_not_said_to_share(run, tmp_path):
    for segment, rank in itertools.product(range(2), range(2)):
        fields = {"run_id": f"r{segment}", "hosts": {f"n{(rank + segment) % 2}": [rank]}}
        placement = [{"cores": "0", "threads": 1, "ranks": [rank]}]
        profile = of_rank(rank, {"main": 1}, placement=placement, **fields)
        save(tmp_path / f"{segment}.{rank}.json", profile)
    out = run("ranklap", "report", ".", "--sum").stdout
    assert "2 ranks on 2 hosts, 2.00 s" in out and "Shared core" not in out


@pytest.mark.parametrize(
    "cores, counters, topic, words",
    [
        ("0001", None, "Shared core", "profile.cpu would tell whether it also has more work."),
        ("0001", cpu(4, 4, 4, 4), "Shared core", 'probably why "main > step > solve" loses 2.05 s'),
        ("0001", cpu(2, 6, 4, 4), "Imbalance", "it uses 2.00 s more CPU time"),
        ("0001", cpu(0.01, 0.01, 0.01, 0.01), "Imbalance", "is off the CPU for longer"),
        ("0101", {"cells": [50, 50, 50, 50]}, "Imbalance", "Its whole host is slow"),
        ("0101", {"cells": [79, 81, 40, 40]}, "Imbalance", 'it counts 81 of "cells"'),
    ],
)
def test_an_imbalance_is_put_down_to_what_the_data_shows(run, job, cores, counters, topic, words):
    found = report_findings(run, job([7.9, 8.1, 4.1, 4.1], cores=cores, counters=counters))
    assert words in found[topic]
    assert ("Imbalance" in found) == (topic == "Imbalance")
    assert ("Slow host" in found) == ("host" in words)


@pytest.mark.parametrize(
    "of_slowest, words",
    [(10, "it uses 2.00 s more CPU time"), (6, "so the rank is off the CPU for longer")],
)
def test_spinning_in_mpi_calls_too_short_to_measure_is_not_work(findings_of, of_slowest, words):
    times = [{"/solve": 10, "/solve/MPI_Allreduce": wait} for wait in (5, 1)]
    found = findings_of(times, [{"/solve": 10}, {"/solve": of_slowest}])
    assert found["Imbalance"].startswith('"main > solve" loses 2.00 s')
    assert words in found["Imbalance"]


def test_uneven_work_in_calls_too_short_to_measure_is_told_from_the_parent(findings_of):
    times = [{"/flux": work, "/MPI_Barrier": 10 - work} for work in (4, 8)]
    assert "it uses 2.00 s more CPU time" in findings_of(times, [{"": 10}] * 2)["Imbalance"]


def test_work_that_one_rank_does_alone_is_uneven_work(findings_of):
    times = [{"/output": 4, "/MPI_Barrier": 0.1}, {"/MPI_Barrier": 4.1}, {"/MPI_Barrier": 4.1}]
    found = findings_of(times, [{"": 5, **own} for own in times])
    assert "it uses 2.67 s more CPU time" in found["Imbalance"]
    assert found["Few ranks"].startswith('"main > output" runs on only 1 of 3 ranks')


@pytest.mark.parametrize(
    "slowest, other",
    [
        ({"/MPI_Send": 0.1}, {"/MPI_Recv": 4.1}),
        (
            {f"/MPI_{call}": 0.1 for call in ("Recv", "Wait", "Bcast", "Barrier", "Scan")},
            {"/MPI_Recv": 1.3, **{f"/MPI_{c}": 0.8 for c in ("Wait", "Bcast", "Barrier", "Scan")}},
        ),
    ],
    ids=["in-a-call-that-the-slowest-never-makes", "in-many-calls"],
)
def test_waiting_is_found_wherever_in_mpi_it_is(findings_of, slowest, other):
    waiting = findings_of([slowest, other, other])["Waiting"]
    assert waiting.startswith(
        "the others spend 4.00 s (40.0% of the run) longer in MPI than rank 0"
    )
    assert '"main > MPI_Recv"' in waiting


@pytest.mark.parametrize(
    "work", [[{"/land": 2, "/sea": 7}, {"/land": 7, "/sea": 2}], [{"/land": 9}, {"/sea": 9}]]
)
def test_ranks_with_different_work_of_the_same_length_are_balanced(findings_of, work):
    assert not FAULTS & set(findings_of([{**own, "/MPI_Barrier": 0.1} for own in work]))


def test_a_slow_host_finding_asks_for_a_count_only_if_there_is_none(run, job):
    work = [4, 4, 6, 6]
    assert "RANKLAP_COUNT would tell" in report_findings(run, job(work))["Slow host"]
    counted = report_findings(run, job(work, counters={"cells": [50, 51, 50, 50]}))
    assert 'The count of "cells" does not account for that' in counted["Slow host"]


def test_uneven_work_still_shows_where_all_ranks_share_all_cores(run, tmp_path):
    for rank, solve in enumerate([4, 4, 8, 4]):
        placement = [{"cores": "0-1", "threads": 1, "ranks": [rank]}]
        profile = solver_rank(rank, solve, 8, False, {}, placement=placement, hosts={"n": [rank]})
        save(tmp_path / f"{rank}.json", profile)
    found = report_findings(run, ".")
    assert "ranks 0-3 on n have 2 cores for 4 threads: cores 0-1." in found["Shared core"]
    assert "or the rank waits for a core; profile.cpu would tell." in found["Imbalance"]


@pytest.mark.parametrize(
    "work, hosts",
    [
        ([4, 4.1, 6, 6.1], "n1"),
        ([4, 4, 4, 4, 6, 6, 4, 4, 7, 7], "n4 n2"),
        ([4, 4, 4, 8, 4, 4], ""),
        ([4, 5, 6, 7], ""),
        ([4, 4, 4, 4, 8], ""),
        ([4, 4, 4.1, 4.1], ""),
    ],
)
@pytest.mark.parametrize("mpi", [False, True])
def test_a_host_is_slow_only_if_its_ranks_are_slow_together(run, job, work, hosts, mpi):
    text = report_findings(run, job(work, mpi=mpi)).get("Slow host", "")
    assert re.findall(r"\bn\d", text) == hosts.split()


@pytest.mark.parametrize("mpi, merge", [(False, []), (False, ["--per-rank"]), (True, [])])
def test_a_merged_profile_shows_a_slow_host_or_names_the_option_that_would(run, job, mpi, merge):
    run("ranklap", "merge", job([4, 4, 6, 6, 4, 4], mpi=mpi), *merge, "-o", "all.json")
    found = report_findings(run, "all.json")
    if mpi or merge:
        assert re.match(r"on n1, all 2 ranks .* take 6.00 s against 4.00 s", found["Slow host"])
    else:
        assert "per_rank or profile.mpi would tell" in found["Imbalance"]
        assert "Slow host" not in found


@pytest.mark.parametrize("mpi", [False, True])
@pytest.mark.parametrize("summed", [[], ["--sum"]])
def test_no_view_changes_the_findings(run, job, mpi, summed):
    counters = {**cpu(2, 2, 4, 4), "io.bytes.written": [50 * MIB] * 4, "mem.growth": [99 * MIB] * 4}
    for run_id in ("a", "b") if summed else ("a",):
        job([4, 4, 6, 6], step=9, mpi=mpi, cores="0101", counters=counters, run_id=run_id)
    run("ranklap", "merge", "job", *summed, "-o", "all.json")
    for path in ("job", "all.json"):
        found = report_findings(run, path, *summed)
        assert {"Imbalance", "Waiting", "Off the CPU", "I/O", "Memory"} <= set(found)
        for view in VIEWS:
            assert report_findings(run, path, *summed, *view) == found


def test_on_the_page_a_finding_points_to_the_nearest_region_that_is_shown(run, job):
    page = run("ranklap", "report", job([4, 8]), "--depth", "2", "-f", "html").stdout
    (data,) = json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])[
        "components"
    ]
    assert data["findings"][0]["topic"] == "Imbalance"
    assert data["regions"]["name"][data["findings"][0]["region"]] == ["step"]


@pytest.mark.parametrize("mpi", [False, True])
def test_ranks_that_differ_by_chance_give_no_finding_of_a_fault(run, job, mpi):
    counters = {**cpu(9.9, 9.9, 9.9, 9.9), "io.bytes.read": [MIB] * 4, "mem.growth": [MIB] * 4}
    found = report_findings(
        run, job([10, 10.3, 10.1, 10], mpi=mpi, cores="0101", counters=counters)
    )
    assert not FAULTS & set(found) and "Balance" in found


@pytest.mark.parametrize(
    "counters, words",
    [
        (cpu(2, 2), "preempted 2000 times, so other threads or processes probably use its core"),
        (cpu(2, 2, preemptions=2), "so it sleeps or is blocked. profile.io would tell whether"),
        ({**cpu(2, 2, preemptions=2), "io.bytes.read": [512, 512]}, "reads and writes 1.0 KiB"),
    ],
)
def test_time_off_the_cpu_is_told_apart_by_preemptions_and_io(run, job, counters, words):
    text = report_findings(run, job([8, 8], counters=counters))["Off the CPU"]
    assert '"main > step > solve" spends 6.00 s' in text and words in text


@pytest.mark.parametrize(
    "queued, topic, words",
    [
        (0.1, "Off the CPU", "it sleeps or is blocked"),
        (6, "Waiting for a core", 'no core for 6.00 s (75.0% of the run). "main" loses the most'),
    ],
)
def test_the_time_in_the_queue_tells_short_sleeps_from_preemptions(
    run, tmp_path, queued, topic, words
):
    counters = {"cpu.time": measure(2 * SECOND, 0), "cpu.preemptions": measure(1000, 0)}
    ns = round(queued * SECOND)
    measures = {"cpu.rank.queued": {**measure(ns, 0, unit="ns"), "per_rank": [[0, ns]]}}
    save(tmp_path / "p.json", of_rank(0, {"main": 8}, {"main": counters}, measures=measures))
    found = report_findings(run, "p.json")
    assert list(found) == [topic] and words in found[topic]


@pytest.mark.parametrize("threads", [1, 2])
def test_the_losses_of_threads_that_run_side_by_side_are_not_added_up(run, tmp_path, threads):
    for rank, time in enumerate([9.2, 10]):
        counters = dict.fromkeys("ab", {"cpu.time": measure(SECOND, rank)})
        placement = [{"cores": f"{2 * rank}-{2 * rank + 1}", "threads": threads, "ranks": [rank]}]
        fields = {"placement": placement, "wall_ns": spread(10 * SECOND, rank)}
        save(tmp_path / f"{rank}.json", of_rank(rank, {"a": time, "b": time}, counters, **fields))
    found = report_findings(run, ".")
    assert ("Imbalance" in found) == ("In all regions" in found["Off the CPU"]) == (threads == 1)


def test_time_in_mpis_file_calls_is_not_put_down_to_messages(findings_of):
    text = findings_of([{"/MPI_File_write_all": 6}] * 2)["Communication"]
    assert text.endswith("That call is file I/O. profile.io would tell how many bytes.")


def test_short_calls_whose_cpu_time_stays_with_the_parent_are_not_off_the_cpu(run, tmp_path):
    counters = {"main": {"cpu.time": measure(10 * SECOND, 0, unit="ns")}}
    profile = of_rank(0, {"main": 10, "main/flux": 8}, counters)
    assert "Off the CPU" not in report_findings(run, save(tmp_path / "p.json", profile))
    counters["main"]["cpu.time"] = measure(6 * SECOND, 0, unit="ns")
    found = report_findings(run, save(tmp_path / "p.json", profile))
    assert '"main" spends 4.00 s' in found["Off the CPU"]


def test_the_table_ends_with_the_efficiencies_of_the_regions_and_the_run(run, job):
    table, _, rest = run("ranklap", "report", job([2, 6], step=10, mpi=True)).stdout.partition(
        "\n\n"
    )
    assert [unwrapped(line) for line in table.splitlines()[-3:]] == [
        '"main" 40% 67% 60%',
        '"main > step" 40% 67% 60%',
        "Parallel efficiency 40%: load balance 67%, communication 60%.",
    ]
    assert "MPI would take 4.00 s (40.0% of the run)" in findings_in(rest)["Communication"]
    assert "efficiency" not in run("ranklap", "report", "job/r.0.json").stdout


@pytest.mark.parametrize("view", [[], ["--flat"], ["--exclude", "a,b"]])
def test_a_regions_efficiency_is_exact_in_any_merge_with_each_ranks_times(run, tmp_path, view):
    """Rank 2 makes no MPI calls in "a > halo"."""
    for rank, (in_a, in_b) in enumerate([(3, 1), (1, 2), (0, 1)]):
        profile = solver_rank(rank, 1, 2, True, {})
        profile["regions"] = of_rank(rank, {"a": 4, "a/halo": 4, "b": 4, "b/halo": 4})["regions"]
        for region, mpi in zip(profile["regions"], (in_a, in_a, in_b, in_b)):
            if mpi:
                region["outside_mpi_ns"] = spread((4 - mpi) * SECOND, rank)
        save(tmp_path / "job" / f"{rank}.json", profile)
    run("ranklap", "merge", "job", "--per-rank", "-o", "rows.json")
    load_valid(tmp_path / "rows.json")
    outside, elapsed, path = ([4, 5, 7], 8, "halo") if view else ([1, 3, 4], 4, "a > halo")
    for source in ("job", "rows.json"):
        result = run("ranklap", "report", source, "-f", "csv", *view)
        row = csv_rows(result.stdout)[path]
        assert float(row["load_balance"]) == round(sum(outside) / 3 / max(outside), 4)
        assert float(row["communication_efficiency"]) == max(outside) / elapsed
        assert result.stderr == ""


@pytest.mark.parametrize(
    "placement, message",
    [
        ([{"cores": "0-", "threads": 1, "ranks": [0]}], "must list cores below 8192"),
        ([{"cores": "first", "threads": 1, "ranks": [0]}], "must list cores below 8192"),
        ([{"cores": "0", "threads": 0, "ranks": [0]}], "threads"),
        ([{"cores": "0", "threads": 1, "ranks": [5]}], "placement names rank 5"),
        ([{"cores": core, "threads": 1, "ranks": [0]} for core in "01"], "the same rank twice"),
    ],
)
def test_a_damaged_placement_is_refused_with_its_cause(run, tmp_path, placement, message):
    save(tmp_path / "p.json", of_rank(0, {"main": 1}, placement=placement))
    result = run("ranklap", "report", "p.json", check=False)
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.parametrize(
    "b, changed",
    [
        ({}, []),
        ({"step": 8}, ["Waiting", "Communication"]),
        ({"work": [2, 6, 4, 4], "step": 7}, ["Imbalance", "Waiting"]),
        ({"work": [6] * 4, "step": 7, "cpu": [6] * 4}, ["Work"]),
        ({"cpu": [2] * 4}, ["Off the CPU"]),
        ({"written": 500 * MIB}, ["I/O"]),
        ({"growth": 500 * MIB}, ["Memory"]),
        ({"cores": "0001"}, ["Shared core"]),
        ({"work": [2, 2, 6, 6], "step": 7, "cpu": [2, 2, 6, 6]}, ["Slow host", "Waiting"]),
    ],
)
def test_diff_names_the_causes_that_changed_and_no_others(run, job, b, changed):
    def side(name, work=(4,) * 4, step=5, cores="0101", written=MIB, growth=MIB, **more):
        counters = {"io.bytes.written": [written] * 4, "mem.growth": [growth] * 4}
        counters.update(cpu(*more.get("cpu", work)))
        return job(work, name, step, True, cores, counters)

    found = diff_findings(run, side("a"), side("b", **b))
    assert list(found) == [*changed, "Causes", "Efficiency"]
    assert found["Causes"] == ("no other changed." if changed else "none changed.")
    assert found["Efficiency"].startswith("A has 80%: load balance 100%, communication 80%.")


def test_diff_names_a_change_in_the_time_to_start_mpi(run, tmp_path):
    for name, time in {"a": 1, "b": 3}.items():
        profile = solver_rank(0, 8, 9, True, {}, world_size=1)
        profile["regions"].append({**of_rank(0, {"MPI_Init": time})["regions"][0], "kind": "mpi"})
        save(tmp_path / f"{name}.json", profile)
    found = diff_findings(run, "a.json", "b.json")
    assert list(found) == ["Starting MPI", "Causes", "Efficiency"]
    assert found["Starting MPI"].endswith("rose from 1.00 s to 3.00 s.")


def test_diff_leaves_out_noise_and_names_the_options_that_a_side_lacks(run, job):
    for name, steps in {"a": (5, 8), "b": (6, 9), "c": (15, 16)}.items():
        for step in steps:
            job([4, 4], name, step, True, run_id=f"{name}{step}")
    found = diff_findings(run, "a", "b")
    assert list(found) == ["Causes", "Efficiency"]
    assert "Give both sides profile.cpu, profile.io and profile.memory" in found["Causes"]
    assert "rose from 2.50 s to 11.50 s" in diff_findings(run, "a", "c")["Communication"]
    assert "Communication" in run("ranklap", "diff", "a", "c", "-f", "html").stdout


@pytest.mark.parametrize("extra, topics", [(0, set()), (8, {"Imbalance", "Waiting"})])
def test_saves_of_different_moments_are_no_imbalance(run, tmp_path, extra, topics):
    for rank, wall in enumerate([10, 11, 12, 13]):
        solve = 0.9 * wall - (0 if rank == 3 else extra)
        fields = {"reason": "checkpoint", "wall_ns": spread(wall * SECOND, rank)}
        save(tmp_path / f"{rank}.json", solver_rank(rank, solve, wall, True, None, **fields))
    found = report_findings(run, ".")
    assert "up to 3.00 s" in found["Uneven saves"] and FAULTS & set(found) == topics
