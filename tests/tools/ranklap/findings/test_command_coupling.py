"""Who waits for whom in a coupled job, in profiles of runs of 10 s with chosen numbers."""

import itertools
import random
import re

import pytest

from findings import FAULTS, amount_after, diff_findings, findings_in, report_findings
from profiles import SECOND, count, measure, of_rank, save, spread


def listed(seconds, rank):
    time = round(seconds * SECOND)
    return {**measure(time, rank, unit="ns"), "per_rank": [[rank, time]]}


def part(name, work, **changes):
    """`work` has each rank's seconds outside MPI, and `own` those on the program's communicator.
    `more` gives the seconds of further regions for a rank, and `host` its host."""
    usual = dict(own=0, elapsed=10, call="MPI_Allreduce", calls=100, longest=0, loop=None)
    usual.update(more=lambda rank: {}, host=lambda rank: name, usage=None, metadata=None)
    return {**usual, "name": name, "work": work, **changes}


def calling(*names):
    return lambda rank: dict.fromkeys(names, 0.001)


def save_rank(path, rank, ranks, program, **fields):
    work, elapsed = program["work"][ranks.index(rank)], program["elapsed"]
    if isinstance(elapsed, list):
        elapsed = elapsed[ranks.index(rank)]
    inside = elapsed - work
    own = min(program["own"] + max(program["work"]) - work, inside)
    usage = {f"{ranks[0]}-{ranks[-1]}": own} if program["usage"] is None else program["usage"]
    if program["metadata"]:
        fields["metadata"] = program["metadata"]
    times = {program["call"]: inside}
    if program["loop"]:
        times = {"step": program["loop"] * work + inside, f"step/{program['call']}": inside}
    profile = of_rank(
        rank,
        {**program["more"](rank), **times},
        name=program["name"],
        hosts={program["host"](rank): [rank]},
        wall_ns=spread(round(elapsed * SECOND), rank),
        measures={"mpi.time.inside": listed(inside, rank), "mpi.time.outside": listed(work, rank)},
        rank_usage={f"mpi.ranks.{span}": listed(time, rank) for span, time in usage.items()},
        **fields,
    )
    for region in profile["regions"]:
        if region["name"].startswith("MPI_"):
            region["kind"] = "mpi"
    longest = round((program["longest"] or inside / program["calls"]) * SECOND)
    call_ns = {"min": 0, "max": longest, "sum": inside * SECOND}
    profile["regions"][-1].update(calls=count(program["calls"]), call_ns=call_ns)
    if program["loop"]:
        outside = spread(round(program["loop"] * work * SECOND), rank)
        profile["regions"][0].update(kind="iteration", outside_mpi_ns=outside)
    save(path, profile)


@pytest.fixture
def job(tmp_path, run):
    """Saves a file for each rank, and gives each report's findings by its name."""

    def report(*programs, folder="job", name=None, without=(), launches=False):
        size, first = sum(len(program["work"]) for program in programs), 0
        for number, program in enumerate(programs):
            ranks = range(first, first := first + len(program["work"]))
            for rank in set(ranks) - set(without):
                save_rank(
                    tmp_path / folder / f"{rank}.json",
                    rank,
                    ranks,
                    {**program, "name": name or program["name"]},
                    world_size=size,
                    run_id=f"{folder}#{number if launches else 0:010}",
                    programs={f"{number}:{program['name']}": [rank]},
                )
        paragraphs = run("ranklap", "report", folder).stdout.split("\n\n")
        return {
            table.partition(":")[0]: {**findings_in(findings), "line": table.splitlines()[-1]}
            for table, findings in zip(paragraphs, paragraphs[1:])
            if re.match(r"\S+: \d* ?rank", table)
        }

    return report


ATM, OCN = part("atm", [9.9, 9.9]), part("ocn", [3.3, 3.3])


@pytest.mark.parametrize("name", [None, "merged"])
def test_the_program_that_waits_is_not_blamed_and_gives_up_a_rank(job, name):
    reports = job(ATM, OCN, name=name)
    assert len(reports) == (1 if name else 2)
    for found in reports.values():
        assert found["Coupling"] == (
            "ocn waits for atm for 6.60 s (66.0% of the run). With 3 + 1 ranks for atm + ocn in "
            "place of 2 + 2, the run would take about 6.70 s, not 10.00 s. That assumes that each "
            "one's work divides evenly among its ranks, and that they run side by side."
        )
        assert not FAULTS & found.keys()


