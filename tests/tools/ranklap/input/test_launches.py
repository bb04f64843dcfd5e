"""A launch's id, folder and file names, under the variables that each launcher gives its ranks."""

import json
import random
import re
import signal
import struct

import pytest

from profiles import csv_rows, unwrapped

SLURM = {"SLURM_JOB_ID": 4}


def open_mpi(rank, namespace=1234567169, key="a-b"):
    """mpirun in a batch script. It starts its daemon on the second host with srun."""
    daemon = {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 1} if rank > 0 else {}
    own = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_RANK": rank}
    names = {"PMIX_NAMESPACE": namespace, "OMPI_MCA_orte_precondition_transports": key}
    return {**SLURM, "SLURM_PROCID": 0, **daemon, **own, **names}


def srun(rank, **more):
    return {**SLURM, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2, **more}


def flux(rank, **more):
    return {"FLUX_JOB_ID": "ƒ2xQ", "FLUX_TASK_RANK": rank, "FLUX_JOB_SIZE": 2, **more}


def pals(rank):
    return {"PBS_JOBID": "7[3].head", "PALS_APID": "9f", "PALS_RANKID": rank, "PALS_APINFO": "info"}


def jsrun(rank):
    own = {"JSM_NAMESPACE_RANK": rank, "JSM_NAMESPACE_SIZE": 2, "PMIX_NAMESPACE": 3}
    return {"LSB_JOBID": 55, "LSB_JOBINDEX": 0, **own}


def intel_mpi(rank):
    """Its proxies are a step's tasks, with a PMIx rank of their own."""
    own = {"MPI_LOCALNRANKS": 1, "PMI_RANK": rank, "PMI_SIZE": 2, "I_MPI_HYDRA_UUID": "9d26"}
    return {**srun(0), "PMIX_RANK": 0, "PMIX_NAMESPACE": "slurm.pmix.4.0", **own}


def torchrun(rank, outer, hosts=1, attempt="none_x1/attempt_0", **more):
    """Two workers, whose agents have the variables `outer`."""
    own = {"RANK": rank, "WORLD_SIZE": 2, "GROUP_WORLD_SIZE": hosts, "MASTER_ADDR": "n1"}
    own |= {"MASTER_PORT": 29500, "TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_RESTART_COUNT": 0}
    own["TORCHELASTIC_ERROR_FILE"] = f"/logs/{attempt}/{rank // hosts}/error.json"
    return {**outer, **own, **more}


def torchrun_on_two_hosts(rank, outer):
    """Only one of the agents has counted a restart."""
    return torchrun(rank, outer, 2, f"none_{rank}/attempt_{rank}", TORCHELASTIC_RESTART_COUNT=rank)


def one_task(step=0):
    return srun(0, SLURM_STEP_ID=step, SLURM_STEP_NUM_TASKS=1)


@pytest.fixture
def start_rank(run, program):
    """Starts a rank below a shell of its own, since ranks on two hosts share no parent either."""

    def start_rank(env, *case, config="runtime-report"):
        words = ["sh", "-c", '"$@"; exit $?', "sh", program("serial"), *(case or ["work"])]
        return run.start(*words, env=env, config=config)

    return start_rank


