"""Who reports, and when: whole MPI jobs, configured from the environment."""

import json
import os
import re
import signal

import pytest

from cluster.slurm import Launcher, page_script
from harness import regions_by_path

BOUND = ("jobs", "component", "bind")
UNBOUND = ("jobs", "component")
PARTNER = (1, "plain_partner")
PROFILE = "runtime-profile(output=p.json)"


def load(path):
    return json.loads(path.read_text())


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("ranklap: ")]


@pytest.mark.parametrize("release", ["732fd14", "7a45e51"])
@pytest.mark.parametrize("older", [0, 1])
def test_a_rank_of_another_release_is_named_and_hangs_nothing(mpirun, tmp_path, release, older):
    job = [(1, *BOUND)]
    job.insert(older, (1, "older_rank", release))
    (line,) = messages(mpirun(*job, config=PROFILE))
    assert f"ocean: rank {older} runs another release of ranklap" in line
    (path,) = tmp_path.glob("ranklap-*/*.json" if older == 0 else "p.json")
    profile = load(path)
    assert profile["ranks"] == [1 - older] and ("work", "step") in regions_by_path(profile)
    if older == 1:
        assert profile["missing_ranks"] == [1]
        assert "could not be merged" in profile["problems"][0]["message"]


def test_a_bound_program_beside_a_plain_one_gives_one_report(mpirun, tmp_path):
    result = mpirun(PARTNER, (3, *BOUND), config="runtime-report,runtime-profile")
    assert result.stdout == ""
    assert result.stderr.count("Min time/rank") == 1
    assert result.stderr.startswith("ocean: 3 ranks on 1 host")
    assert [path.name for path in tmp_path.iterdir()] == ["ocean.profile.json"]
    profile = load(tmp_path / "ocean.profile.json")
    assert (profile["ranks"], profile["missing_ranks"]) == ([1, 2, 3], [])
    regions = regions_by_path(profile)
    assert regions["work", "step"]["calls"] == {"min": 2, "max": 4, "sum": 9}
    assert regions["before MPI",]["rank_count"] == 3
    assert ("MPICH" if mpirun.name == "mpich" else "Open MPI") in profile["metadata"]["mpi.library"]


def test_unbound_ranks_each_save_a_profile_and_one_prints(mpirun, tmp_path):
    result = mpirun(PARTNER, (3, *UNBOUND), config="runtime-report")
    (folder,) = tmp_path.iterdir()
    assert folder.name.startswith("ranklap-")
    assert sorted(load(path)["ranks"] for path in folder.iterdir()) == [[1], [2], [3]]
    assert result.stderr.count("Min time/rank") == 1
    (advice,) = messages(result)
    assert f"ranklap report {folder}" in advice and "bind_communicator" in advice


def test_a_second_run_in_one_batch_job_keeps_the_first_and_still_prints(mpirun, tmp_path):
    for _ in range(2):
        result = mpirun(2, *UNBOUND, config="runtime-report", env={"PBS_JOBID": "77.head"})
        assert result.stderr.count("Min time/rank") == 1
    assert len(list((tmp_path / "ranklap-77.head").glob("*.json"))) == 4


@pytest.mark.parametrize("job", [None, 4])
def test_ranks_below_different_daemons_share_an_id_and_a_folder(mpirun, program, tmp_path, job):
    # Each rank has a script for its parent, and rank 1 sees the step of a daemon that srun started.
    script = ("sh", "-c", f"{program('jobs')} component; exit $?")
    command = mpirun.command((1, *script), (1, "env", "SLURM_STEP_ID=0", *script))
    if mpirun.name == "mpich":
        command[1:1] = ["-launcher", "fork", "-hosts", "localhost,127.0.0.1"]
    env = {**mpirun.env, "SLURM_JOB_ID": job, "OMPI_MCA_ras": "^slurm"}
    mpirun.launch(command, env=env, config="runtime-report").wait()
    (folder,) = tmp_path.iterdir()
    assert job is None or folder.name == "ranklap-4"
    first, second = (load(folder / f"jobs.rank{rank}.json")["run_id"] for rank in (0, 1))
    assert first == second


