"""Submits jobs to the private Slurm of tools/cluster/run.sh, from its login host."""

import contextlib
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import harness

SHARED = Path("/run/cluster")
LOCAL = Path("/run/local")  # Each host has its own folder of this name.
HOSTS = ("n1", "n2")
TIMEOUT = 180


@dataclass(frozen=True)
class Launcher:
    command: str  # "srun" or "mpirun"
    mpi: str  # "openmpi" or "mpich"

    def __str__(self):
        return f"{self.command}-{self.mpi}"


LAUNCHERS = [Launcher(c, mpi) for c in ("srun", "mpirun") for mpi in ("openmpi", "mpich")]


def page_script(name, launcher):
    """The script that docs/job-scripts.md shows as `name`, for this launcher.

    The page shows a script for mpirun only where it takes more than to replace the word srun.
    """
    page = (harness.SOURCE / "docs" / "job-scripts.md").read_text()
    scripts = {
        match["name"]: match["script"]
        for match in re.finditer(
            r"(?s)```sh\n(?P<script>#!/bin/bash\n# (?P<name>\S+)\n.*?)```", page
        )
    }
    if launcher.command == "srun":
        return scripts[f"{name}.sh"]
    return scripts.get(f"{name}-mpirun.sh") or re.sub(
        r"(?m)^srun \./", "mpirun ./", scripts[f"{name}.sh"]
    )


def on_host(host):
    """The words that make a command run on a host."""
    if host == "login":
        return []
    return ["nsenter", "--all", "--target", (SHARED / f"{host}.pid").read_text().strip()]


def output_of(*command, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert done.returncode == 0, f"{shlex.join(words)}\n{done.stdout}{done.stderr}"
    return done.stdout


@contextlib.contextmanager
def cut_link(after_bytes=0):
    """Drops all packets between n1 and n2, in every job, until the block ends.

    The cut begins once that many bytes have crossed. Both hosts still reach the controller, so jobs
    can be signalled and cancelled. What ranks on n2 print arrives only afterwards.
    """
    rules = f"""table inet cut {{
        quota crossed {{ over {after_bytes} bytes }}
        chain input {{ type filter hook input priority 0; ip saddr n2 quota name crossed drop; }}
        chain output {{ type filter hook output priority 0; ip daddr n2 quota name crossed drop; }}
    }}"""
    output_of(*on_host("n1"), "nft", "--file", "-", input=rules)
    try:
        yield
    finally:
        output_of(*on_host("n1"), "nft", "delete table inet cut")


class Job:
    """A batch job in a folder of its own. The folder holds the programs that the script names."""

    def __init__(self, folder, script, env):
        self.folder = folder
        self._env = env
        (folder / "job.sh").write_text(script)
        submit = harness.Process(["sbatch", "--parsable", "job.sh"], folder, env)
        self.id = submit.wait(TIMEOUT).stdout.strip()

    @property
    def output(self):
        file = self.folder / f"slurm-{self.id}.out"
        return file.read_text(errors="replace") if file.exists() else ""

    @property
    def messages(self):
        return re.findall(r"(?m)^ranklap: .*", self.output)

    @property
    def state(self):
        return output_of("squeue", "-h", "--states=all", "--format=%T", "--jobs", self.id).strip()

    def has_ended(self):
        return self.state not in ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING")

    def wait_until(self, condition):
        """Polls until `condition()` is true; fails if the job ends or time runs out first."""
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            if (self.has_ended() or time.monotonic() > deadline) and not condition():
                pytest.fail(f"job {self.id} is {self.state}, and never reached the awaited state")
            time.sleep(0.25)

    def wait_for_ranks(self, event, ranks=range(4)):
        """Waits until those ranks of ocean.cpp have announced the event."""
        self.wait_until(lambda: all((self.folder / f"{event}.{rank}").exists() for rank in ranks))

    def wait(self, state="COMPLETED"):
        self.wait_until(self.has_ended)
        assert self.state == state
        return self

    def touch(self, name):
        (self.folder / name).touch()

    def set_time_limit(self, minutes):
        """Slurm looks at time limits every 30 s, so that is how long this takes to have effect."""
        limit = f"TimeLimit={minutes}" if minutes else "EndTime=now+1"
        output_of("scontrol", "update", f"JobId={self.id}", limit)

    def run(self, command, host="login"):
        """Runs a line of shell in the job's working folder, and returns its stdout."""
        line = f"cd {shlex.quote(str(self.folder))} && {command}"
        process = harness.Process([*on_host(host), "bash", "-c", line], self.folder, self._env)
        result = process.wait(TIMEOUT)
        print(f"{host}$ {command}\n{result.stdout}{result.stderr}")
        return result.stdout

    def advice(self, verb):
        """The different commands `ranklap VERB ...` that ranklap's messages have given."""
        pattern = rf"`(ranklap {verb} [^`]*)`|: (ranklap {verb} .*)"
        found = re.findall(pattern, "\n".join(self.messages))
        return list(dict.fromkeys(quoted or last for quoted, last in found))

    def follow_advice(self, verb):
        """Runs the one command that all of ranklap's messages agree on, and returns its stdout."""
        (command,) = self.advice(verb)
        return self.run(command)


class Cluster:
    """Submits jobs. Closing it cancels them, and prints their output, which a failure shows."""

    def __init__(self, main_build, tmp_path_factory):
        mpich_build = harness.Build(main_build.folder.parent / "mpich")
        self._builds = {"openmpi": main_build, "mpich": mpich_build}
        self._folders = tmp_path_factory
        self._jobs = []

    def submit(self, launcher, script, ocean="", **programs):
        """Submits a script, or the one of that name in docs/job-scripts.md.

        `ocean` holds the words of ocean.in. Each further keyword makes a built program available,
        so that stuck="jobs" lets the script run ./stuck.
        """
        build = self._builds[launcher.mpi]
        folder = self._folders.mktemp(f"{launcher}-")
        (folder / "ocean.in").write_text(ocean)
        programs = {"ocean": "cluster_ocean", "atmosphere": "plain_partner", **programs}
        for name, program in programs.items():
            (folder / name).symlink_to(build.program(program))
        if not script.startswith("#!"):
            script = page_script(script, launcher)
        self._jobs.append(Job(folder, script, self._environment(launcher, build)))
        return self._jobs[-1]

    def _environment(self, launcher, build):
        """What a site's modules would set."""
        tools = self._folders.mktemp("bin")
        (tools / "ranklap").symlink_to(build.program("ranklap"))
        for name in ("mpirun", "mpiexec"):
            (tools / name).write_text(f'#!/bin/sh\nexec {build.mpiexec} "$@"\n')
            (tools / name).chmod(0o755)
        interface = {"openmpi": "pmix", "mpich": "pmi2"}[launcher.mpi]
        return {
            **build.mpi_environment,
            "PATH": f"{tools}:/usr/bin:/bin:/usr/sbin:/sbin",
            "SLURM_CONF": SHARED / "slurm.conf",
            "SLURM_MPI_TYPE": interface if launcher.command == "srun" else None,
            "SCRATCH_LOCAL": LOCAL,
            # Left alone, UCX would find that the two hosts can share memory.
            "UCX_TLS": "self,tcp",
            "LD_PRELOAD": build.program("skip_ucx_disconnect") if launcher.mpi == "mpich" else None,
            "OMPI_MCA_btl": "self,vader,tcp",
        }

    def close(self):
        for job in self._jobs:
            print(f"job {job.id} in {job.folder} is {job.state}. Its output:\n{job.output}")
            output_of("scancel", "--quiet", job.id)
