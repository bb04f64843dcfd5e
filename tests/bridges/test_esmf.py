"""profile.esmf, with the real ESMF. ESMF's own profile says what is right."""

import contextlib
import re

import pytest

import harness
from esmf_programs import build_esmf_program, needs_esmf
from wrapped import Profile, assert_times_agree, link_bridge, ranklap_run

CONFIG = "runtime-profile,output=profile.json,profile.esmf,comm=world"
PROFILING = {"ESMF_RUNTIME_PROFILE": "ON"}
ROW = re.compile(r"PET\d+ ( +)(\S.*?) +(\d+) +(\d+\.\d+)(?: +\d+\.\d+){4}")

# The calls of `esmf_coupled 1 1 ATM_MS OCN_MS 3`.
COUPLED = {"[CPL] Init 1": 2, "[CPL] Run 1": 6}
for model, timer in ("[ATM]", "dynamics"), ("[OCN]", "currents"):
    COUPLED |= {f"{model} Init 1": 1, f"{model} Run 1": 3, f"{model} Run 1/{timer}": 3}
    COUPLED |= {f"{model} Final 2": 1, f"{model} Final 2/restart file": 1}


@pytest.fixture(scope="module")
def coupled(build, tmp_path_factory):
    with contextlib.closing(harness.Runner(build, tmp_path_factory.mktemp("esmf"))) as run:
        return build_esmf_program(run, "esmf_coupled")


