"""The verdict on jobs that are stuck across two hosts."""

import json
import re
import time

import pytest

from cluster import slurm
from verdicts import job_script

SCRIPT = """#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2 --time=1:00:00
{launcher} ranklap run --library ./preload.so -c 'watchdog(stall=2s)' -- ./stuck {case}
"""
PROGRAMS = {"stuck": "stuck_jobs", "preload.so": "ranklap-preload"}


def count_saves_after(unix_ns, folder):
    """Earlier saves do not count, since a rank may also stall while the job starts."""
    saves = (json.loads(file.read_text()) for file in folder.glob("ranklap-*/*.watchdog.json"))
    return sum(save["taken_unix_ns"] > unix_ns for save in saves)


@pytest.mark.parametrize("case", ["sums", "halos"])
def test_a_cut_link_is_put_down_to_the_transport_between_both_hosts(cluster, launcher, case):
    job = cluster.submit(launcher, SCRIPT.format(launcher=launcher.command, case=case), **PROGRAMS)
    job.wait_until((job.folder / "communicating").exists)
    with slurm.cut_link():
        cut = time.time_ns()
        job.wait_until(lambda: count_saves_after(cut, job.folder) == 4)
        verdict = json.loads(job.run("ranklap where --format json ranklap-*/"))["verdict"]
    assert verdict["kind"] == "transport" and verdict["ranks"]
    assert "Suspect the network between the ranks on n1 and n2. MPI uses TCP." in verdict["text"]
    assert re.search(r"on (n.) is retransmitting to rank \d on (?!\1)n. \(10", verdict["text"])


def test_the_job_script_ends_a_deadlock_that_spans_the_hosts(cluster, launcher):
    script = job_script("./stuck cycle", library="./preload.so").replace("mpirun", launcher.command)
    job = cluster.submit(launcher, script, **PROGRAMS).wait("FAILED")
    assert "Ranks 1,3 wait for each other" in job.output.replace(", ", ",")