SAID = {
    "no move helps": ([ATM, part("ocn", [7, 7])], ["atm for 2.90 s", "No other division"]),
    "in turn": (
        [part("atm", [9] * 4), part("ocn", [1] * 4)],
        ["ocn waits for atm for 9.00 s", "atm waits for ocn for 1.00 s", "6 + 2", "about 8.00 s"],
    ),
    "in turn, or slow exchanges": (
        [part("atm", [5, 5]), part("ocn", [5, 5])],
        ["Slow exchanges would look the same"],
    ),
    "a coupler in turn with two side by side": (
        [part("atm", [8] * 3), part("ocn", [3] * 3), part("cpl", [2] * 2)],
        ["4 + 2 + 2", "about 8.00 s", "while cpl runs"],
    ),
    "a server": ([ATM, part("xios", [0.2] * 3)], ["4 + 1", "If xios is an I/O server"]),
    "polling": (
        [ATM, part("ocn", [6, 6], call="MPI_Test", calls=10**7)],
        ["for at least 3.90 s", "ocn polls"],
    ),
    "polling that leaves little doubt": (
        [ATM, part("ocn", [3.3, 3.3], call="MPI_Iprobe", calls=10**7)],
        ["3 + 1", "ocn polls"],
    ),
    "one long wait": (
        [ATM, part("ocn", [3.3, 3.3], longest=6.6)],
        ["6.60 s in one call", "the best division is unknown"],
    ),
    "a window that they share": (
        [
            part("atm", [9.9, 9.9], call="MPI_Win_fence"),
            part("ocn", [3.3, 3.3], call="MPI_Win_fence"),
        ],
        ["ocn waits for atm for 6.60 s", "3 + 1"],
    ),
    "one ends early": (
        [
            part("atm", [9.9, 9.9], more=calling("MPI_Init", "MPI_Finalize")),
            part("ocn", [3.3, 3.3], elapsed=3.4, more=calling("MPI_Init", "MPI_Finalize")),
        ],
        ["ocn ends 6.60 s before the job does", "3 + 1", "about 6.70 s, not 10.00 s"],
    ),
    "a rank with nothing to do ends at once": (
        [ATM, part("ocn", [3.3, 0.01], elapsed=[10, 0.02])],
        ["ocn waits for atm for 6.60 s"],
    ),
    "an ensemble": (
        [part(f"m{i}", [9.9 if i % 2 else 3.3] * 2) for i in range(10)],
        ["1 more wait", "With ranks in proportion to each one's work", "about 6.70 s"],
    ),
    "messages on the world only": (
        [ATM, part("ocn", [3.3, 3.3], usage={})],
        ["3 + 1", "any messages among its ranks count as waiting"],
    ),
    "start-up before the loop": (
        [part("atm", [10, 10], loop=0.9), part("ocn", [3, 3], loop=2 / 3)],
        ["3 + 1", "about 7.00 s"],
    ),
    "a third that is on its own": (
        [part("a", [7, 7], elapsed=7), part("b", [2, 2], elapsed=7), part("c", [10, 10])],
        ["b waits for a for 5.00 s"],
    ),
}


@pytest.mark.parametrize("case", SAID)
def test_the_advice_follows_how_the_programs_run(job, case):
    programs, phrases = SAID[case]
    text = job(*programs)[programs[0]["name"]]["Coupling"]
    assert [phrase for phrase in phrases if phrase not in text] == [], text


UNCOUPLED = {
    "balanced": ([ATM, part("ocn", [9.8, 9.8])], set()),
    "they only meet at the end": ([ATM, part("ocn", [3, 3], elapsed=3)], set()),
    "its own communication": ([ATM, part("ocn", [3, 3], own=6.9)], {"Communication"}),
    "its own window": ([ATM, part("ocn", [3, 3], call="MPI_Win_fence")], {"Communication"}),
    "slow exchanges": ([part("atm", [2, 2]), part("ocn", [2, 2])], {"Communication"}),
}


@pytest.mark.parametrize("case", UNCOUPLED)
def test_a_program_that_does_not_wait_keeps_its_own_findings(job, case):
    programs, faults = UNCOUPLED[case]
    found = job(*programs)["ocn"]
    assert "Coupling" not in found and FAULTS & found.keys() == faults


