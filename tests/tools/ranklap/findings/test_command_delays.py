"""Waiting for a core, sleep and I/O, in profiles of runs of 10 s with chosen numbers."""

import random
import re

import pytest

from findings import FAULTS, amount_after, diff_findings, findings_in, report_findings
from profiles import SECOND, load_valid, measure, of_rank, save, spread, unwrapped

MIB = 2**20
TIMES = "queued", "asleep", "system"
BYTES = "read", "written", "stored"


def listed(amount, rank, unit):
    return {**measure(round(amount), rank, unit=unit), "per_rank": [[rank, round(amount)]]}


@pytest.fixture
def job(tmp_path):
    """Saves the ranks of a program without annotations. Each list has a value for each rank."""

    def save_ranks(in_mpi, name="job", cores=None, call="MPI_Wait", spins=False, **usage):
        for rank, time in enumerate(in_mpi):
            own = {key: values[rank] for key, values in usage.items()}
            fields = {
                "name": name,
                "run_id": name,
                "world_size": len(in_mpi),
                "wall_ns": spread(10 * SECOND, rank),
                "measures": {
                    "mpi.time.inside": listed(time * SECOND, rank, "ns"),
                    "mpi.time.outside": listed((10 - time) * SECOND, rank, "ns"),
                },
                "rank_usage": {
                    **{key: listed(own.get(key, 0) * SECOND, rank, "ns") for key in TIMES},
                    **{key: listed(own.get(key, 0) * MIB, rank, "bytes") for key in BYTES},
                },
            }
            if cores:
                fields["placement"] = [{"cores": cores[rank], "threads": 1, "ranks": [rank]}]
            profile = of_rank(rank, {call: time}, **fields)
            profile["regions"][0]["kind"] = "mpi"
            if spins:
                profile["code"] = {"cpu_ns": 10 * SECOND}
                profile["regions"][0]["samples"] = {"0": [["0", 100, round(time * SECOND)]]}
            save(tmp_path / name / f"{rank}.json", profile)
        return name

    return save_ranks


CORE, SHARED, ASLEEP = "Waiting for a core", "Shared core", "Off the CPU"
FILES = {"written": [900, 0], "stored": [900, 0]}
CASES = {
    "others take all cores": ([9, 9], {"queued": [8.6, 8.6]}, [CORE]),
    "others take one core": ([0.5, 5], {"queued": [5, 0]}, [CORE]),
    "others take one host": ([0.5, 0.5, 5, 5, 5, 5], {"queued": [5, 5, 0, 0, 0, 0]}, [CORE]),
    "a slow host": ([0.5, 0.5, 5, 5, 5, 5], {}, ["Slow host", "Imbalance", "Waiting"]),
    "one core for two": ([6, 7], {"queued": [5, 5], "cores": "00"}, [SHARED, CORE]),
    "one core is enough": ([0, 0], {"asleep": [9, 9], "cores": "00"}, [ASLEEP, SHARED]),
    "only an idle rank is queued": ([0.1, 8], {"queued": [0, 7]}, ["Imbalance", "Waiting"]),
    "uneven work on busy cores": ([0.1, 9], {"queued": [2, 2]}, ["Imbalance", "Waiting", CORE]),
    "a slow network on busy cores": ([7, 7], {"queued": [0.6, 0.6]}, ["Communication", CORE]),
    "one rank sleeps": ([0.5, 5], {"asleep": [4.5, 0]}, [ASLEEP]),
    "all ranks sleep": ([0.5, 0.5], {"asleep": [4, 4]}, [ASLEEP]),
    "MPI sleeps as it waits": ([6, 6], {"asleep": [6, 6]}, ["Communication"]),
    "ranks take turns to sleep": ([3, 3], {"asleep": [3, 3], "spins": True}, [ASLEEP]),
    "one rank writes": ([0.5, 5], {"system": [2, 0], "asleep": [2.5, 0], **FILES}, ["I/O"]),
    "MPI writes": ([6, 6], {"call": "MPI_File_write_all", **FILES}, ["I/O"]),
    "sockets": (
        [6, 6],
        {"system": [7, 7], "written": [900] * 2, "read": [900] * 2},
        ["Communication"],
    ),
    "sleep and a small file": ([0, 0], {"asleep": [5, 5], "written": [9, 0]}, [ASLEEP]),
    "nothing": ([0.5, 0.6], {"queued": [0.1, 0.1], "system": [3, 3]}, []),
}


