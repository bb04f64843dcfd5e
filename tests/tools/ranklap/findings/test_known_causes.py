"""Real jobs with a known cause give that cause, with the amounts that they measured themselves."""

import os
import re
from statistics import mean

import pytest

from findings import FAULTS, amount_after, diff_findings, report_findings
from harness import only_in_full, require
from profiles import csv_rows, load_valid, measure, of_rank, save
from wrapped import ranklap_run

ALL = "profile.mpi,profile.cpu,profile.memory,profile.io"
LINE = r"Parallel efficiency (\d+)%: load balance (\d+)%, communication (\d+)%\."


@pytest.fixture
def cores():
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        pytest.skip("these tests need two cores")
    return allowed[:2]


@pytest.fixture
def job(mpirun, tmp_path):
    """Runs a case, and gives each rank's own seconds by name. The table goes to table.txt."""

    def start(ranks, *case, options=ALL, output="job.json"):
        channels = f"runtime-profile(output={output}),runtime-report(output=table.txt)"
        for earlier in (output, "table.txt"):
            (tmp_path / earlier).unlink(missing_ok=True)
        mpirun(ranks, "slow_runs", *case, config=f"{channels},{options}")
        own = {}
        for rank in range(ranks):
            for line in (tmp_path / f"own-{rank}.txt").read_text().splitlines():
                own.setdefault(line.split()[0], []).append(float(line.split()[1]))
        return own

    return start


def efficiencies(outside, elapsed):
    return [mean(outside) / elapsed, mean(outside) / max(outside), max(outside) / elapsed]


def line_of(table):
    return [int(figure) / 100 for figure in re.fullmatch(LINE, table.splitlines()[-1]).groups()]


def until(is_as_planned, attempt):
    """Other processes can disturb a job so that it has another cause, as its own times show."""
    for _ in range(10):
        if is_as_planned(own := attempt()):
            return own
    pytest.fail(f"the machine disturbed every run; the last measured {own}")


def test_uneven_work_is_named_with_its_loss_and_the_call_that_waits(job, run, cores, tmp_path):
    own = until(lambda own: own["solve"][1] > 2 * own["solve"][0], lambda: job(2, "uneven", *cores))
    found = report_findings(run, "job.json")
    assert found["Imbalance"].startswith('"main > step > solve" loses')
    assert "The slowest, rank 1" in found["Imbalance"]
    loss = max(own["solve"]) - mean(own["solve"])
    assert amount_after("loses", found["Imbalance"]) == pytest.approx(loss, rel=0.05)
    extra_cpu = amount_after("The work is uneven: it uses", found["Imbalance"])
    assert extra_cpu == pytest.approx(max(own["solve.cpu"]) - mean(own["solve.cpu"]), rel=0.05)
    assert 'sum > MPI_Barrier", by up to' in found["Waiting"]
    assert "Shared core" not in found
    assert "MPI_Finalize" not in str(load_valid(tmp_path / "job.json")["problems"])
    for view in (["--depth", "1"], ["--flat"], ["--exclude", "startswith(MPI_)"]):
        assert report_findings(run, "job.json", *view) == found

    outside = [elapsed - mpi for elapsed, mpi in zip(own["elapsed"], own["mpi"])]
    expected = efficiencies(outside, max(own["elapsed"]))
    assert line_of((tmp_path / "table.txt").read_text()) == pytest.approx(expected, abs=0.05)
    rows = csv_rows(run("ranklap", "report", "job.json", "-f", "csv").stdout)
    columns = ("parallel_efficiency", "load_balance", "communication_efficiency")
    of_step = [float(rows["main > step"][column]) for column in columns]
    assert of_step == pytest.approx(efficiencies(own["solve"], max(own["step"])), abs=0.05)
    assert [rows["main > step > solve"][column] for column in columns] == ["", "", ""]


@pytest.mark.one_mpi
def test_hidden_mpi_calls_still_show_who_waits(job, run, cores):
    until(
        lambda own: own["solve"][1] > 2 * own["solve"][0],
        lambda: job(2, "uneven", *cores, options="mpi.exclude=MPI_Barrier"),
    )
    waiting = report_findings(run, "job.json")["Waiting"]
    assert '"main > step > sum"' in waiting and waiting.endswith("the others wait for it there.")