def test_programs_that_take_turns_to_be_late_are_not_told_to_count_messages(job):
    text = job(part("atm", [7, 7]), part("ocn", [7, 7]))["ocn"]["Communication"]
    assert "take turns to wait for each other" in text and "mpi.message" not in text


def test_the_efficiencies_set_the_wait_apart(job):
    found = job(ATM, OCN)
    assert found["ocn"]["line"].endswith("33%: load balance 100%, communication 97%, coupling 34%.")
    assert found["atm"]["line"].endswith("99%: load balance 100%, communication 99%.")


def test_every_report_predicts_the_same_time(job):
    found = job(ATM, part("ocn", [3.3, 3.3], elapsed=9.9))
    assert found["atm"]["Coupling"].split("With")[1] == found["ocn"]["Coupling"].split("With")[1]


@pytest.mark.parametrize("splits", [False, True])
def test_an_option_for_some_ranks_does_not_make_two_programs(job, splits):
    more = calling("MPI_Comm_split" if splits else "MPI_Barrier")
    found = job(
        part("model", [9.9, 9.9], usage={}, more=more, metadata={"cmdline": "model -v"}),
        part("model", [3.3, 3.3], usage={}, more=more, metadata={"cmdline": "model"}),
    )["model"]
    assert ("Coupling" in found, "Imbalance" in found) == (splits, not splits)


def test_a_piece_for_each_host_is_no_program(job):
    found = job(
        part("model", [9.9, 9.9], host=lambda rank: "n1"),
        part("model", [6, 6], host=lambda rank: "n2"),
    )["model"]
    assert "Coupling" not in found and found["Slow host"].startswith("on n1, all 2 ranks")


def test_one_profile_of_two_programs_shows_a_slow_host_within_one(job):
    def host(rank):
        return f"n{rank // 2}"

    atm = part("atm", [7, 7, 9.9, 9.9, 7, 7], host=host)
    found = job(atm, part("ocn", [2] * 8, host=host), name="job")["job"]
    assert found["Slow host"].startswith("on n1, all 2 ranks are slow outside MPI. They take 9.90")
    assert "against 7.00 s" in found["Slow host"] and "The same goes" not in found["Slow host"]


def test_one_profile_of_two_programs_shows_who_waits_within_one(job):
    def regions(rank):
        return {"physics": 6, **({"output": 3.9} if rank == 1 else {})}

    ocn = part("ocn", [3, 3], more=lambda rank: {"mixing": 3})
    found = job(part("atm", [6, 9.9, 6, 6], more=regions), ocn, name="job")["job"]
    assert found["Few ranks"].startswith('"output" runs on only 1 of 4 ranks of atm')
    assert found["Waiting"].startswith("the others of atm spend 3.90 s")


def test_own_communication_can_be_what_the_other_waits_for(job):
    found = job(part("atm", [5, 5]), part("ocn", [2, 2], own=8))
    assert found["atm"]["Coupling"].startswith("atm waits for ocn for 5.00 s")
    assert "Communication" not in found["atm"]
    assert amount_after("would take", found["ocn"]["Communication"]) == 8


def test_own_communication_is_counted_without_the_wait(job):
    found = job(part("atm", [10, 10]), part("ocn", [2, 2], own=3))["ocn"]
    assert amount_after("atm for", found["Coupling"]) == 5
    assert amount_after("would take", found["Communication"]) == 3
    assert "MPI_Allreduce" not in found["Communication"]


@pytest.mark.parametrize("name", [None, "atm"])
def test_an_imbalance_is_measured_within_its_program(job, name):
    found = job(part("atm", [6, 10]), OCN, name=name)["atm"]
    assert amount_after("loses", found["Imbalance"]) == 2 and "Coupling" in found


def test_a_program_without_files_is_not_said_to_be_the_cause(job):
    found = job(ATM, OCN, without=[0, 1])["ocn"]
    assert "ocn spends 6.70 s" in found["Coupling"] and "ranks 0-1" in found["Coupling"]
    assert "waits for" not in found["Coupling"] and not FAULTS & found.keys()
    text = job(ATM, OCN, folder="some", without=[1])["ocn"]["Coupling"]
    assert "ocn waits for atm" in text and "would take" not in text


