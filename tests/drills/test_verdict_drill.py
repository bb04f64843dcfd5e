"""Real programs with no annotations get a fault at a random moment, and `where` must name it.

Each seed chooses the program, the fault, the rank and the moment. faults.c injects the fault, and
keeps the truth by which the verdict is judged. None may be wrong, and a twentieth may be `unknown`.
"""

import collections
import contextlib
import json
import os
import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest

import harness
import real_programs
from wrapped import ranklap_run

RANKS = 4
STALL = 1.5
# Open MPI has all four programs, and so gets three quarters of the 200 runs.
SEEDS = {"openmpi": range(150), "mpich": range(150, 200)}
SHORT_SEEDS = {"openmpi": (0, 4, 6), "mpich": (152, 158)}
PROGRAMS = {  # The short version takes the first.
    "openmpi": ("lammps", "hpcc", "espresso", "scalapack"),
    "mpich": ("scalapack",),
}
KINDS = {
    "segfault": {"crashed"},
    "abort": {"crashed"},
    "mpi_abort": {"crashed"},
    "exit": {"crashed"},
    "kill": {"killed"},
    "leak": {"killed", "out-of-memory"},
    "sleep": {"blocked"},
    "spin": {"busy"},
    "none": {"progressing"},
    "skip": None,  # What follows depends on the call.
}
# How the MPIs and their launchers name a rank that has failed.
FAILED_RANK = re.compile(
    r"reported by process \[\d+,(\d)\]|process rank (\d) with"
    r"|Process name: \[\[\d+,\d+\],(\d)\]|Abort\(\d+\) on node (\d)"
)

Truth = collections.namedtuple("Truth", "pid calls depth has_struck has_aborted")


class Run:
    def __init__(self, mpirun, run, seed):
        self.random = random.Random(seed)
        self.fault = list(KINDS)[seed % len(KINDS)]
        self.rank = self.random.randrange(RANKS)
        self.program = self.random.choice(PROGRAMS[mpirun.name][: None if harness.FULL else 1])
        self.folder = run.folder / str(seed)
        self.folder.mkdir()
        self._run = run
        command = getattr(real_programs, self.program)(self.folder, mpirun.name)
        in_front = ["sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"']
        in_front.append(run.build.program("drill_faults"))
        env = {"DRILL_FAULT": self.fault, "DRILL_RANK": self.rank}
        env |= {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}
        env |= {"OMPI_MCA_orte_base_help_aggregate": 0}
        words = ranklap_run(run.build.program, f"watchdog(stall={STALL}s)", *in_front, *command)
        self.job = mpirun.start(RANKS, *words, cwd=self.folder, env=env)

    def truths(self):
        files = (self.folder / f"truth.{rank}" for rank in range(RANKS))
        records = (file.read_bytes() if file.exists() else b"" for file in files)
        return [Truth(*struct.unpack("5l", record.ljust(40, b"\0"))) for record in records]

    def living_ranks(self):
        def lives(pid):
            with contextlib.suppress(OSError):
                return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"

        return [truth.pid for truth in self.truths() if lives(truth.pid)]

    def wait_until(self, condition):
        """Returns early if all ranks end."""
        deadline = time.monotonic() + harness.DEFAULT_TIMEOUT
        while not condition() and self.living_ranks():
            assert time.monotonic() < deadline, f"{self.truths()}\n{self.job.stderr}"
            time.sleep(0.05)

    def stands_still(self, seconds):
        """Waits until no call has returned for that long, unless they go on for as long again."""
        began = changed = time.monotonic()
        calls = None
        while time.monotonic() - changed < seconds and self.living_ranks():
            if calls != (calls := [truth.calls for truth in self.truths()]):
                changed = time.monotonic()
            if changed - began > seconds and self.fault == "skip":
                return False
            time.sleep(0.05)
        return True

    def end_from_outside(self):
        """As a user's Ctrl-C reaches the launcher, or as Slurm signals every rank."""
        for pid in self.random.choice([[self.job.pid], self.living_ranks()]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        self.wait_until(lambda: False)

    def ask(self):
        folders = list(self.folder.glob("ranklap-*"))
        if not folders:
            return {"kind": "no folder", "ranks": [], "text": ""}
        answer = self._run("ranklap", "where", "--format", "json", *folders)
        return json.loads(answer.stdout)["verdict"]

    def play(self):
        """Returns what became of the job, and the verdict."""
        self.job.wait_until(lambda: all(truth.calls for truth in self.truths()))
        time.sleep(self.random.uniform(0, 3 if harness.FULL else 1))
        (self.folder / "strike").touch()
        if self.fault == "none":
            self.end_from_outside()
            return "moves", self.ask()
        self.wait_until(lambda: self.truths()[self.rank].has_struck)
        assert self.truths()[self.rank].has_struck, "The program ended before the fault."
        if self.fault not in ("sleep", "spin", "skip"):
            self.wait_until(lambda: False)
        hangs = self.stands_still(2 * STALL)
        if not self.living_ranks():
            self.job.wait(check=False)
            return "died", self.ask()
        if self.fault != "skip" and self.random.random() < 0.5:
            self.end_from_outside()
        return "hangs" if hangs else "moves", self.ask()

    def is_true_after_skip(self, outcome, verdict):
        kind, ranks = verdict["kind"], set(verdict["ranks"])
        if kind == "collective-mismatch":
            return self.rank in ranks
        if outcome == "moves":
            return kind == "progressing"
        if outcome == "hangs":
            return kind in ("deadlock", "possible-deadlock") and self.rank in ranks
        output = self.job.stdout + self.job.stderr
        failed = {int("".join(groups)) for groups in FAILED_RANK.findall(output)}
        failed |= {rank for rank, truth in enumerate(self.truths()) if truth.has_aborted}
        pids = [str(truth.pid) for truth in self.truths()]
        failed |= {pids.index(pid) for pid in re.findall(r"=   PID (\d+) RUNNING", output)}
        return kind == "crashed" and bool(ranks & failed)

    def judge(self, mpi, outcome, verdict):
        if verdict["kind"] == "unknown":
            # MPICH kills the other ranks at once, so nothing shows which was the first.
            return "right" if mpi == "mpich" and self.fault in ("kill", "leak") else "unknown"
        if self.fault == "skip":
            return "right" if self.is_true_after_skip(outcome, verdict) else "wrong"
        ranks = [] if self.fault == "none" else [self.rank]
        is_right = verdict["kind"] in KINDS[self.fault] and verdict["ranks"] == ranks
        return "right" if is_right else "wrong"


@pytest.mark.only_on("main", "mpich")  # The programs are built on Debian's MPIs.
def test_the_verdict_names_the_fault_and_its_rank(mpirun, run):
    """DRILL_SEEDS=3,17 repeats single runs."""
    seeds = (SEEDS if harness.FULL else SHORT_SEEDS)[mpirun.name]
    if chosen := os.environ.get("DRILL_SEEDS"):
        seeds = [int(seed) for seed in chosen.split(",")]
    scores = collections.Counter()
    for seed in seeds:
        drill = Run(mpirun, run, seed)
        outcome, verdict = drill.play()
        drill.job.kill()
        score = drill.judge(mpirun.name, outcome, verdict)
        scores[score] += 1
        print(f"{score}: seed {seed}, {drill.program}, {drill.fault} on rank {drill.rank}:")
        print(f"  {outcome}, {verdict}", drill.job.stderr if score == "wrong" else "")
    print(dict(scores))
    assert scores["wrong"] == 0 and scores["unknown"] <= len(seeds) // 20
