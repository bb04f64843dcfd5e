"""Starts jobs that get stuck under the watchdog, and asks `ranklap where` about them."""

import contextlib
import json
import os
import re
import select
import signal
import time

from harness import DEFAULT_TIMEOUT, SOURCE
from wrapped import ranklap_run

ALARMS = ("deadlock", "possible-deadlock", "collective-mismatch", "transport")


class StuckJob:
    """A job of several programs, each given as a rank count and a command.

    Those of `beside` come last, and run without ranklap.
    """

    def __init__(self, mpirun, run, *programs, options="stall=400ms", env=None, beside=()):
        config = f"watchdog(signal.grace=300ms),{options}"
        self._run = run
        self.process = mpirun.start(
            *((n, *ranklap_run(run.build.program, config, *words)) for n, *words in programs),
            *beside,
            env=env,
        )

    def files(self):
        return sorted(self._run.folder.glob("ranklap-*/*.watchdog.json"))

    def saves(self):
        return [json.loads(file.read_text()) for file in self.files()]

    def where(self):
        (folder,) = self._run.folder.glob("ranklap-*")
        return json.loads(self._run("ranklap", "where", "--format", "json", folder).stdout)

    def wait_for_files(self, count):
        self.process.wait_until(lambda: len(self.files()) >= count)

    def wait_for_verdict(self, kind, ranks, *words):
        """Ranks stall one by one, so earlier answers may say less. None may be a false alarm."""
        self.wait_for_files(1)
        deadline = time.monotonic() + DEFAULT_TIMEOUT / 2
        while True:
            answer = self.where()
            verdict = answer["verdict"]
            assert verdict["kind"] == kind or verdict["kind"] not in ALARMS, verdict
            if says(verdict, kind, ranks, *words):
                return answer
            assert self.process.running() and time.monotonic() < deadline, verdict
            time.sleep(0.1)

    def terminate(self):
        """Sends SIGTERM to every rank, as Slurm does at a time limit."""
        ranks = [os.pidfd_open(save["process"]["pid"]) for save in self.saves()]
        for rank in ranks:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(rank, signal.SIGTERM)
        # Open MPI's mpirun outlives its ranks by seconds, so this does not wait for it.
        for rank in ranks:
            assert select.select([rank], [], [], DEFAULT_TIMEOUT)[0]
            os.close(rank)


def says(verdict, kind, ranks, *words):
    """With None for `ranks`, any will do."""
    has_words = all(word in verdict["text"] for word in words)
    return verdict["kind"] == kind and ranks in (None, verdict["ranks"]) and has_words


def job_script(command, library, mpirun="mpirun"):
    """The script of docs/hangs.md for this program, with shorter times."""
    page = (SOURCE / "docs" / "hangs.md").read_text()
    script = re.search(r"(?s)```sh\n(#!/bin/bash\n.*?)```", page)[1]
    for shown, used in {
        "./model": command,
        "mpirun ranklap run": f"{mpirun} ranklap run --library {library}",
        "stall=10m": "stall=1s",
        "sleep 60": "sleep 0.5",
    }.items():
        assert shown in script
        script = script.replace(shown, used)
    return script
