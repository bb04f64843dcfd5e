"""profile.petsc, with the real PETSc. Its -log_view says what is right."""

import contextlib
import re
from pathlib import Path

import pytest

import harness
from wrapped import PROFILE, Profile, assert_times_agree, ranklap_run

CONFIG = f"{PROFILE},profile.petsc"
SOURCE = Path(__file__).with_name("petsc_solve.c")
EVENT = re.compile(r"^(.+?) +(\d+) \d+\.\d (\d\.\d{4}e[-+]\d\d) ", re.MULTILINE)

DEBIAN = pytest.mark.only_on("main")
CONDA = [pytest.mark.only_on("mpich5"), pytest.mark.full]
LIBRARIES = [
    pytest.param("libpetsc_real.so.3.18", marks=DEBIAN),
    pytest.param("libpetsc64_real.so.3.18", marks=[DEBIAN, pytest.mark.full]),
    pytest.param("conda", marks=CONDA),
]


@pytest.fixture(scope="module", params=LIBRARIES)
def solve(build, tmp_path_factory, request):
    flags = [f"-l:{request.param}", "-DPETSC_INT=" + ("long" if "64" in request.param else "int")]
    if request.param == "conda":
        folder = harness.conda_prefix("petsc") / "lib"
        flags = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lpetsc"]
    with contextlib.closing(harness.Runner(build, tmp_path_factory.mktemp("petsc"))) as run:
        run(build.mpicxx, "-xc", SOURCE, "-o", "solve", *flags, env=harness.SYSTEM_COMPILERS)
        return run.folder / "solve"


def logged_events(text):
    """The count and seconds of each (stage, event) of -log_view, on the rank that has most."""
    events = {}
    for stage, table in re.findall(r"--- Event Stage \d+: (.*)\n\n((?:.+\n)*)", text):
        for name, count, seconds in EVENT.findall(table):
            events[stage, name] = int(count), float(seconds)
    return events


def check_against_petsc(folder, text, stages=("Assembly", "Time steps")):
    """For one rank. PETSc counts an event that is within itself once."""
    profile, events = Profile(folder / "profile.json"), {}
    assert profile.problems == {}
    for (*above, name), region in harness.regions_by_path(profile.json).items():
        assert region["kind"] == "petsc"
        if name not in (*above, *stages):
            key = (above[0] if above and above[0] in stages else "Main Stage"), name
            count, seconds = events.get(key, (0, 0))
            events[key] = count + region["calls"]["sum"], seconds + region["inclusive_ns"]["sum"]
    logged = logged_events(text)
    assert {key: own[0] for key, own in events.items()} == {k: v[0] for k, v in logged.items()}
    assert_times_agree(
        {k: v[1] / 1e9 for k, v in events.items()}, {k: v[1] for k, v in logged.items()}
    )
    return profile


def without_numbers(text):
    """What is left of -log_view when its times, rates and dates are taken out."""
    counts = {key: count for key, (count, _) in logged_events(text).items()}
    return counts, re.sub(r"[-+\d.e% ]+", "", re.sub(r".*, by .*", "", text))


def test_events_and_stages_agree_with_log_view(mpirun, program, solve, tmp_path):
    job = solve, "plain", "-log_view", "-pc_type", "gamg"  # Its set-up has solves that PETSc hides.
    alone = mpirun(1, *job)
    result = mpirun(1, *ranklap_run(program, CONFIG, *job))
    profile = check_against_petsc(tmp_path, result.stdout)
    assert profile.calls["Time steps/KSPSolve"] == profile.calls["Time steps/Output"] == 3
    assert profile.regions["Time steps/Output"]["inclusive_ns"]["sum"] >= 0.059e9
    assert without_numbers(result.stdout) == without_numbers(alone.stdout)


def test_petsc_need_not_log_and_may_start_twice(mpirun, program, solve, tmp_path):
    result = mpirun(
        2, *ranklap_run(program, f"{CONFIG},comm=world", solve, "twice", "-malloc_dump")
    )
    assert re.fullmatch(r"(\d+ iterations\n)\1", result.stdout) and result.stderr == ""
    calls = Profile(tmp_path / "profile.json").calls
    assert calls["Assembly"] == 2 * 2 and calls["Time steps/KSPSolve"] == 2 * 2 * 3
    assert calls["Time steps/KSPSolve/MatMult/VecScatterEnd"] > 0


def test_a_program_may_start_the_log_if_it_finds_it_off(mpirun, program, solve, tmp_path):
    result = mpirun(1, *ranklap_run(program, CONFIG, solve, "logs-late"))
    assert logged_events(result.stdout)["Time steps", "KSPSolve"][0] == 3
    check_against_petsc(tmp_path, result.stdout)


def test_an_end_without_a_begin_stays_harmless(mpirun, program, solve, tmp_path):
    assert "PETSC ERROR" not in mpirun(1, *ranklap_run(program, CONFIG, solve, "stray-end")).stderr
    assert Profile(tmp_path / "profile.json").calls["Time steps/KSPSolve"] == 3


@pytest.mark.full
@pytest.mark.only_on("mpich5")
def test_petsc4py_loads_petsc_late_and_privately(mpirun, program, tmp_path):
    script = """if True:
        import petsc4py
        petsc4py.init(["python", "-log_view"])
        from petsc4py import PETSc
        vector = PETSc.Vec().createSeq(1000)
        with PETSc.Log.Stage("Norms"), PETSc.Log.Event("Mine"):
            vector.setRandom()
            vector.dot(vector)"""
    python = harness.conda_prefix("petsc") / "bin/python"
    result = mpirun(1, *ranklap_run(program, CONFIG, python, "-c", script))
    assert check_against_petsc(tmp_path, result.stdout, ["Norms"]).calls["Norms/Mine/VecDot"] == 1


LATER_PETSC = """
int PetscLogHandlers[2];
int PetscGetVersionNumber(int* major, int* minor) { *major = 3; *minor = 90; return 0; }
int PetscLogEventGetName(int event, const char** name) { __builtin_trap(); }
int PetscLogEventRegister(const char* name, int class_id, int* event) { *event = 7; return 0; }
"""
CALLER = """
int PetscLogEventRegister(const char*, int, int*);
int main(void) {
  int event;
  return PetscLogEventRegister("a", 1, &event) + PetscLogEventRegister("b", 1, &event) + event - 7;
}
"""


def test_an_unknown_version_gets_one_line(run, program, tmp_path):
    (tmp_path / "petsc.c").write_text(LATER_PETSC)
    (tmp_path / "job.c").write_text(CALLER)
    run("cc", "-shared", "-fPIC", "petsc.c", "-o", "libpetsc.so")
    run("cc", "job.c", "./libpetsc.so", "-o", "job")
    (line,) = run(*ranklap_run(program, CONFIG, "./job")).stderr.splitlines()
    assert "PETSc 3.90 is not a version that ranklap knows" in line