def test_a_communicator_with_a_program_that_has_no_files_is_not_its_own(job):
    ocn = part("ocn", [3.3, 3.3], usage={"2-3": 0, "0-3": 6.7})
    found = job(ATM, ocn, without=[0, 1])["ocn"]
    assert "ocn spends 6.70 s" in found["Coupling"] and not FAULTS & found.keys()


def test_separate_launches_are_no_coupled_job(job):
    for found in job(ATM, OCN, launches=True).values():
        assert "waits for" not in found.get("Coupling", "")


def test_the_page_and_a_diff_have_it(job, run, tmp_path):
    job(ATM, OCN)
    job(part("atm", [6.6] * 3, elapsed=6.7), part("ocn", [6.6], elapsed=6.7), folder="better")
    run("ranklap", "report", "job", "-o", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "ocn waits for atm for 6.60 s" in page and "communication 97%, coupling 34%" in page
    found = diff_findings(run, "job", "better", "--name", "ocn")
    assert "Communication" not in found


def test_a_diff_of_merged_jobs_does_not_take_a_better_division_for_less_imbalance(job, run):
    job(ATM, OCN, name="job")
    better = part("atm", [6.6] * 3, elapsed=6.7), part("ocn", [6.6], elapsed=6.7)
    job(*better, folder="better", name="job")
    found = diff_findings(run, "job", "better")
    assert "Coupling" in found and "Imbalance" not in found


def save_components(folder, size, phases):
    """`phases` gives the first rank, the end and the seconds. The rest is in a coupler."""
    for rank in range(size):
        own = {name: time for name, (first, end, time) in phases.items() if first <= rank < end}
        own["[ATM-TO-OCN] RunPhase1"] = 10 - sum(own.values())
        times = {"[esm] RunPhase1": 10, **{f"[esm] RunPhase1/{k}": v for k, v in own.items()}}
        profile = of_rank(rank, times, world_size=size, wall_ns=spread(10 * SECOND, rank))
        for region in profile["regions"]:
            region["kind"] = "esmf"
        save(folder / f"{rank}.json", profile)


def test_components_that_share_ranks_are_one_part(run, tmp_path):
    phases = {"[ATM] RunPhase1": (0, 2, 8), "[MED] prep": (0, 2, 1), "[MED] post": (0, 2, 1)}
    save_components(tmp_path / "apart", 4, {**phases, "[OCN] RunPhase1": (2, 4, 3)})
    found = report_findings(run, "apart")
    assert "OCN waits for ATM/MED for 7.00 s" in found["Coupling"] and "3 + 1" in found["Coupling"]
    assert not FAULTS & found.keys()
    save_components(tmp_path / "even", 4, {"[ATM] Run 1": (0, 3, 9.9), "[OCN] Run 1": (3, 4, 9.8)})
    assert not (FAULTS | {"Coupling"}) & report_findings(run, "even").keys()
    save_components(tmp_path / "shared", 4, {"[ATM] Run 1": (0, 4, 7), "[OCN] Run 1": (0, 4, 2)})
    assert "Coupling" not in report_findings(run, "shared")


@pytest.mark.parametrize("seed", range(24))
def test_the_advice_is_the_fastest_division_and_its_time(job, seed):
    draw = random.Random(seed)
    sizes = [draw.randint(1, 6) for _ in range(draw.randint(2, 4))]
    loads = [(draw.uniform(5, 40), draw.choice([0, draw.uniform(0, 2)])) for _ in sizes]
    combine = sum if seed % 3 == 0 else max

    def time_with(division):
        return combine(work / n + own for (work, own), n in zip(loads, division))

    now, total = time_with(sizes), sum(sizes)
    divisions = itertools.product(range(1, total), repeat=len(sizes))
    best = min(time_with(division) for division in divisions if sum(division) == total)
    programs = [
        part(f"p{i}", [work / n] * n, own=own, elapsed=now, calls=10**4)
        for i, ((work, own), n) in enumerate(zip(loads, sizes))
    ]
    text = job(*programs)["p0"].get("Coupling", "")
    if advice := re.search(r"With ([\d +]+) ranks", text):
        division = [int(n) for n in advice[1].split("+")]
        assert sum(division) == total and time_with(division) == pytest.approx(best, rel=0.002)
        assert amount_after("about", text) == pytest.approx(best, rel=0.005)
    else:
        assert best > 0.95 * now
