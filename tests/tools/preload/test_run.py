"""`ranklap run`, `ranklap check` and `ranklap help`."""

import re
import shutil
import signal
from pathlib import Path

import pytest

import harness
from wrapped import PROFILE, Profile, ranklap_run, ring_calls

CONFIG = f"{PROFILE},profile.mpi,comm=world"

BARE_MPI_PROGRAM = """
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  int one = 1, sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d ranks\\n", sum);
  return MPI_Finalize();
}
"""


@pytest.mark.parametrize("name", ["mpi_calls_plain", "mpi_calls"])
def test_each_call_counts_once_with_or_without_wrappers_of_its_own(mpirun, program, tmp_path, name):
    result = mpirun(2, *ranklap_run(program, CONFIG, program(name), "with-child"))
    assert (result.stdout, result.stderr) == ("sum 1\n", "")
    assert Profile(tmp_path / "profile.json").calls == ring_calls(2)
    assert [path.name for path in tmp_path.iterdir()] == ["profile.json"]


def test_an_mpi_that_python_loads_privately_is_profiled(mpirun, program, tmp_path):
    script = f"import ctypes; ctypes.CDLL('{program('mpi_calls_plugin')}').main(0, None)"
    command = ranklap_run(program, f"{CONFIG},mpi.message.size", "/usr/bin/python3", "-c", script)
    mpirun(2, *command)
    profile = Profile(tmp_path / "profile.json")
    assert profile.calls == ring_calls(2)
    assert profile.counter("mpi.bytes.received") == {"ring/MPI_Sendrecv": 120}


@pytest.mark.one_mpi
def test_lammps_gives_one_profile_and_the_same_physics(mpirun, program, tmp_path):
    def physics(result):
        return re.search(r"Step +Temp.*?(?=Loop time)", result.stdout, re.S).group()

    script = Path(__file__).with_name("melt.lammps")
    lammps = [harness.require("lmp"), "-log", "none", "-in", script]
    alone = mpirun(3, *lammps)
    profiled = mpirun(3, *ranklap_run(program, f"{CONFIG},mpi.message.size", *lammps))

    assert physics(profiled) == physics(alone)
    assert len(physics(alone).splitlines()) == 7
    assert [path.name for path in tmp_path.iterdir()] == ["profile.json"]
    profile = Profile(tmp_path / "profile.json")
    assert (profile.json["ranks"], profile.problems) == ([0, 1, 2], {})
    assert profile.calls["MPI_Wait"] == profile.calls["MPI_Irecv"] > 300
    sent, received = (sum(profile.counter(f"mpi.bytes.{x}").values()) for x in ("sent", "received"))
    assert sent == received > 0


def test_a_library_for_another_mpi_warns_and_disables_its_wrappers(mpirun, run, program, tmp_path):
    other = "openmpi" if mpirun.name == "mpich" else "mpich"
    (tmp_path / "job.c").write_text(BARE_MPI_PROGRAM)
    run(harness.require(f"mpicc.{other}"), "job.c", "-o", "job")
    command = ranklap_run(program, f"{CONFIG},mpi.message.size", "./job")
    result = run(harness.require(f"mpiexec.{other}"), "-n", 2, *command, env=mpirun.env)
    assert result.stdout == "2 ranks\n" * 2
    assert len(result.stderr.splitlines()) == 1
    assert re.search("built for .*MPI.*, and this program uses .*stand aside", result.stderr)


def test_a_serial_stand_in_for_mpi_still_gets_its_calls(run, program, tmp_path):
    (tmp_path / "stub.c").write_text("int MPI_Init(int* count, void* words) { return *count; }")
    main = "int MPI_Init(int*, void*); int main() { int n = 42; return MPI_Init(&n, 0); }"
    (tmp_path / "job.c").write_text(main)
    run("cc", "-shared", "-fPIC", "stub.c", "-o", "stub.so")
    run("cc", "job.c", "./stub.so", "-o", "job")
    result = run(*ranklap_run(program, CONFIG, "./job"), check=False)
    assert result.returncode == 42
    assert "this program uses a stand-in for MPI" in result.stderr


def test_an_installed_command_finds_its_library(build, run, nvtx_ranges, tmp_path):
    run(build.cmake, "--install", build.folder, "--prefix", tmp_path / "prefix")
    command = [tmp_path / "prefix" / "bin" / "ranklap", "run", "-c", "runtime-report,profile.nvtx"]
    assert "solver:sweep" in run(*command, nvtx_ranges).stderr
    assert str(tmp_path / "prefix") in run(*command, "printenv", "LD_PRELOAD").stdout