@pytest.mark.one_mpi
def test_a_rank_that_finishes_early_lowers_the_load_balance(job, run, tmp_path):
    own = job(2, "independent", options="profile.mpi")
    outside = [elapsed - mpi for elapsed, mpi in zip(own["elapsed"], own["mpi"])]
    expected = efficiencies(outside, max(own["elapsed"]))
    assert line_of((tmp_path / "table.txt").read_text()) == pytest.approx(expected, abs=0.05)
    table = run("ranklap", "report", "job.json").stdout.rpartition("\n\n")[0]
    assert line_of(table) == pytest.approx(expected, abs=0.05)


@pytest.mark.one_mpi
def test_a_sleep_a_write_and_an_allocation_are_each_named(job, run):
    def sleeps_most(own):
        off = {
            name: own[name][0] - own[f"{name}.cpu"][0] for name in ("solve", "write", "allocate")
        }
        return max(off.values()) < 0.9

    own = until(sleeps_most, lambda: job(1, "resources"))
    found = report_findings(run, "job.json")
    off_cpu = amount_after('"main > nap" spends', found["Off the CPU"])
    assert off_cpu == pytest.approx(own["nap"][0] - own["nap.cpu"][0], rel=0.05)
    assert "it sleeps or is blocked" in found["Off the CPU"]
    assert amount_after('"main > write" writes', found["I/O"]) == pytest.approx(20e6, rel=0.05)
    growth = amount_after('"main > allocate", by', found["Memory"])
    assert growth == pytest.approx(200 * 2**20, rel=0.05)


@pytest.mark.one_mpi
@pytest.mark.parametrize("options", ["profile.mpi=false", ALL])
def test_two_ranks_on_one_core_are_not_taken_for_uneven_work(job, run, cores, tmp_path, options):
    own = job(2, "even", cores[1], cores[1], options=options)
    profile = load_valid(tmp_path / "job.json")
    assert profile["placement"] == [{"cores": str(cores[1]), "threads": 1, "ranks": [0, 1]}]
    found = report_findings(run, "job.json")
    (host,) = profile["hosts"]
    assert (
        f"ranks 0-1 on {host} have 1 core for 2 threads: core {cores[1]}." in found["Shared core"]
    )
    assert list(found)[0] == "Shared core" and "Imbalance" not in found
    assert set(found) & FAULTS == {"Shared core", "Waiting for a core"}
    off_cpu = max(time - cpu for time, cpu in zip(own["solve"], own["solve.cpu"]))
    assert amount_after("has no core for", found["Waiting for a core"]) > 0.95 * off_cpu
    if options == ALL:
        assert profile["measures"]["cpu.rank.queued"]["max"] > 0.95 * off_cpu * 1e9


@pytest.mark.one_mpi
@pytest.mark.parametrize("options", ["profile.mpi", *only_in_full(ALL)])
def test_processes_that_take_the_cores_are_blamed_and_the_messages_are_not(
    job, run, cores, options
):
    for core in cores * 2:
        run.start("taskset", "-c", core, "sh", "-c", "while :; do :; done")
    own = job(2, "even", *cores, options=options)
    run.close()
    found = report_findings(run, "job.json")
    assert list(found)[0] == "Waiting for a core" and len(set(found) & FAULTS) == 1
    off_cpu = max(time - cpu for time, cpu in zip(own["solve"], own["solve.cpu"]))
    assert amount_after("has no core for", found["Waiting for a core"]) > 0.95 * off_cpu > 0.05


