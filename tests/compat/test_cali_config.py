"""What Caliper's users write in CALI_CONFIG has its effect."""

import re

import pytest

from reports import calls, files, load


@pytest.fixture
def outputs_of(mpirun, tmp_path):
    """Runs one job with a channel for each set of options, and returns what each wrote."""

    def run_job(channel, *option_sets):
        channels = [f"{channel}(output=out{i},{x})" for i, x in enumerate(option_sets)]
        config = ",".join([*channels, "comm=world"])
        assert mpirun(2, "caliper_cases", "tour", env={"CALI_CONFIG": config}).stderr == ""
        return [tmp_path / f"out{i}" for i in range(len(channels))]

    return run_job


def rows(path):
    return re.findall(r"^.* \d+\.\d{3,} .*$", path.read_text(), re.MULTILINE)


def names(path):
    """The Path column of a table."""
    return re.findall(r"^ *(\S.*?)(?: \*)? +\d+\.\d{3}", path.read_text(), re.MULTILINE)


def test_ranklap_config_wins_over_cali_config(run, tmp_path):
    both = {"config": "runtime-report,output=ours", "env": {"CALI_CONFIG": "runtime-profile"}}
    run("caliper_cases", "macros", **both)
    assert files(tmp_path) == ["ours"]


def test_with_neither_variable_the_program_is_silent(run, tmp_path):
    assert run("caliper_cases", "macros").stderr == "" and files(tmp_path) == []


def test_calipers_other_settings_are_named_in_one_line_for_the_job(mpirun, tmp_path):
    (tmp_path / "caliper.config").write_text("CALI_SERVICES_ENABLE=event,trace\n")
    env = {"CALI_SERVICES_ENABLE": "timer", "CALI_CONFIG_FILE": "", "CALI_LOG_VERBOSITY": "0"}
    (line,) = mpirun(2, "caliper_cases", "environment_only", env=env).stderr.splitlines()
    assert line.startswith("ranklap: ignored CALI_SERVICES_ENABLE, caliper.config: ")
    assert files(tmp_path) == ["caliper.config"]


def test_a_report_names_the_settings_that_were_ignored(run, tmp_path):
    env = {"CALI_CONFIG": "runtime-profile,output=out.json", "CALI_CONFIG_PROFILE": "serial-trace"}
    run("caliper_cases", "macros", env=env)
    (problem,) = load(tmp_path / "out.json")["problems"]
    assert problem["message"].startswith("ignored CALI_CONFIG_PROFILE: ")


@pytest.mark.parametrize(
    "config, named",
    [
        ("spot(output=x.cali,profile.mpi),runtime-report", "spot"),
        ("runtime-report(mem.pages,region.count)", "mem.pages"),
        ("papi.counters=(A,B),runtime-report", "papi.counters"),
        ("runtime-report,level=2", "level=2"),
        ("runtime-report,runtime-profile(output.format=cali)", "output.format=cali"),
        ("runtime-report,runtime-profile(region.count)", "runtime-profile(region.count)"),
    ],
)
def test_what_only_caliper_has_is_named_and_the_rest_runs(run, config, named):
    first, rest = run("caliper_cases", "macros", env={"CALI_CONFIG": config}).stderr.split("\n", 1)
    assert first.startswith("ranklap: CALI_CONFIG, column ")
    assert f"Caliper's {named} is unsupported" in first
    assert rest.startswith("caliper_cases: 1 rank") and " relax " in rest


