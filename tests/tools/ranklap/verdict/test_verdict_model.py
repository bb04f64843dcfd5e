"""The verdict on random programs, against what a model of MPI does with them afterwards."""

import json
from collections import Counter
from random import Random

import pytest

import harness
from profiles import SECOND, save
from mpi_model import STALL, Job

SEEDS = range(5000 if harness.FULL else 400)


class Trial:
    """Runs a job to its end. In every other trial, ranks save at random moments before that."""

    def __init__(self, seed):
        random = Random(seed)
        self.seed = seed
        self.job = job = Job(random)
        self.is_final = seed % 2 == 0
        self.saves = {}
        self.calls_done = {}
        while job.step():
            if not self.is_final and random.random() < 0.4:
                self.take_save(random.randrange(len(job.ranks)), delay=0)
        for rank in range(len(job.ranks)):
            if rank not in self.saves or random.random() < 0.5:
                self.take_save(rank, delay=STALL + random.randrange(SECOND))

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
    assert len(found) > len(trials) / 50, Counter(verdict["kind"] for _, verdict in trials)
    return found


def test_no_rank_of_a_deadlock_ever_moves_again(trials):
    for trial, verdict in of_kind(trials, "deadlock"):
        assert verdict["ranks"] and not any(map(trial.has_moved, verdict["ranks"])), trial.seed


def test_a_mismatch_is_reported_only_where_there_is_one(trials):
    for trial, _ in of_kind(trials, "collective-mismatch"):
        assert trial.job.has_mismatch(), trial.seed


def test_a_network_that_works_is_suspected_only_among_several_stray_messages(trials):
    """A save has the last tag sent, which cannot tell which of several messages are left."""
    for trial, verdict in trials:
        strays = [it for it in trial.job.unmatched if it.kind == "send"]
        assert verdict["kind"] != "transport" or len(strays) > 1, trial.seed


def test_a_job_that_is_stuck_with_all_messages_received_has_its_cause_named(trials):
    stuck = [
        (trial, verdict)
        for trial, verdict in trials
        if trial.is_final and any(rank.call for rank in trial.job.ranks)
        if not trial.job.has_unreceived_message()
    ]
    assert len(stuck) > len(trials) / 50
    for trial, verdict in stuck:
        assert verdict["kind"] in ("deadlock", "collective-mismatch", "absent"), trial.seed