@pytest.mark.one_mpi
def test_the_functions_outside_regions_are_named_and_compared(job, run):
    options = "profile.mpi,sample.interval=4ms"
    job(1, "functions", 100, 150, options=options, output="a.json")
    job(1, "functions", 600, 150, options=options, output="b.json")
    text = report_findings(run, "b.json")["Most self time"]
    assert text.startswith('"(outside regions)", ')
    assert re.search(r"fall most in advect \(\d+%\), operator<< <double> \(\d+%\)", text)
    table = run("ranklap", "diff", "a.json", "b.json").stdout.partition("\nFunction ")[2]
    (row,) = table.partition("\nThese are")[0].splitlines()[1:]
    assert "advect" in row
    assert float(re.search(r" \+(\S+)", row)[1]) == pytest.approx(0.5, abs=0.1)
    assert "advect" in run("ranklap", "diff", "a.json", "b.json", "-f", "html").stdout
    assert "No function's CPU time changed" in run("ranklap", "diff", "b.json", "b.json").stdout


MODEL = """
program model
  character(8) :: case
  real(8), volatile :: x
  call get_command_argument(1, case)
  if (case == "writes") then
    do i = 1, 150000
      write (20, *) i/3d0, i/7d0
    end do
  else if (case == "threads") then
    !$omp parallel num_threads(2) private(x)
    do i = 1, 200000000
      x = i
    end do
    !$omp end parallel
  end if
end
"""


@pytest.fixture
def model(run, program, tmp_path):
    """Samples a case of a Fortran program, as one rank of a job."""
    (tmp_path / "model.f90").write_text(MODEL)
    run(require("gfortran"), "-fopenmp", "model.f90", "-o", "model")

    def record(case):
        config = f"runtime-profile,sample.interval=4ms,output={case}.json"
        run(*ranklap_run(program, config, "./model", case))
        return load_valid(tmp_path / f"{case}.json")

    return record


@pytest.mark.one_mpi
def test_the_time_for_formatting_goes_to_the_rank_that_writes_if_that_had_the_time(
    model, run, tmp_path
):
    writer = model("writes")
    alone = amount_after("Formatting text takes", report_findings(run, "writes.json")["I/O"])
    stacks = run("ranklap", "report", "writes.json", "-f", "folded").stdout
    counts = [(int(line.split()[-1]), "printf" in line) for line in stacks.splitlines()]
    sampled = sum(row[3] for row in writer["code"]["outside_stacks"]) / 1e9
    in_printf = sum(count for count, has in counts if has) / sum(count for count, _ in counts)
    assert alone > 1.02 * in_printf * sampled  # libgfortran's own frames count too
    save(tmp_path / "job/0.json", {**writer, "world_size": 2})
    usage = {name: measure(0, 1, unit=own["unit"]) for name, own in writer["rank_usage"].items()}
    same = {key: writer[key] for key in ("name", "run_id", "flush")}
    save(tmp_path / "job/1.json", of_rank(1, {}, world_size=2, rank_usage=usage, **same))
    assert amount_after("Formatting text takes", report_findings(run, "job")["I/O"]) == alone
    # Now all ranks format text, and one writes it all, as in LAMMPS.
    save(tmp_path / "job/0.json", {**writer, "world_size": 64})
    for rank in range(1, 64):
        usage = {name: measure(0, rank, unit=own["unit"]) for name, own in usage.items()}
        formats = of_rank(rank, {}, world_size=64, rank_usage=usage, code=writer["code"], **same)
        save(tmp_path / f"job/{rank}.json", formats)
    assert amount_after("Formatting text takes", report_findings(run, "job")["I/O"]) == alone


@pytest.mark.one_mpi
def test_samples_are_put_in_the_programs_terms_and_never_for_more_than_they_show(
    model, run, tmp_path
):
    model("threads")
    model("writes")
    stacks = run("ranklap", "report", "threads.json", "-f", "folded").stdout
    assert "(OpenMP workers);MAIN__" in stacks and not re.search("(?m)^MAIN__", stacks)
    change = run("ranklap", "diff", "threads.json", "writes.json").stdout
    assert "printf" not in change and "not compared" not in change

    cut = load_valid(tmp_path / "threads.json")
    stacks = cut["code"]["outside_stacks"]
    cut["code"].update(callers=[], outside_stacks=[["0", *stacks[0][1:]]])
    text = run("ranklap", "report", save(tmp_path / "cut.json", cut), "--call-tree").stdout
    assert "The callers of 100.0% of the time are not known" in text

    (tmp_path / "model").unlink()
    assert "unnamed code in model (" in report_findings(run, "threads.json")["Most self time"]
    change = run("ranklap", "diff", "threads.json", "writes.json").stdout
    assert "are not compared" in change and "No function's" not in change