@pytest.mark.parametrize("in_mpi, usage, topics", CASES.values(), ids=CASES)
def test_each_cause_is_named_in_the_order_of_its_time_and_no_other(run, job, in_mpi, usage, topics):
    found = report_findings(run, job(in_mpi, **usage))
    assert [topic for topic in found if topic in FAULTS] == topics


def test_waiting_for_a_core_names_the_rank_its_time_and_the_hosts(run, job, tmp_path):
    text = report_findings(run, job([0.5, 0.5, 5, 5], queued=[4.8, 5, 0, 0.2]))[CORE]
    assert text.startswith("rank 1 on n0 is ready to run but has no core for 5.00 s (50.0% of")
    assert "Only ranks on n0 wait" in text and "why rank 0 is the slowest outside MPI" in text
    load_valid(tmp_path / "job/0.json")


def test_communication_is_left_with_the_time_that_no_queue_explains(run, job):
    text = report_findings(run, job([7, 7], queued=[0.6, 0.6]))["Communication"]
    assert amount_after("MPI would take", text) == 5.8 and amount_after("leaves out", text) == 1.2


def test_shared_cores_account_for_no_queue_while_their_ranks_sleep(run, job):
    text = report_findings(run, job([0, 0], queued=[3, 3], asleep=[6, 6], cores="00"))[CORE]
    assert amount_after("cores account for", text) == 2 and "Look for other processes" in text


@pytest.mark.parametrize(
    "call, queued, is_named",
    [("MPI_Init", 0, True), ("MPI_Init", 7, False), ("MPI_Finalize", 0, False)],
)
def test_a_long_start_of_mpi_is_a_finding_unless_a_queue_explains_it(
    run, job, call, queued, is_named
):
    found = report_findings(run, job([7, 7], call=call, queued=[queued] * 2))
    assert ("Starting MPI" in found) == (list(found)[0] == "Starting MPI") == is_named


@pytest.mark.parametrize(
    "regions, stored, finding, note",
    [
        ({"halo": (900, 900)}, 0, None, None),
        ({}, 0, None, None),
        ({"halo": (900, 900), "output": (0, 100)}, 100, '"output" writes 200.0 MiB over', None),
        ({"send": (0, 900)}, 0, "perhaps through MPI's sockets", "1.8 GiB read"),
        ({"halo": (900, 900)}, 100, "the ranks write 200.0 MiB", "200.0 MiB written"),
    ],
)
def test_the_bytes_of_mpis_sockets_are_no_io(run, tmp_path, regions, stored, finding, note):
    """Each rank exchanges 900 MiB, and each region has what it reads and writes."""
    for rank in 0, 1:

        def amounts(names, values):
            return {name: listed(value * MIB, rank, "bytes") for name, value in zip(names, values)}

        fields = {
            "world_size": 2,
            "counters": {
                name: amounts(["io.bytes.read", "io.bytes.written"], own)
                for name, own in regions.items()
            },
            "measures": amounts(["io.rank.read", "io.rank.written"], [900, 900 + stored]),
            "rank_usage": amounts(BYTES, [900, 900 + stored, stored]),
        }
        save(
            tmp_path / f"{rank}.json",
            of_rank(rank, dict.fromkeys(["solve", *regions], 3), **fields),
        )
    text = report_findings(run, ".").get("I/O")
    assert finding in text if finding else text is None
    noted = re.search(r"(?m)^(.*) are in no region", run("ranklap", "report", ".").stdout)
    assert (noted and noted[1]) == note


