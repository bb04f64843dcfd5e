"""LAMMPS is slowed in one known way, and the first finding must name it.

The runs need two cores to themselves, so ctest runs this file alone.
"""

import collections
import os
import random
import re
import resource
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import harness
from wrapped import ranklap_run

pytestmark = pytest.mark.one_mpi  # Debian builds LAMMPS on Open MPI.

SEED = int(os.environ.get("RANKLAP_DRILL_SEED", 1))
OF_THE_MANUAL = "profile.mpi,profile.samples,comm=world"
OPTIONS = [OF_THE_MANUAL] * 2 + [f"{OF_THE_MANUAL},profile.cpu,profile.io", "profile.mpi"]
LAUNCHER_SECONDS = 0.08  # mpirun's CPU time, for which the ranks may wait as well
DESCRIPTIONS = {"Balance", "Most self time", "Memory"}
MELT = """
processors 2 1 1
units lj
lattice fcc 0.8442
region box block 0 20 0 8 0 8
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 2.0 {seed} loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
{commands}
"""


@dataclass
class Fault:
    topics: list  # The first must come first, and the others are true as well.
    commands: str
    places: tuple = (0, 1)  # each rank's core
    rivals: list = field(default_factory=list)  # the core of each other process
    rank: int = None  # the one that the first finding must name, if only one is slowed
    most_uneven: float = None  # for unevenness(), if the fault itself has no effect on that


# Whether MPI yields its core while it waits changes the time of a step more than tenfold here.
def other_processes(rng, yields):
    rivals = rng.choice([[0], [1], [0, 1], [0, 0, 1], [1, 1]])
    rank = rivals[0] if len(set(rivals)) == 1 else None
    return Fault(["Waiting for a core"], f"run {10 if yields else 100}", rivals=rivals, rank=rank)


def one_core(rng, yields):
    topics = ["Shared core", "Waiting for a core"]
    return Fault(topics, f"run {250 if yields else 15}", (rng.randrange(2),) * 2)


def extra_work(rng, yields):
    rank, part = rng.randrange(2), rng.uniform(0.68, 0.85)
    cut = f"balance 0.5 x {1 - part if rank else part:.3f}"
    return Fault(["Imbalance", "Waiting"], f"{cut}\nrun 500", rank=rank)


def sleeps(rng, yields):
    every = rng.choice([20, 50, 100])
    pause = every * rng.uniform(0.001, 0.003)
    commands = f'run 300 pre no every {every} "shell sleep {pause:.3f}"'
    return Fault(["Off the CPU"], commands, most_uneven=1.04)


def heavy_writing(rng, yields):
    """A % gives each rank a file of its own, and .bin is not formatted."""
    name, files, steps = rng.choice(
        [("txt", 1, 100), ("%.txt", 1, 100), ("bin", 3, 300), ("%.bin", 3, 300)]
    )
    columns = "id type x y z vx vy vz fx fy fz"
    dumps = [f"dump {i} all custom 1 dump{i}.{name} {columns}" for i in range(files)]
    # A slower core costs the formatting of text about twice what it costs the forces.
    return Fault(["I/O"], "\n".join([*dumps, f"run {steps}"]), most_uneven=1.02)


FAULTS = [other_processes, one_core, extra_work, sleeps, heavy_writing]


def cpu_time_of_strangers(cores):
    """Counts up the seconds that these cores have given to anything but this test's processes."""
    rows = dict(line.split(maxsplit=1) for line in Path("/proc/stat").read_text().splitlines())
    ticks = [list(map(int, rows[f"cpu{core}"].split())) for core in cores]
    busy = sum(sum(row[:3]) + row[7] for row in ticks) / os.sysconf("SC_CLK_TCK")
    own = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return busy - sum(usage.ru_utime + usage.ru_stime for usage in own)


def unevenness(log):
    """The slower core's time for equal work against the mean, by LAMMPS's own timers."""
    times = re.findall(r"(?m)^(?:Pair|Neigh) +\| \S+ +\| (\S+) +\| (\S+)", log)
    return sum(float(most) for _, most in times) / sum(float(mean) for mean, _ in times)


@pytest.fixture
def findings_of(mpirun, run, program, tmp_path):
    """Gives the findings in their order, and how long a rank may have waited for strangers."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        pytest.skip("the drill needs two cores")
    folder = tmp_path / "job"

    def run_once(fault, options, env, seed):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "melt.in").write_text(MELT.format(seed=seed, commands=fault.commands))
        lammps = harness.require("lmp"), "-log", "melt.log", "-screen", "none", "-in", "melt.in"
        job = ranklap_run(program, f"runtime-profile,{options}", *lammps)
        core = f"OMPI_COMM_WORLD_RANK ? {cores[fault.places[1]]} : {cores[fault.places[0]]}"
        before = cpu_time_of_strangers(cores)
        rivals = [
            run.start("taskset", "-c", cores[place], "sh", "-c", "while :; do :; done")
            for place in fault.rivals
        ]
        pinned = "sh", "-c", f'exec taskset -c $(({core})) "$@"', "sh", *job
        seconds = mpirun(2, *pinned, cwd=folder, env=env).seconds
        for rival in rivals:
            rival.kill()
        return seconds, cpu_time_of_strangers(cores) - before

    def start(fault, rng, yields):
        options = rng.choice(OPTIONS)
        env = {"OMPI_MCA_mpi_yield_when_idle": yields, "OMP_NUM_THREADS": 1}
        seed = rng.randrange(1, 10**6)
        for _ in range(50):
            seconds, of_strangers = run_once(fault, options, env, seed)
            log = (folder / "melt.log").read_text()
            is_uneven = fault.most_uneven and unevenness(log) > fault.most_uneven
            if of_strangers < 0.15 * seconds and not is_uneven:
                break
        else:
            pytest.fail("other processes disturbed 50 runs in a row")
        (profiles,) = [*folder.glob("ranklap-*"), *folder.glob("*.profile.json")]
        text = run("ranklap", "report", profiles).stdout.split("\n\n")[-1]
        shutil.rmtree(folder)
        print(f"{fault}\n{options} {env}\n{text}")
        found = [" ".join(each.split()).split(": ", 1) for each in re.split(r"\n(?=\S)", text)]
        return found, max(of_strangers, 0) + LAUNCHER_SECONDS

    return start


def is_true(topic, text, fault, of_strangers):
    if topic in {*fault.topics, *DESCRIPTIONS}:
        return True
    queued = re.search(r"has no core for ([\d.]+) ms", text)
    return topic == "Waiting for a core" and queued and float(queued[1]) / 1000 <= of_strangers


@pytest.mark.parametrize("runs, least_right", [(5, 5), *harness.only_in_full((100, 95))])
def test_the_first_finding_is_the_right_one_and_none_is_wrong(findings_of, runs, least_right):
    right, wrong = collections.Counter(), []
    for number in range(runs):
        rng = random.Random(1000 * SEED + number)
        kind = FAULTS[number % len(FAULTS)]
        yields = rng.randrange(2)
        fault = kind(rng, yields)
        print(f"Run {number}")
        found, of_strangers = findings_of(fault, rng, yields)
        topic, text = found[0]
        names_rank = fault.rank is None or re.findall(r"rank (\d)", text)[:1] == [str(fault.rank)]
        right[kind.__name__] += topic == fault.topics[0] and names_rank
        wrong += [(number, each) for each in found if not is_true(*each, fault, of_strangers)]
    print(f"Right in {sum(right.values())} of {runs}: {dict(right)}. Wrong causes: {len(wrong)}.")
    assert wrong == [] and sum(right.values()) >= least_right
