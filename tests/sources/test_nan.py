"""mpi.nan, and the finding NaN."""

import json
import re
import shlex
from pathlib import Path

import pytest

from harness import SYSTEM_COMPILERS, needs_mpi_modules
from wrapped import PROFILE, Profile, ranklap_run

HERE = Path(__file__).parent
CONFIG = f"{PROFILE},comm=world,mpi.nan"
CHANGED = "the data changed on the way"


def place(file, call, which=0):
    """A pattern for the lines of a call, since compilers differ in which of them they give."""
    lines = (HERE / file).read_text().splitlines()
    first = [n for n, line in enumerate(lines, 1) if f" {call}(" in line][which]
    return rf"in {call} at {file}:({first}|{first + 1}|{first + 2})\b"


SUM = place("nan_jobs.cpp", "MPI_Allreduce") + ', in "step > residual", in iteration 5 of "step"'
HALO = place("nan_jobs.cpp", "MPI_Sendrecv") + ', in "step", in iteration 5 of "step"'
MADE = r"[Rr]ank {} on \S+ sent a NaN without having received one, "


def finding(run, path="profile.json"):
    text = run("ranklap", "report", path).stdout
    found = re.search(r"^NaN: (.*\n(  .*\n)*)", text, re.M)
    return found and " ".join(found[1].split())


def move_to_hosts_whose_clocks_run_backwards(path):
    profile = json.loads(path.read_text())
    for event in profile["nan"]["events"]:
        event.update(host=f"node{event['rank']}", unix_ns=2 * 10**18 - event["unix_ns"])
    path.write_text(json.dumps(profile))


@pytest.mark.asan
def test_it_sees_exactly_the_nans_that_mpi_moves(mpirun, tmp_path):
    result = mpirun(3, "nan_coverage", config=CONFIG)
    assert re.fullmatch(r"saw \d{3}\n", result.stdout), result.stdout
    problems = Profile(tmp_path / "profile.json").json["problems"]
    assert [(it["kind"], it["count"]) for it in problems] == [("nan-unchecked", 4 * 3)]


@pytest.mark.one_mpi
def test_requests_that_end_past_the_wrappers_take_no_memory(mpirun):
    result = mpirun(1, "nan_coverage", "unseen", config=CONFIG)
    assert int(re.fullmatch(r"grew by (\d+) MiB\n", result.stdout)[1]) < 8


@pytest.mark.one_mpi
def test_a_healthy_run_has_no_finding(mpirun, run):
    result = mpirun(3, "nan_jobs", "none", config=CONFIG)
    assert (result.stdout, result.stderr) == ("21\n", "")
    assert finding(run) is None


@pytest.mark.one_mpi
def test_the_option_alone_names_the_rank_line_region_and_iteration(mpirun, run, tmp_path):
    result = mpirun(3, "nan_jobs", "once", config="mpi.nan")

    assert result.stdout == "nan\n"
    [line] = [line for line in result.stderr.splitlines() if "NaN" in line]
    assert line.startswith("ranklap: rank 1: sent a NaN without having received one, in MPI_Allr")
    source_line = run(*shlex.split(line.partition("For the source line: ")[2])).stdout
    assert re.match(SUM.partition(",")[0], "in MPI_Allreduce at " + source_line.split("/")[-1])
    [folder] = tmp_path.glob("ranklap-*")
    assert re.fullmatch(
        MADE.format(1) + SUM + r"\. NaNs reached 2 other ranks\.", finding(run, folder)
    )
    run("ranklap", "report", folder, "-o", "page.html")
    assert "sent a NaN without having received one" in (tmp_path / "page.html").read_text()


@pytest.mark.one_mpi
def test_uninitialised_memory_is_no_finding_and_hides_no_later_nan(mpirun, run, tmp_path):
    config = CONFIG + ",output.overwrite"
    assert "NaN" not in mpirun(3, "nan_jobs", "none", "uninitialised", config=config).stderr
    assert finding(run) is None
    assert "nan-unchecked" in Profile(tmp_path / "profile.json").problems
    mpirun(3, "nan_jobs", "once", "uninitialised", config=config)
    assert re.match(r"rank 1 on \S+ sent a NaN " + SUM, finding(run))


@pytest.mark.one_mpi
def test_each_rank_that_makes_one_is_named(mpirun, run):
    mpirun(3, "nan_jobs", "twice", config=CONFIG)
    text = finding(run)
    assert re.search(MADE.format(1) + HALO, text) and re.search(MADE.format(2) + HALO, text)
    assert text.endswith("NaNs reached 1 other rank.")


