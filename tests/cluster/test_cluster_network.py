"""What carried MPI's messages between two hosts."""

import json

import pytest

from cluster import slurm
from profiles import unwrapped

SCRIPT = """#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node={per_host} --time=1:00:00
{launcher} {before} ranklap run --library ./preload.so -c '{config}' -- ./job {words}
"""
PROGRAMS = {"job": "network_jobs", "preload.so": "ranklap-preload"}
WITH_FABRIC = """unshare --mount sh -c 'port=/sys/class/infiniband/mlx5_0/ports/1
    mount -t tmpfs none /sys/class && mkdir -p $port && echo InfiniBand > $port/link_layer &&
    echo 4: ACTIVE > $port/state && exec "$@"' sh"""
OPEN_MPI = slurm.Launcher("srun", "openmpi")


def submit(cluster, launcher, words, per_host=2, before="", config="runtime-profile,profile.mpi"):
    fields = {"per_host": per_host, "before": before, "config": config, "words": words}
    return cluster.submit(launcher, SCRIPT.format(launcher=launcher.command, **fields), **PROGRAMS)


def report_of(job):
    return unwrapped(job.wait().run("ranklap report --metadata ranklap-*/"))


def test_tcp_between_hosts_is_a_finding_only_if_it_is_used_within_them_too(cluster, launcher):
    report = report_of(submit(cluster, launcher, "halo"))
    assert "mpi.transport: tcp" in report
    # The cluster's MPICH has no shared memory.
    assert ("Ranks on n1 and n2 use it within their host" in report) == (launcher.mpi == "mpich")
    if launcher.mpi == "mpich":
        report = report_of(submit(cluster, launcher, "halo", per_host=1))
    assert "mpi.transport: tcp" in report and "Network" not in report


def test_tcp_between_hosts_that_have_a_fabric_is_a_finding(cluster):
    report = report_of(submit(cluster, OPEN_MPI, "halo", before=WITH_FABRIC))
    assert "through TCP. The hosts have a faster fabric, infiniband." in report


@pytest.mark.parametrize("traffic", ["halo", "sum"])
def test_a_connection_that_is_never_made_is_named_with_its_peer(cluster, traffic):
    job = submit(cluster, OPEN_MPI, f"wait {traffic}", per_host=1, config="watchdog(stall=3s)")
    job.wait_for_ranks("ready", range(2))

    def names_the_peer():
        if not any(job.folder.glob("ranklap-*/*.watchdog.json")):
            return False
        verdict = json.loads(job.run("ranklap where --format json ranklap-*/"))["verdict"]
        words = "MPI uses TCP. Rank 0 on n1 has not made its connection to rank 1 on n2 (10.77.0.2:"
        return verdict["kind"] == "transport" and words in verdict["text"]

    with slurm.cut_link():
        job.touch("connect")
        job.wait_until(names_the_peer)