@pytest.mark.one_mpi
def test_a_deep_call_tree_keeps_its_levels(run, program, tmp_path):
    chain = "".join(f"void f{i}(void) {{ f{i + 1}(); }}\n" for i in range(69, 0, -1))
    (tmp_path / "deep.c").write_text(
        f"void f70(void) {{ for (volatile int i = 0; i < 50000000;) ++i; }}\n{chain}"
        "int main(void) { f1(); }\n"
    )
    run(require("gcc"), "deep.c", "-o", "deep")
    run(*ranklap_run(program, "runtime-profile,sample.interval=4ms,output=p.json", "./deep"))
    text = run("ranklap", "report", "p.json", "--call-tree").stdout
    rows = re.findall(r"(?m)^( *)(?:\[\+(\d+)\] )?f\d+ ", text)
    assert [len(indent) + int(more or 0) for indent, more in rows] == list(range(1, 71))


@pytest.mark.one_mpi
def test_the_samples_of_a_wrapper_outside_its_region_join_its_call(mpirun, run, program, tmp_path):
    config = "runtime-profile,profile.mpi,sample.interval=4ms,comm=world,output=job.json"
    mpirun(2, *ranklap_run(program, config, program("callers_plain"), "job"))
    profile = load_valid(tmp_path / "job.json")
    (call,) = [one for one in profile["regions"] if one["name"] == "MPI_Allreduce"]
    profile["code"].update(outside_samples=call["samples"], outside_stacks=call["stacks"])
    save(tmp_path / "twice.json", profile)
    stacks = run("ranklap", "report", "twice.json", "-f", "folded").stdout
    found = re.findall(r"(?m)^(.*;MPI_Allreduce) \d+$", stacks)
    assert len(found) == len(set(found)) > 0


@pytest.mark.one_mpi
def test_diff_says_that_ranks_came_to_share_a_core(job, run, cores):
    job(2, "even", *cores, output="apart.json")
    job(2, "even", cores[0], cores[0], output="together.json")
    found = diff_findings(run, "apart.json", "together.json")
    assert "too few cores rose from 0 to 2" in found["Shared core"]


@pytest.mark.one_mpi
def test_a_balanced_run_has_no_finding_of_a_fault(job, run, cores, tmp_path):
    def is_balanced(own):
        return max(own["mpi"]) < 0.08 * min(own["solve"])

    own = until(is_balanced, lambda: job(2, "balanced", *cores))
    found = report_findings(run, "job.json")
    if "Waiting for a core" in found:  # It is true on a machine that has other work to do.
        off_cpu = max(time - cpu for time, cpu in zip(own["solve"], own["solve.cpu"]))
        whole = load_valid(tmp_path / "job.json")["wall_ns"]["max"] / 1e9
        queued = amount_after("has no core for", found["Waiting for a core"])
        assert queued <= 1.05 * off_cpu + whole - min(own["solve"])
    assert FAULTS & set(found) <= {"Waiting for a core"} and "Most self time" in found


@pytest.mark.one_mpi
@pytest.mark.parametrize("places, shared", [([0], False), ([0, 1], False), ([1, 1, 1], True)])
def test_placement_covers_the_threads_that_recorded_regions_and_no_others(
    job, run, cores, tmp_path, places, shared
):
    job(1, "threads", *(cores[place] for place in places), options="profile.mpi=false")
    (placement,) = load_valid(tmp_path / "job.json")["placement"]
    assert placement["threads"] == len(places)
    assert set(map(int, re.split("[-,]", placement["cores"]))) == {cores[i] for i in places}
    report = run("ranklap", "report", "job.json").stdout
    assert ("has 1 core for 3 threads" in report) == ("Shared core" in report) == shared