def profiles_in(folder):
    return {path.name: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def advised_report(run, program, stderr):
    """The rows of the report that the message names, with its command run by a shell.

    A rank that starts only after another has ended may repeat the message.
    """
    (command,) = set(re.findall(r"`ranklap (report [^`]*)`", stderr))
    return csv_rows(run("sh", "-c", f"{program('ranklap')} {command} -f csv").stdout)


LAUNCHERS = {
    "Open MPI 4 in sbatch": (open_mpi, "4"),
    "Open MPI 5 in sbatch": (lambda rank: open_mpi(rank, "prterun-n1-88@1", None), "4"),
    "Intel MPI in sbatch": (intel_mpi, "4"),
    "srun": (srun, "4.0"),
    "srun with PMIx": (lambda r: srun(r, PMIX_RANK=r, PMIX_NAMESPACE="slurm.pmix.4.0"), "4.0"),
    "Flux": (flux, "ƒ2xQ"),
    "Flux in LSF": (lambda r: flux(r, LSB_JOBID=55, PMIX_RANK=0, PMIX_NAMESPACE=3), "ƒ2xQ"),
    "PALS in a PBS array": (pals, "7[3].head"),
    "jsrun": (jsrun, "55"),
    "jsrun in an LSF array": (lambda rank: {**jsrun(rank), "LSB_JOBINDEX": 6}, "55_6"),
    "torchrun": (lambda rank: torchrun(rank, {}), "n1-29500"),
    "torchrun with an id": (lambda rank: torchrun(rank, {}, TORCHELASTIC_RUN_ID="a7"), "a7"),
    "srun torchrun": (lambda rank: torchrun(rank, one_task()), "4.0"),
    "srun torchrun on two hosts": (lambda rank: torchrun_on_two_hosts(rank, srun(rank)), "4.0"),
    "a step for each torchrun": (lambda rank: torchrun_on_two_hosts(rank, one_task(rank)), "4"),
    "mpirun torchrun": (lambda rank: torchrun(rank, open_mpi(0)), "4"),
    "srun with a RANK of the user's": (lambda rank: srun(rank, RANK=0, WORLD_SIZE=8), "4.0"),
}


def save_apinfo(path, ranks, version=5):
    path.write_bytes(struct.pack("iN" + "NNi" * 3, version, 0, *[0] * 8, ranks) + bytes(64))


@pytest.mark.parametrize("variables, job", LAUNCHERS.values(), ids=LAUNCHERS)
def test_one_launch_has_one_id_and_one_folder(start_rank, run, program, tmp_path, variables, job):
    save_apinfo(tmp_path / "info", 2)
    stderr = "".join(start_rank(variables(rank)).wait().stderr for rank in (1, 0))
    (folder,) = tmp_path.glob("ranklap-*")
    assert folder.name == f"ranklap-{job}"
    saved = profiles_in(folder)
    assert list(saved) == ["serial.rank0.json", "serial.rank1.json"]
    assert (
        len({(p["run_id"], p["world_size"], p["metadata"]["job.id"]) for p in saved.values()}) == 1
    )
    assert saved["serial.rank0.json"]["world_size"] == 2
    assert advised_report(run, program, stderr)["work > step"]["calls"] == "6"


@pytest.mark.parametrize("version, ranks, size", [(1, 96, 96), (5, 1, 1), (99, 96, 2), (5, -4, 2)])
def test_the_size_under_pals_comes_from_its_file(start_rank, tmp_path, version, ranks, size):
    save_apinfo(tmp_path / "info", ranks, version)
    start_rank(pals(0), config="runtime-profile(output=p%mpi.rank%.json)").wait()
    assert profiles_in(tmp_path)["p0.json"]["world_size"] == size


SECOND_LAUNCHES = {
    "another mpirun": (open_mpi, lambda rank: open_mpi(rank, namespace=7667713)),
    "the same namespace again": (open_mpi, lambda rank: open_mpi(rank, key="c-d")),
    "a requeued mpirun": (open_mpi, lambda rank: {**open_mpi(rank), "SLURM_RESTART_COUNT": 1}),
    "a requeued srun": (srun, lambda rank: srun(rank, SLURM_RESTART_COUNT=1)),
    "another instance of Flux": (flux, lambda rank: flux(rank, FLUX_JOB_ID_PATH="/ƒ9/ƒ2xQ")),
    "another torchrun": (
        lambda rank: torchrun(rank, SLURM),
        lambda rank: torchrun(rank, SLURM, attempt="none_y2/attempt_0"),
    ),
    "restarted workers": (
        lambda rank: torchrun(rank, one_task()),
        lambda rank: torchrun(rank, one_task(), TORCHELASTIC_RESTART_COUNT=1),
    ),
}


@pytest.mark.parametrize("first, second", SECOND_LAUNCHES.values(), ids=SECOND_LAUNCHES)
def test_a_later_launch_displaces_nothing_and_adds_up(start_rank, run, tmp_path, first, second):
    for variables in (first, second):
        stderr = "".join(start_rank(variables(rank)).wait().stderr for rank in (1, 0))
    (folder,) = tmp_path.iterdir()
    (tag,) = re.findall(r"--launch (\w+)`", stderr)
    saved = profiles_in(folder)
    assert list(saved) == [
        f"serial{launch}.rank{rank}.json" for launch in (f".launch-{tag}", "") for rank in (0, 1)
    ]
    report = unwrapped(run("ranklap", "report", folder).stdout)
    earlier = saved["serial.rank0.json"]["run_id"].split("#")[1]
    assert f"the latest, {tag}. Choose another with --launch: {earlier} (ranks 0-1)" in report
    summed = csv_rows(run("ranklap", "report", "--sum", folder, "-f", "csv").stdout)
    assert summed["work > step"]["calls"] == "12"


def test_launches_that_write_at_once_each_keep_their_files(start_rank, run, program, tmp_path):
    order = [(launch, rank) for launch in range(8) for rank in range(2)]
    random.Random(1).shuffle(order)
    ranks = {key: start_rank(open_mpi(key[1], key=key[0]), "waits", "go") for key in order}
    for rank in ranks.values():
        rank.wait_until(lambda: "waiting" in rank.stdout)
    (tmp_path / "go").touch()
    stderr = ["".join(ranks[i, rank].wait().stderr for rank in (0, 1)) for i in range(8)]
    names = {}
    for name, profile in profiles_in(tmp_path / "ranklap-4").items():
        names.setdefault(profile["run_id"], []).append(name.partition(".rank")[0])
    assert len(names) == 8 and all(first == second for first, second in names.values())
    assert list(names.values()).count(["serial", "serial"]) == 1
    assert all(advised_report(run, program, text)["main"]["calls"] == "2" for text in stderr)


def test_where_shows_each_launch_though_their_ranks_differ(start_rank, run, tmp_path):
    stuck = [
        start_rank(open_mpi(rank, key=rank), "waits", f"file{rank}", config="watchdog(stall=300ms)")
        for rank in (0, 1)
    ]
    for number, rank in enumerate(stuck):
        rank.wait_until(lambda: f"in main > file{number}" in rank.stderr)
    _, *launches = run("ranklap", "where", "ranklap-4").stdout.split("Launch ")
    first, second = sorted(launches, key=lambda text: "file1" in text)
    assert "file0" in first and "1 rank left no file: 1" in first
    assert "file1" in second and "1 rank left no file: 0" in second
    tag = re.search(r"--launch (\w+)", first)[1]
    alone = run("ranklap", "where", "ranklap-4", "--launch", tag).stdout
    assert "\nserial: 1 rank" in alone and "file1" not in alone


def test_serial_runs_of_one_script_keep_their_saves(run, tmp_path):
    for file in ("one", "two"):
        job = run.start("serial", "waits", file, config="watchdog(signal.grace=0)", env=SLURM)
        job.wait_until(lambda: "waiting" in job.stdout)
        job.send_signal(signal.SIGTERM)
        job.wait(check=False)
    out = run("ranklap", "where", "ranklap-4").stdout
    assert re.search(r"Launch 2 of 2.*\[two\].*Launch 1 of 2.*\[one\]", out, re.DOTALL)


def test_hosts_that_lack_the_batch_jobs_id_are_still_one_launch(start_rank, run, tmp_path):
    for rank, job in enumerate([4, None]):  # ssh passes on none of the scheduler's variables.
        start_rank({**open_mpi(rank), "SLURM_JOB_ID": job}).wait()
    out = run("ranklap", "where", *tmp_path.iterdir()).stdout
    assert "\nserial: 2 ranks" in out and "left no file" not in out


def test_the_traces_of_each_launch_are_joined_by_the_command_that_it_gives(
    start_rank, run, program, tmp_path
):
    for key in "ab":
        ranks = [start_rank(open_mpi(rank, key=key), config="event-trace") for rank in (0, 1)]
        (command,) = re.findall(r"traces: ranklap (.*)", "".join(r.wait().stderr for r in ranks))
        run("sh", "-c", f"{program('ranklap')} {command}")
    joined = [json.loads(p.read_text())["otherData"] for p in tmp_path.glob("timeline.json*")]
    assert [data["ranks"] for data in joined] == [[0, 1]] * 2
    assert len({part["run_id"] for data in joined for part in data["parts"]}) == 2
    latest = run("ranklap", "merge", "--timelines", "ranklap-4", "-o", "latest.json")
    assert "holds 2 launches" in latest.stderr
