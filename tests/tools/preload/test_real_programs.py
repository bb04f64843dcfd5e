"""Programs that others wrote give the same output under `ranklap run` with every option on."""

import re
import shutil
from pathlib import Path

import pytest

import harness
from real_programs import SILICON
from wrapped import Profile, ranklap_run

pytestmark = pytest.mark.one_mpi  # Debian builds all three on Open MPI.

EVERYTHING = (
    "runtime-profile(output=profile.json),runtime-report,mpi-report,hatchet-region-profile,"
    "loop-report,event-trace,watchdog(checkpoint=200ms,stall.iteration=10m),comm=world,"
    "profile.mpi,mpi.message.size,mpi.message.count,mpi.sites,mpi.pcontrol,profile.kokkos,"
    "kokkos.fence,profile.nvtx,sample.interval=1ms,profile.cpu,profile.memory,profile.io,"
    "mem.highwatermark,openmp.nest,overhead=1%,mpi.nan,strict"
)

PITZ_DAILY = Path("/usr/share/doc/openfoam-examples/examples/incompressible/simpleFoam/pitzDaily")
TWO_PARTS = """
FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }
"""


@pytest.fixture
def both_ways(mpirun, program, tmp_path):
    """Runs two ranks in copies of the folder "plain", without ranklap and with it."""

    def run(*command, env=None):
        shutil.copytree(tmp_path / "plain", tmp_path / "profiled")
        commands = {"plain": command, "profiled": ranklap_run(program, EVERYTHING, *command)}
        env = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, **(env or {})}
        results = [
            mpirun(2, *words, cwd=tmp_path / name, env=env, timeout=600)
            for name, words in commands.items()
        ]
        profile = Profile(tmp_path / "profiled/profile.json")
        assert profile.json["ranks"] == [0, 1] and profile.json["code"]["files"]
        assert not profile.json.get("nan", {}).get("events")
        assert not list(tmp_path.glob("profiled/ranklap-*"))
        return [result.stdout for result in results]

    (tmp_path / "plain").mkdir()
    return run


def without_lines(pattern, text):
    return [line for line in text.splitlines() if not re.search(pattern, line)]


def files(folder, pattern):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}


def test_lammps(both_ways, tmp_path):
    script = Path(__file__).with_name("melt.lammps").read_text()
    (tmp_path / "plain/melt.in").write_text(script + "\nwrite_restart melt.restart\n")
    outputs = both_ways(harness.require("lmp"), "-log", "none", "-in", "melt.in")
    plain, profiled = [without_lines(r"CPU|time|Performance|\|", text) for text in outputs]
    assert profiled == plain and any("Step" in line for line in plain)
    restarts = [(tmp_path / name / "melt.restart").read_bytes() for name in ("plain", "profiled")]
    assert restarts[0] == restarts[1]


@pytest.mark.full
def test_quantum_espresso(both_ways, tmp_path):
    (tmp_path / "plain/si.in").write_text(
        SILICON.format(control="tprnfor=.true., tstress=.true.", moves=".false.")
    )
    outputs = both_ways(harness.require("pw.x"), "-in", "si.in")
    varying = r"CPU|cpu time|starts on|terminated on|available memory"
    plain, profiled = [without_lines(varying, text) for text in outputs]
    assert profiled == plain and any("JOB DONE" in line for line in plain)
    densities = [
        files(tmp_path / name, "si.save/charge-density.*") for name in ("plain", "profiled")
    ]
    assert densities[0] == densities[1] != {}


@pytest.mark.full
def test_openfoam(both_ways, run, tmp_path):
    case = tmp_path / "plain"
    env = {"WM_PROJECT_DIR": "/usr/share/openfoam", "FOAM_SIGFPE": "true"}
    simple_foam = harness.require("simpleFoam")
    shutil.copytree(PITZ_DAILY, case, dirs_exist_ok=True)
    (case / "system/decomposeParDict").write_text(TWO_PARTS)
    control = case / "system/controlDict"
    text = re.sub(r"endTime +\d+", "endTime 100", control.read_text())
    control.write_text(text[: text.index("functions")])
    for tool in ("blockMesh", "decomposePar"):
        run(tool, cwd=case, env=env)

    outputs = both_ways(simple_foam, "-parallel", env=env)

    plain, profiled = [without_lines("ExecutionTime", t[t.index("Create time") :]) for t in outputs]
    assert profiled == plain and "Time = 100" in plain
    fields = [files(tmp_path / name, "processor*/100/[Upk]") for name in ("plain", "profiled")]
    assert fields[0] == fields[1] and len(fields[0]) == 6