def test_a_merge_without_each_ranks_values_blames_no_work(run, tmp_path):
    for rank, (time, queued) in enumerate([(4, 0), (8, 3.9), (7.9, 4), (4, 0), (4, 0), (4, 0)]):
        usage = {"queued": measure(round(queued * SECOND), rank, unit="ns")}
        fields = {"rank_usage": usage, "hosts": {"n": [rank]}}
        save(tmp_path / f"{rank}.json", of_rank(rank, {"main": 8, "main/solve": time}, **fields))
    found = report_findings(run, ".")
    assert set(found) & FAULTS == {CORE} and found[CORE].startswith("rank 2 on n ")


def test_the_causes_of_random_runs_are_sorted_and_fit_into_the_run(run, job):
    rng = random.Random(1)
    for name in (f"case{i}" for i in range(100)):
        ranks = rng.choice([2, 3, 5])
        parts = [[rng.choice([0, 1, 1]) * rng.random() for _ in range(ranks)] for _ in range(3)]
        scales = [rng.choice([0, 1, 3]) for _ in parts]
        work, queued, asleep = ([s * x for x in part] for s, part in zip(scales, parts))
        in_mpi = [9.5 - sum(own) for own in zip(work, queued, asleep)]
        job(in_mpi, name, queued=queued, asleep=asleep, spins=True)
    out = run("ranklap", "report", *(f"case{i}" for i in range(100))).stdout
    seen = set()
    for report in re.split(r"(?m)^case\d+: ", out)[1:]:
        shares = []
        for topic, text in findings_in(report.strip().split("\n\n")[-1]).items():
            if topic in {CORE, ASLEEP, "Communication", "Imbalance"}:
                seen.add(topic)
                others = 10 * amount_after("Of the loss,", text) if "Of the loss" in text else 0
                shares.append(float(re.search(r"\(([\d.]+)% of the run", text)[1]) - others)
        assert all(a >= 0.89 * b for a, b in zip(shares, shares[1:])), report
        assert sum(shares) <= 100, report
    assert len(seen) == 4


@pytest.mark.parametrize(
    "case, topics",
    [
        ("others take all cores", [CORE]),
        ("others take one core", [CORE]),
        ("one rank sleeps", [ASLEEP]),
        ("one rank writes", ["I/O"]),
    ],
)
def test_diff_blames_a_delay_and_not_what_follows_from_it(run, job, case, topics):
    in_mpi, usage, _ = CASES[case]
    found = diff_findings(run, job([0.5, 0.5], "a"), job(in_mpi, "b", **usage))
    assert [topic for topic in found if topic in FAULTS] == topics


def test_time_that_has_few_samples_is_not_put_down_to_their_functions(run, job):
    text = report_findings(run, job([1, 1], spins=True))["Most self time"]
    assert text.endswith("of the run). Its samples cover only 0% of that time.")


def test_time_outside_all_regions_is_the_most_self_time_if_it_is(run, job):
    found = report_findings(run, job([0.3, 0.3], call="MPI_Init"))
    assert found["Most self time"].startswith('"(outside regions)", 9.70 s (97.0% of the run).')


@pytest.mark.parametrize("solves", [[6, 3], [6, 0]])
def test_a_finding_and_the_table_give_one_share_for_one_time(run, tmp_path, solves):
    for rank, (wall, solve) in enumerate(zip([7, 3.5], solves)):
        times = {"main": wall, **({"main/solve": solve} if solve else {})}
        save(tmp_path / f"{rank}.json", of_rank(rank, times))
    out = run("ranklap", "report", ".").stdout
    share = re.search(r"(?m)^  solve +\S+ +\S+ +\S+ +(\S+)", out)[1]
    assert re.search(
        rf'Most self time: "main > solve", [^(]* \({share}% of the run', unwrapped(out)
    )