def esmf_profile(folder):
    """The calls and seconds of each path in the logs of all PETs, without ESMF's root region."""
    calls, seconds = {}, {}
    for log in folder.glob("PET*.ESMF_LogFile"):
        path = []
        for indent, name, count, total in ROW.findall(log.read_text()):
            path[len(indent) // 2 - 1 :] = [name]
            if key := "/".join(path[1:]):
                calls[key] = calls.get(key, 0) + int(count)
                seconds[key] = seconds.get(key, 0) + float(total)
    return calls, seconds


def check_against_esmf(folder):
    profile = Profile(folder / "profile.json")
    calls, seconds = esmf_profile(folder)
    assert profile.calls == calls and profile.problems == {}
    assert {region["kind"] for region in profile.regions.values()} == {"esmf"}
    own = {path: region["inclusive_ns"]["sum"] / 1e9 for path, region in profile.regions.items()}
    assert_times_agree(own, seconds)
    return profile


def take_logs(folder):
    """The lines of ESMF's logs without their times, in no order. The files are removed."""
    lines = []
    for log in folder.glob("PET*.ESMF_LogFile"):
        lines += re.sub(r"\d+\.\d+", "", log.read_text()).splitlines()
        log.unlink()
    return sorted(line.split() for line in lines)


@needs_esmf
def test_phases_and_trace_regions_agree_with_esmf(mpirun, program, coupled, tmp_path):
    mpirun(2, *ranklap_run(program, CONFIG, coupled, 1, 1, 150, 50, 3), env=PROFILING)
    profile = check_against_esmf(tmp_path)
    assert profile.calls == COUPLED
    assert profile.regions["[ATM] Run 1"]["inclusive_ns"]["sum"] >= 0.44e9
    for rank, phase in enumerate(["[ATM] Run 1", "[OCN] Run 1"]):
        region = profile.regions[phase]
        assert (region["first_rank"], region["rank_count"]) == (rank, 1)


@needs_esmf
def test_esmf_need_not_profile_and_components_may_share_pets(mpirun, program, coupled, tmp_path):
    result = mpirun(2, *ranklap_run(program, CONFIG, coupled, 0, 0, 0, 0, 3))
    assert (result.stdout, result.stderr) == ("coupled for 3 steps\n", "")
    doubled = {path: calls * (1 if "CPL" in path else 2) for path, calls in COUPLED.items()}
    assert Profile(tmp_path / "profile.json").calls == doubled
    assert esmf_profile(tmp_path) == ({}, {})


@needs_esmf
def test_a_call_that_esmfs_own_mpi_wrappers_time_has_one_row(mpirun, program, coupled, tmp_path):
    wrappers = harness.conda_prefix("esmf") / "lib/libesmftrace_preload.so"
    job = "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', wrappers, coupled, 1, 1, 0, 0, 3
    mpirun(2, *ranklap_run(program, f"{CONFIG},profile.mpi", *job), env=PROFILING)
    profile, path = Profile(tmp_path / "profile.json"), "[CPL] Run 1/MPI_Isend"
    assert profile.calls[path] == esmf_profile(tmp_path)[0][path] == 6
    timers = {p: profile.calls[p] for p, each in profile.regions.items() if each["kind"] == "esmf"}
    assert timers == COUPLED and profile.problems == {}


@needs_esmf
def test_nuopc_phases_have_their_labels_and_the_log_is_unchanged(run, mpirun, program, tmp_path):
    application = build_esmf_program(run, "esmf_nuopc")
    mpirun(2, application, env=PROFILING)
    alone = take_logs(tmp_path)
    mpirun(2, *ranklap_run(program, CONFIG, application), env=PROFILING)
    calls = check_against_esmf(tmp_path).calls
    assert calls["[esm] RunPhase1/[OCN] mix_layers/physics"] == 3
    assert calls["[esm] RunPhase1/[ATM-TO-OCN] RunPhase1"] == 6
    assert take_logs(tmp_path) == alone


@needs_esmf
def test_a_static_esmf_needs_only_link_flags(run, mpirun, build, program, tmp_path):
    ours = link_bridge(run, build, program, "esmf")
    theirs = "-l:libesmf.a -lpioc -lnetcdff -lnetcdf -lmpifort -lmpi -lstdc++ -fopenmp".split()
    application = build_esmf_program(run, "esmf_nuopc", [*ours, *theirs])
    assert "libesmf" not in run("readelf", "-d", application).stdout
    mpirun(2, application, config="runtime-profile,output=part.json,profile.esmf", env=PROFILING)
    run("ranklap", "merge", "part.rank0.json", "part.rank1.json", "-o", "profile.json")
    assert check_against_esmf(tmp_path).calls["[esm] RunPhase1/[OCN] mix_layers/physics"] == 3


# A release that has changed a wrapped function's parameters.
OTHER_ESMF = """
#include <cstdio>
#include <string>
struct ESMC_Base { const char* ESMC_BaseGetName() const; };
const char* ESMC_Base::ESMC_BaseGetName() const { return "ATM"; }
namespace ESMCI {
struct Comp { int getBase(ESMC_Base**) const; };
int Comp::getBase(ESMC_Base**) const { return 0; }
enum method { run = 2 };
void TraceEventRegionEnter(const std::string&, int*) { std::puts("region"); }
void TraceEventCompPhaseEnter(Comp*, method*, int*, int*) { std::puts("phase"); }
}
extern "C" void enter(bool phase) {
  ESMCI::method method = ESMCI::run;
  int number = 1;
  for (int i = 0; i < 2; ++i) {
    if (phase) ESMCI::TraceEventCompPhaseEnter(nullptr, &method, &number, &number);
    else ESMCI::TraceEventRegionEnter("a", &number);
  }
}
"""


def test_an_unknown_version_gets_one_line(run, build, program, tmp_path):
    (tmp_path / "esmf.cpp").write_text(OTHER_ESMF)
    (tmp_path / "job.c").write_text("void enter(_Bool); int main(int n) { enter(n > 1); }")
    run(build.cxx, "-shared", "-fPIC", "esmf.cpp", "-o", "libesmf.so")
    run("cc", "job.c", "./libesmf.so", "-o", "job")
    config = "runtime-profile,output=profile.json,profile.esmf"
    for words, output, reason in ([], "region", "knows ESMF 8"), (["1"], "phase", "not a version"):
        result = run(*ranklap_run(program, config, "./job", *words))
        (line,) = result.stderr.splitlines()
        assert reason in line and result.stdout.split() == [output] * 2
