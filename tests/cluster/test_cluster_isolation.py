"""The private cluster reaches nothing outside itself, and leaves nothing behind.

These tests start a second cluster inside the first. The login host is then the outside, and unlike
a real machine it is one where nothing else changes.
"""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

import harness
from cluster.slurm import (
    HOSTS,
    LAUNCHERS,
    TIMEOUT,
    Launcher,
    cut_link,
    on_host,
    output_of,
    page_script,
)

RUN = harness.SOURCE / "tools" / "cluster" / "run.sh"

# It has a job with a running step and a rule of nftables, and waits for SIGUSR1 to fail.
BUSY = """
trap 'exit 7' USR1
ip netns exec n1 nft add table inet inner
srun --nodes=2 sh -c 'echo running; exec sleep 1000' &
wait
"""


def what_is_visible():
    return {
        "sockets": sorted(output_of("ss", "-lnH", "--tcp", "--udp", "--unix").split()),
        "links": output_of("ip", "-brief", "link"),
        "named namespaces": output_of("ip", "netns"),
        "rules": output_of("nft", "list", "ruleset"),
        "mounts": Path("/proc/self/mounts").read_text(),
        "files": [sorted(os.listdir(folder)) for folder in ("/run", "/run/cluster", "/dev/shm")],
        "hosts": Path("/etc/hosts").read_text(),
        "name": os.uname().nodename,
    }


def inner_processes():
    """The processes that have a second id, in a PID namespace below this one."""
    listing = output_of("sh", "-c", "grep -sH ^NSpid /proc/[0-9]*/status; true")
    return [int(pid) for pid in re.findall(r"NSpid:\t(\d+)\t", listing)]


@pytest.mark.parametrize("ending", ["failure", "SIGINT", "SIGTERM", "SIGKILL"])
def test_nothing_listens_outside_the_cluster_and_nothing_outlives_it(run, ending):
    before = what_is_visible()
    inner = run.start(RUN, "bash", "-c", BUSY)
    inner.wait_until(lambda: inner.stdout.count("running") == 2, TIMEOUT)
    assert what_is_visible() == before
    commands = {Path(f"/proc/{pid}/cmdline").read_text(): pid for pid in inner_processes()}
    assert any(command.startswith("slurmctld") for command in commands)

    if ending == "failure":
        os.kill(commands[f"bash\0-c\0{BUSY}\0"], signal.SIGUSR1)
    else:
        inner.send_signal(signal.Signals[ending])
    statuses = {"failure": 7, "SIGINT": 130, "SIGTERM": -15, "SIGKILL": -9}
    assert inner.wait(check=False).returncode == statuses[ending]
    deadline = time.monotonic() + TIMEOUT
    while inner_processes() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert inner_processes() == []
    assert what_is_visible() == before


@pytest.mark.parametrize("host", ["login", *HOSTS])
def test_no_host_has_a_route_out_of_the_cluster(host):
    routes = json.loads(output_of(*on_host(host), "ip", "-json", "route"))
    assert [route["dst"] for route in routes] == ["10.77.0.0/24"]


def test_a_cut_link_parts_the_hosts_but_not_the_controller(run):
    def reaches(host, peer, port):
        connect = "timeout", "3", "bash", "-c", f"exec 3<>/dev/tcp/{peer}/{port}"
        return run(*on_host(host), *connect, check=False).returncode == 0

    slurmctld, slurmd = 6817, 6818
    with cut_link():
        assert not reaches("n2", "n1", slurmd)
        assert reaches("n2", "login", slurmctld) and reaches("login", "n1", slurmd)
        assert output_of("nft", "list", "ruleset") == ""
    assert reaches("n2", "n1", slurmd)


def test_sruns_barrier_spans_both_hosts(cluster):
    # Open MPI uses the same barrier in MPI_Init, where a job that lacks it crashes only rarely.
    script = "#!/bin/bash\n#SBATCH --nodes=2 --ntasks-per-node=2\nsrun ./ocean\n"
    job = cluster.submit(Launcher("srun", "openmpi"), script, ocean="unbound late")
    job.wait_for_ranks("finalizing")
    time.sleep(1)
    assert list(job.folder.glob("finalized.*")) == []
    job.touch("go")
    job.wait_for_ranks("finalized")


def test_a_user_who_is_not_root_is_told_so(run):
    result = run("unshare", "--user", harness.SOURCE / "tools" / "dev", "cluster", check=False)
    assert result.returncode == 1
    assert "need root" in result.stderr


def test_every_slurm_script_of_the_manual_is_run_by_a_test():
    page = (harness.SOURCE / "docs" / "job-scripts.md").read_text()
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    names = {name for name in re.findall(r"(?m)^# (\S+?)\.sh$", page) if f'"{name}"' in tests}
    run = {page_script(name, launcher) for name in names for launcher in LAUNCHERS}
    assert set(re.findall(r"(?s)```sh\n(#!/bin/bash\n[^`]*#SBATCH.*?)```", page)) <= run
