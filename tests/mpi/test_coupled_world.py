"""Set-up on the whole world, in a job of several programs."""

import json

import pytest

from profiles import load_valid
from verdicts import StuckJob

# Only Open MPI's launcher tells every rank that the job has several programs.
with_roll_call = pytest.mark.only_on("main", "openmpi5")

CONFIG = "runtime-profile(output=p.json),comm=world"
OCEAN = ("jobs_wrapped", "component")
PARTNER = (1, "plain_partner")
SLEEPER = (*PARTNER, "sleeps")


def ranks_in(file):
    return json.loads(file.read_text())["ranks"]


def as_on_two_hosts(program, ranks):
    """These ranks know of no folder of the launcher's that all share."""
    return ranks, "env", "OMPI_COMM_WORLD_LOCAL_SIZE=1", program(OCEAN[0]), OCEAN[1]


@with_roll_call
@pytest.mark.parametrize("hosts", [1, 2])
def test_comm_world_goes_on_without_a_program_that_lacks_ranklap(mpirun, program, tmp_path, hosts):
    ocean = (2, *OCEAN) if hosts == 1 else as_on_two_hosts(program, 2)
    (line,) = mpirun(PARTNER, ocean, config=CONFIG + ",flush.timeout=2s").stderr.splitlines()
    assert "rank 0 did not come" in line and "one report for ranks 1-2" in line
    assert [path.name for path in tmp_path.iterdir()] == ["p.json"]
    profile = load_valid(tmp_path / "p.json")
    assert profile["ranks"] == [1, 2]
    assert [problem["kind"] for problem in profile["problems"]] == ["bad-configuration"]


@with_roll_call
def test_programs_that_all_run_ranklap_keep_their_one_report(mpirun, program, tmp_path):
    job = as_on_two_hosts(program, 1), as_on_two_hosts(program, 2)
    assert mpirun(*job, config=CONFIG).stderr == ""
    assert [ranks_in(path) for path in tmp_path.iterdir()] == [[0, 1, 2]]


def test_programs_that_start_in_different_folders_keep_their_one_report(mpirun, program, tmp_path):
    (tmp_path / "ice").mkdir()
    job = (1, *OCEAN), (1, "env", "-C", "ice", program(OCEAN[0]), OCEAN[1])
    assert mpirun(*job, config=CONFIG).stderr == ""
    assert ranks_in(tmp_path / "p.json") == [0, 1] and not any((tmp_path / "ice").iterdir())


@with_roll_call
@pytest.mark.parametrize("comm, reports", [("world", [[0], [1]]), ("0-", [[0, 1]])])
def test_ranks_that_share_no_folder_lose_nothing(mpirun, program, tmp_path, comm, reports):
    (tmp_path / "ice").mkdir()
    _, *ocean = as_on_two_hosts(program, 1)
    config = f"runtime-profile(output=p.json),comm={comm},flush.timeout=1s"
    stderr = mpirun((1, *ocean), (1, "env", "-C", "ice", *ocean), config=config).stderr
    assert sorted(ranks_in(path) for path in tmp_path.rglob("p.json")) == reports
    assert ("use comm=0- for all" in stderr) == (comm == "world")


@with_roll_call
def test_a_rank_that_cannot_answer_reports_alone(mpirun, program, tmp_path):
    (tmp_path / "file").touch()
    script = f'mkdir gone && cd gone && rmdir ../gone && TMPDIR={tmp_path}/file exec "$@"'
    ocean = as_on_two_hosts(program, 1)
    config = f"runtime-profile(output={tmp_path}/p%mpi.rank%.json),comm=world,flush.timeout=1s"
    stderr = mpirun(ocean, (1, "sh", "-c", script, "sh", *ocean[1:]), config=config).stderr
    assert "rank 1 did not come" in stderr and "so it reports alone" in stderr
    assert [ranks_in(tmp_path / f"p{rank}.json") for rank in (0, 1)] == [[0], [1]]


@with_roll_call
def test_calipers_flush_with_comm_world_goes_on_without_such_a_program(mpirun, tmp_path):
    job = (2, "caliper_cases", "world", CONFIG + ",flush.timeout=2s"), (1, "uninstrumented")
    assert "rank 2 did not come" in mpirun(*job).stderr
    assert [ranks_in(path) for path in tmp_path.iterdir()] == [[0, 1]]


@pytest.mark.parametrize(
    "case, options, advice",
    [("component", ",comm=0-2", "comm=0-63"), ("bind-and-wait", "", "own communicator")],
)
def test_where_says_that_set_up_waits_and_blames_no_other_program(
    mpirun, run, program, case, options, advice
):
    ocean = 2, program("jobs"), case
    job = StuckJob(mpirun, run, ocean, options="stall=400ms" + options, beside=[SLEEPER])
    job.wait_for_verdict("unknown", [], "Ranks 0-1 wait in ranklap's own set-up.", advice)
    for file in job.files():
        load_valid(file)