def test_the_options_that_place_the_output(mpirun, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/log").write_text("earlier\n")
    config = """outdir=kept, comm=world,
        runtime-report(output=log, output.append),
        runtime-report(output=own%mpi.rank%, aggregate_across_ranks=false),
        runtime-report(output=alone%mpi.rank%, use.mpi=false),
        runtime-profile(output=split, output.format=hatchet),
        hatchet-region-profile(output=hatchet), event-trace(output=trace)"""
    assert mpirun(2, "caliper_cases", "tour", env={"CALI_CONFIG": config}).stderr == ""
    kept = tmp_path / "kept"
    assert files(kept) == ["alone0", "alone1", "hatchet", "log", "own0", "own1", "split", "trace"]
    assert (kept / "log").read_text().startswith("earlier\ncaliper_cases: 2 ranks")
    for name in "split", "hatchet":
        assert "relax" in {node["label"] for node in load(kept / name)["nodes"]}
    assert "relax" in {event["name"] for event in load(kept / "trace")["traceEvents"]}


def test_the_options_that_shape_the_table(outputs_of):
    (
        plain,
        inclusive,
        exclusive,
        also_exclusive,
        counts,
        narrow,
        by_time,
        visited,
        extras,
    ) = outputs_of(
        "runtime-report",
        "",
        "time.inclusive,calc.inclusive",
        "time.exclusive",
        "calc.inclusive=false",
        "region.count,region.stats",
        "max_column_width=16",
        "order_by_time",
        "order_as_visited",
        "print.metadata,mem.highwatermark",
    )
    assert rows(plain) == rows(inclusive) == rows(visited)
    assert rows(plain) != rows(exclusive) == rows(also_exclusive)
    for heading in "Max calls/rank", "Max time/call":
        assert heading in counts.read_text() and heading not in plain.read_text()
    assert max(map(len, names(narrow))) == 16 < max(map(len, names(plain)))
    assert names(plain)[0] == "macros" and names(by_time)[0].startswith("slowest")
    for line in "\ncase: storm\n", "\nmem.highwatermark":
        assert line in extras.read_text() and line not in plain.read_text()


def test_the_options_that_choose_regions(outputs_of):
    choices = {
        'include_regions="halo,startswith(level)"': {"halo", "level 0", "level 1"},
        "exclude_regions=regex(.*[aeo].*)": {"run", "run/finish"},
        "include_branches=halo": {"halo", "halo/pack"},
        "level=phase": {"set-up", "run"},
        'include_regions="pack,on a thread"': {"pack", "on a thread"},
        'include_regions="pack,on a thread",main_thread_only': {"pack"},
    }
    assert [set(calls(path)) for path in outputs_of("runtime-profile", *choices)] == [
        *choices.values()
    ]


def test_the_options_that_show_mpi(outputs_of):
    plain, every, included, excluded, sizes, counts = outputs_of(
        "runtime-profile",
        "",
        "profile.mpi",
        "profile.mpi,mpi.include=MPI_Barrier",
        "profile.mpi,mpi.exclude=MPI_Barrier",
        "mpi.message.size",
        "mpi.message.count",
    )
    shown = [
        calls(x).keys() & {"MPI_Allreduce", "MPI_Barrier"} for x in (every, included, excluded)
    ]
    assert shown == [{"MPI_Allreduce", "MPI_Barrier"}, {"MPI_Barrier"}, {"MPI_Allreduce"}]
    assert not any("MPI_" in path for path in calls(plain))
    for path, counter in (sizes, "mpi.bytes.collective"), (counts, "mpi.collectives"):
        assert counter in path.read_text() and counter not in every.read_text()


def test_mpi_report_shows_mpi_alone(outputs_of):
    (report,) = outputs_of("mpi-report", "")
    *regions, last_row = names(report)
    assert "MPI_Allreduce" in regions and all(name.startswith("MPI_") for name in regions)
    assert last_row == "(outside regions)"


@pytest.mark.parametrize(
    "options, blocks, has_summary",
    [
        ("iteration_interval=2", ["0..1", "2..3", "4..5"], True),
        ("iteration_interval=1,timeseries.maxrows=2,summary=false", ["0..3", "4..5"], False),
        ("time_interval=60,target_loops=sweeps", ["0..5"], True),
        ("timeseries=false,summary", [], True),
        ("target_loops=another", [], False),
    ],
)
def test_the_options_of_loop_report(run, options, blocks, has_summary):
    text = run("caliper_cases", "macros", env={"CALI_CONFIG": f"loop-report({options})"}).stderr
    assert "ranklap: " not in text
    assert re.findall(r"^\d+\.\.\d+", text, re.MULTILINE) == blocks
    assert ("In the iterations" in text) == has_summary


def test_loop_report_sees_the_iterations_of_c_and_fortran(run):
    assert (
        '"steps": 5 iterations'
        in run("caliper_cases", "from_c", "loop-report,output=stdout").stdout
    )
    assert '"steps": 3 iterations' in run("caliper_mod_cases", "loop-report,output=stdout").stdout
