"""The verdict on random programs, against what a model of MPI does with them afterwards."""

import json
from collections import Counter
from random import Random

import pytest

import harness
from profiles import SECOND, save
from mpi_model import FAULTS, STALL, Job

SEEDS = range(10_000 if harness.FULL else 800)


class Trial:
    """Runs a job to its end. In some trials, ranks save at random moments before that."""

    def __init__(self, seed):
        random = Random(seed)
        self.seed = seed
        self.fault = random.choice(FAULTS + ("mistakes",) * 4)
        self.job = job = Job(random, self.fault)
        self.is_final = seed % 3 != 0
        self.saves = {}
        self.calls_done = {}
        while job.step():
            if not self.is_final and random.random() < 0.4:
                self.take_save(random.randrange(len(job.ranks)), delay=0)
        for rank in range(len(job.ranks)):
            if rank not in self.saves or random.random() < 0.5:
                self.take_save(rank, delay=STALL + random.randrange(SECOND))
        self.is_stuck = any(rank.call for rank in job.ranks)
        job.go_on()

    def take_save(self, rank, delay):
        self.saves[rank] = {**self.job.save(rank, delay), "run_id": f"seed{self.seed}"}
        self.calls_done[rank] = self.job.ranks[rank].done

    def has_moved(self, rank):
        return not self.job.ranks[rank].call or self.job.ranks[rank].done > self.calls_done[rank]


@pytest.fixture(scope="module")
def trials(build, tmp_path_factory):
    """Pairs of a trial and its verdict. Each trial is a launch, so one command judges them all."""
    folder = tmp_path_factory.mktemp("model")
    by_run = {f"seed{seed}": Trial(seed) for seed in SEEDS}
    for run_id, trial in by_run.items():
        for rank, profile in trial.saves.items():
            save(folder / f"{run_id}.rank{rank}.watchdog.json", profile)
    answer = json.loads(harness.Runner(build, folder)("ranklap", "where", "-f", "json", ".").stdout)
    launches = [answer, *answer["earlier_launches"]]
    assert len(launches) == len(SEEDS)
    return [(by_run[launch["run_id"]], launch["verdict"]) for launch in launches]


def of_kind(trials, kind):
    found = [(trial, verdict) for trial, verdict in trials if verdict["kind"] == kind]
    assert len(found) > len(trials) / 100, Counter(verdict["kind"] for _, verdict in trials)
    return found


def test_no_rank_of_a_deadlock_ever_moves_again(trials):
    for trial, verdict in of_kind(trials, "deadlock"):
        assert verdict["ranks"] and not any(map(trial.has_moved, verdict["ranks"])), trial.seed


def test_a_mismatch_is_reported_only_where_there_is_one(trials):
    for trial, _ in of_kind(trials, "collective-mismatch"):
        assert trial.job.has_mismatch(), trial.seed


def test_a_possible_deadlock_has_a_rank_that_polls(trials):
    for trial, verdict in of_kind(trials, "possible-deadlock"):
        assert any("polled_ns" in json.dumps(it) for it in trial.saves.values()), trial.seed


def test_a_network_is_suspected_only_if_it_is_cut(trials):
    for trial, _ in of_kind(trials, "transport"):
        assert trial.fault == "cut link", trial.seed


def stuck_by(trials, fault):
    stuck = [it for it in trials if it[0].fault == fault and it[0].is_final and it[0].is_stuck]
    assert len(stuck) > len(trials) / 50
    return stuck


def test_a_rank_that_sleeps_is_named_alone(trials):
    for trial, verdict in stuck_by(trials, "sleep"):
        assert (verdict["kind"], verdict["ranks"]) == ("blocked", [trial.job.culprit]), trial.seed


@pytest.mark.parametrize("fault", ["skip", "error"])
def test_a_rank_that_skips_a_collective_or_fails_in_one_is_among_those_named(trials, fault):
    for trial, verdict in stuck_by(trials, fault):
        assert trial.job.culprit in verdict["ranks"], trial.seed


def test_a_program_that_is_stuck_nearly_always_has_its_cause_named(trials):
    stuck = stuck_by(trials, "mistakes")
    unknown = [trial.seed for trial, verdict in stuck if verdict["kind"] == "unknown"]
    assert len(unknown) < len(stuck) / 20, unknown