@pytest.mark.one_mpi
@pytest.mark.parametrize(
    "call, transfer", [("MPI_Sendrecv", "from rank 1 " + HALO), ("MPI_Allreduce", SUM)]
)
def test_a_nan_that_no_rank_sent_is_put_down_to_the_transfer(
    mpirun, run, program, tmp_path, call, transfer
):
    shim = ["env", f"LD_PRELOAD={program('nan_shim')}", f"PLANT_IN={call}"]
    result = mpirun(3, *shim, program("nan_jobs"), "none", config=CONFIG)

    [line] = result.stderr.splitlines()
    assert re.match(
        f"ranklap: rank 2: received a NaN {transfer.partition(' at ')[0]} at nan_jobs", line
    )
    expected = rf"rank 2 on \S+ received a NaN {transfer}\. [^.]*{CHANGED}\. [^.]*\.( NaNs .*)?"
    assert re.fullmatch(expected, finding(run))
    move_to_hosts_whose_clocks_run_backwards(tmp_path / "profile.json")
    assert re.fullmatch(expected, finding(run))


@pytest.mark.one_mpi
@pytest.mark.parametrize(
    "fault, expected",
    [
        ("infinities", f"received a NaN {SUM}.* infinities of both signs"),
        (
            "packed",
            f"rank 2 .* from rank 1 {HALO}.* unknown, since rank 1 sent data that could not",
        ),
        ("bytes", f"rank 2 .* sent a NaN {SUM}.* may have brought it from another rank"),
    ],
)
def test_no_rank_or_transfer_is_blamed_without_evidence(mpirun, run, fault, expected):
    mpirun(3, "nan_jobs", fault, config=CONFIG)
    text = finding(run)
    assert re.search(expected, text)
    assert CHANGED not in text and "without having received" not in text


@pytest.mark.one_mpi
def test_a_rank_is_not_blamed_for_what_came_past_the_wrappers(mpirun, run, program, tmp_path):
    in_front = f'LD_PRELOAD="{program("nan_shim")}:$LD_PRELOAD" PLANT_IN=MPI_Sendrecv exec "$@"'
    job = ["sh", "-c", in_front, "sh", program("nan_jobs_plain"), "last"]
    mpirun(3, *ranklap_run(program, CONFIG, *job))
    assert "may have brought it from another rank. The same goes for ranks" in finding(run)
    assert "another PMPI tool" in Profile(tmp_path / "profile.json").problems["nan-unchecked"]


@pytest.mark.one_mpi
def test_a_sender_without_the_option_is_not_taken_to_be_clean(mpirun, run, program, tmp_path):
    def part(config):
        return ["env", f"RANKLAP_CONFIG={config}", program("nan_jobs"), "once"]

    mpirun((1, *part("mpi.nan")), (2, *part("runtime-profile")))
    assert "Where it began is unknown" in finding(run, *tmp_path.glob("ranklap-*"))


@pytest.mark.only_on("main", "mpich")
def test_the_record_outlives_another_ranks_abort(mpirun, run, tmp_path):
    mpirun(3, "nan_jobs", "abort", config="watchdog,mpi.nan", check=False)

    [folder] = tmp_path.glob("ranklap-*")
    verdict = json.loads(run("ranklap", "where", folder, "--format", "json").stdout)["verdict"]
    assert (verdict["kind"], verdict["ranks"]) == ("crashed", [0])
    assert re.search("NaN: " + MADE.format(1) + SUM, verdict["text"])
    assert re.match(MADE.format(1) + SUM, finding(run, folder))


@pytest.mark.parametrize(
    "binding",
    [
        pytest.param("MPIF_H", marks=pytest.mark.only_on("main", "mpich5")),
        pytest.param("USE_MPI", marks=[needs_mpi_modules, pytest.mark.full]),
        pytest.param("USE_MPI_F08", marks=needs_mpi_modules),
    ],
)
def test_fortrans_buffers_are_checked(build, mpirun, run, program, tmp_path, binding):
    libraries = f"-Wl,-rpath,{Path(build.mpifort).parent.parent}/lib"
    source = HERE / "nan_fortran.F90"
    run(
        build.mpifort,
        "-g",
        f"-D{binding}",
        "-fallow-argument-mismatch",
        source,
        libraries,
        env=SYSTEM_COMPILERS,
    )
    job = ranklap_run(program, CONFIG + ",output.overwrite", "./a.out")
    for arguments, call, received_in in [
        ([], "MPI_Send", "MPI_Irecv"),
        (["sum"], "MPI_Allreduce", "MPI_Allreduce"),
    ]:
        mpirun(2, *job, *arguments)
        assert re.match(MADE.format(1) + place(source.name, call, -1), finding(run))
        profile = Profile(tmp_path / "profile.json")
        assert (profile.json["nan"]["events"][0]["call"], profile.problems) == (received_in, {})