# Debian's MPICH is built on UCX, over which it cannot spawn.
@pytest.mark.only_on("main", "openmpi5", "mpich5")
def test_spawned_ranks_save_beside_their_parents(mpirun, run, program, tmp_path):
    # Open MPI 4 has no shared memory between two launches.
    loopback = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    mpirun(2, "jobs", "spawn", program("jobs"), config="runtime-report", env=loopback)
    (folder,) = tmp_path.iterdir()
    parents, spawned = (
        [load(path)["run_id"] for path in folder.glob(pattern)]
        for pattern in ("jobs.rank?.json", "jobs.launch-*.rank?.json")
    )
    assert (len(parents), len(spawned), len({*parents, *spawned})) == (2, 2, 2)
    assert run("ranklap", "where", folder).stdout.count("jobs: 2 ranks") == 2


def test_communicators_with_one_name_each_keep_their_trace(mpirun, tmp_path):
    mpirun(4, "jobs", "pairs", config="event-trace")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "pair.trace.json",
        "pair.trace2.json",
    ]
    assert sorted(load(p)["otherData"]["ranks"] for p in tmp_path.iterdir()) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    "job, config, names",
    [
        (UNBOUND, "output=out/r.txt", ["r.rank0.txt", "r.rank1.txt"]),
        (BOUND, "output=out/r.txt", ["r.txt"]),
        (BOUND, "aggregate_across_ranks=false,output=out/r_%mpi.rank%", ["r_0", "r_1"]),
    ],
)
def test_ranks_that_write_separately_get_a_file_each(mpirun, tmp_path, job, config, names):
    assert mpirun(2, *job, config=f"runtime-report,{config}").stderr == ""
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == names


def test_ranks_that_never_annotate_are_part_of_the_report(mpirun, tmp_path):
    mpirun((2, *BOUND, "idle"), (1, *BOUND), config=PROFILE)
    profile = load(tmp_path / "p.json")
    assert profile["ranks"] == [0, 1, 2]
    assert regions_by_path(profile)["work",]["rank_count"] == 1


@pytest.mark.parametrize("configured", [0, 2])
def test_a_variable_set_on_one_rank_holds_for_all(mpirun, program, tmp_path, configured):
    setting = ("env", f"RANKLAP_CONFIG={PROFILE}", program("jobs"), *BOUND[1:])
    mpirun(*[(1, *(setting if rank == configured else BOUND)) for rank in range(3)])
    profile = load(tmp_path / "p.json")
    regions = regions_by_path(profile)
    assert (regions["work",]["rank_count"], regions["before MPI",]["rank_count"]) == (3, 1)
    assert [(p["kind"], p["count"]) for p in profile["problems"]] == [("late-start", 2)]


def test_two_components_with_one_file_name_both_survive(mpirun, tmp_path):
    mpirun((2, *BOUND), (2, *BOUND, "ice"), config=PROFILE)
    found = {load(path)["name"]: load(path)["ranks"] for path in tmp_path.iterdir()}
    assert found == {"ocean": [0, 1], "ice": [2, 3]}


def test_each_bound_communicator_gets_its_report(mpirun, tmp_path):
    mpirun(4, "jobs", "two-communicators", config="runtime-profile(output=%name%)")
    found = {path.name: load(path)["ranks"] for path in tmp_path.iterdir()}
    assert found == {"all": [0, 1, 2, 3], "even": [0, 2], "odd": [1, 3]}


@pytest.mark.parametrize("of_ice", ["runtime-report(region.count)", ""])
def test_each_communicator_reports_once_with_the_string_that_its_ranks_agreed_on(
    mpirun, program, tmp_path, of_ice
):
    def component(config):
        return 2, "env", f"RANKLAP_CONFIG={config}", program("jobs"), "components-then-world"

    result = mpirun(component("runtime-report,runtime-profile"), component(of_ice))
    assert messages(result) == []
    tables = sorted(re.findall(r"^(\w+): (\d) ranks", result.stderr, re.MULTILINE))
    assert tables == [("all", "4"), *[("ice", "2")] * bool(of_ice), ("ocean", "2")]
    assert result.stderr.count("Min calls/rank") == bool(of_ice)
    found = {path.name: load(path)["ranks"] for path in tmp_path.iterdir()}
    assert found == {"ocean.profile.json": [0, 1], "all.profile.json": [0, 1, 2, 3]}