def test_the_program_takes_over_the_process_with_its_arguments_and_status(run, tmp_path):
    script = 'echo $$ "$@"; ls; exit 7'
    job = run.start("ranklap", "run", "--", "sh", "-c", script, "sh", "-c", "--help", "a b")
    result = job.wait(check=False)
    assert (result.returncode, result.stdout) == (7, f"{job.pid} -c --help a b\n")
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])
    assert run("ranklap", "run", "sh", "-c", "kill $$", check=False).returncode == -signal.SIGTERM


def test_processes_that_record_nothing_write_nothing_on_any_channel(run, tmp_path):
    config = "runtime-report,runtime-profile,event-trace,watchdog(stall=100ms,checkpoint=100ms)"
    as_a_rank = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "1"}
    result = run("ranklap", "run", "-c", config, "sh", "-c", "sleep 0.6; true", env=as_a_rank)
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])


def test_a_mistake_is_reported_once_however_many_children_there_are(run, nvtx_ranges, tmp_path):
    config = f"{PROFILE},profile.nvtx,per_rnak"
    script = f"ls; ls; {nvtx_ranges}; RANKLAP_CONFIG=watchdgo ls"
    stderr = run("ranklap", "run", "-c", config, "sh", "-c", script).stderr
    assert re.findall(r'unknown \w+ "(\w+)"', stderr) == ["per_rnak", "watchdgo"]
    assert "per_rnak" in Profile(tmp_path / "profile.json").problems["bad-configuration"]


def test_it_works_where_all_symbols_are_bound_at_once(run):
    assert run("ranklap", "run", "echo", "fine", env={"LD_BIND_NOW": "1"}).stdout == "fine\n"


def test_the_string_comes_from_the_environment_if_not_given(run, nvtx_ranges, tmp_path):
    run("ranklap", "run", nvtx_ranges, config=f"{PROFILE},profile.nvtx")
    assert Profile(tmp_path / "profile.json").calls["step"] == 3


def test_the_library_may_lie_in_a_folder_with_a_space(run, program, nvtx_ranges, tmp_path):
    (tmp_path / "my tools").mkdir()
    library = shutil.copy(program("ranklap-preload"), tmp_path / "my tools")
    options = ["--library", library, "-c", "runtime-report,profile.nvtx"]
    report = run("ranklap", "run", *options, nvtx_ranges).stderr
    assert "solver:sweep" in report and "LD_PRELOAD" not in report


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["run", "-c", "runtime-report"], 2, "name a program"),
        (["run", "--", "./absent"], 127, 'cannot run "./absent": No such file'),
        (["run", "--library", "absent.so", "true"], 2, "the preload library is not at"),
        (["check"], 2, "give a string to check"),
        (["check", "runtime-report,ouput=x"], 1, 'column 16: unknown option "ouput". Did you mean'),
        (["check", "runtime-report,comm=9-3"], 1, "expected world, or ranks such as 0-63"),
        (["help", "profile.mip"], 2, 'Did you mean "profile.mpi"?'),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(run, words, status, message):
    result = run("ranklap", *words, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def test_check_shows_what_a_string_means_and_runs_nothing(run, tmp_path):
    config = "Runtime-Report, profile.mpi, output=out/r_%mpi.rank%.txt, watchdog(stall=30s)"
    given = run("ranklap", "check", config)
    assert "  runtime-report\n    output = out/r_%mpi.rank%.txt\n" in given.stdout
    assert "profile.mpi needs ranklap::pmpi or `ranklap run`." in given.stdout
    assert run("ranklap", "check", config=config).stdout == given.stdout
    assert (given.stderr, list(tmp_path.iterdir())) == ("", [])


def test_check_warns_of_an_mpi_call_that_no_wrapper_has(run):
    calls = 'mpi.include="MPI_Send_c,MPI_Sned,startswith(MPI_Wait)",mpi.exclude=MPI_Barrier'
    result = run("ranklap", "check", f"runtime-report,runtime-profile,{calls}")
    assert re.fullmatch(r".*entry 2 of mpi.include=.*MPI_Sned.* matches no call.*\n", result.stderr)


def test_help_lists_everything_or_one_channel_or_one_option(run):
    everything = run("ranklap", "help").stdout
    for name in ("runtime-report", "watchdog", "profile.mpi", "profile.nvtx", "kokkos.fence"):
        assert f"\n  {name}" in everything
    assert "not in this program" not in everything
    watchdog = run("ranklap", "help", "watchdog").stdout
    assert "stall=10m" in watchdog and "region.stats" not in watchdog
    assert re.search(r"default +120s", run("ranklap", "help", "flush.timeout").stdout)