@pytest.mark.parametrize("how", [["bind"], []], ids=["in a flush", "by the command"])
def test_functions_of_one_name_on_different_ranks_are_merged_apart(mpirun, run, tmp_path, how):
    mpirun(3, "jobs", "same-names", *how, config="runtime-profile(output=out/p.json)")
    run("ranklap", "merge", "out", "-o", "all.json")
    regions = regions_by_path(tmp_path / "all.json")
    counts = {path: region["rank_count"] for path, region in regions.items()}
    assert counts == {("Ocean::step",): 2, ("Ice::step",): 1}
    if not how:
        assert list(regions_by_path(tmp_path / "out/p.rank1.json")) == [("step",)]


@pytest.mark.parametrize("job", [BOUND, UNBOUND])
@pytest.mark.parametrize("before", [(), (PARTNER,)])
def test_a_typo_is_named_in_a_line_or_two_whoever_has_rank_0(mpirun, job, before):
    lines = messages(mpirun(*before, (5, *job), config="runtime-reprot"))
    assert 1 <= len(lines) <= 2
    assert all('Did you mean "runtime-report"?' in line for line in lines)


@pytest.mark.parametrize("config", ["watchdog(stal=1s)", "runtime-profile(ouput=x)"])
def test_a_mistake_beside_a_valid_channel_is_reported_when_rank_0_is_another_program(
    mpirun, config
):
    assert mpirun(PARTNER, (3, *UNBOUND), config=config).stderr.count("Did you mean") == 1


def test_ranks_under_a_wrapper_script_share_one_folder(mpirun, program, tmp_path):
    result = mpirun(3, "sh", "-c", f"{program('jobs')} component; true", config="runtime-report")
    assert (len(list(tmp_path.iterdir())), result.stderr.count("Min time/rank")) == (1, 1)


def test_regions_after_finalize_are_reported_as_missing(mpirun):
    (line,) = messages(mpirun(3, *BOUND, "afterwards", config=PROFILE))
    assert "2 regions began after MPI_Finalize" in line


@pytest.mark.parametrize("how", ["exit", "abort"])
def test_a_rank_that_gives_up_ends_the_job_without_the_deadline(mpirun, tmp_path, how):
    result = mpirun(
        3, "jobs", "give-up", how, config="runtime-report,flush.timeout=1h", check=False
    )
    assert (tmp_path / "giving-up").exists()
    assert result.returncode != 0


@pytest.mark.parametrize(
    "why, reason",
    [
        ("finalised", "MPI is finalised"),
        ("never-initialised", "MPI is not initialised"),
        ("thread", "only the main thread"),
        ("intercommunicator", "an intercommunicator"),
        ("outlives-mpi", None),
    ],
)
def test_a_manager_that_cannot_communicate_writes_its_own_output(mpirun, tmp_path, why, reason):
    result = mpirun(2, "jobs", "cannot-communicate", why)
    assert [load(tmp_path / f"p.rank{rank}.json")["ranks"] for rank in (0, 1)] == [[0], [1]]
    assert [reason in line for line in result.stderr.splitlines()] == ([True] * 2 if reason else [])


def test_five_thousand_managers_do_not_use_up_mpi(mpirun, tmp_path):
    mpirun(2, "jobs", "many-managers", timeout=240)
    assert regions_by_path(tmp_path / "last.json")["work",]["calls"]["sum"] == 2


def test_the_early_signal_reaches_the_ranks_where_mpirun_is_a_script(mpirun, program, tmp_path):
    scripts = {
        "mpiexec": f'exec {mpirun.build.mpiexec} -n 2 "$@"',
        "mpirun": 'mpiexec "$@"; exit $?',  # as Intel MPI's
        "ocean": f"exec {program('jobs')} bind-and-wait",
    }
    for name, line in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    script = page_script("early-signal", Launcher("mpirun", mpirun.name))
    env = {**mpirun.env, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    job = mpirun.launch(["bash", "-c", script], env=env)
    job.wait_until(lambda: job.stdout.count("waiting") == 2)
    job.send_signal(signal.SIGUSR1)
    saves = "ranklap-*/*.json"
    job.wait_until(lambda: sum("SIGUSR1" in p.read_text() for p in tmp_path.glob(saves)) == 2)
    (tmp_path / "go").touch()
    job.wait()
