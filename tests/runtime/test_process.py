"""One process, configured from the environment: start-up, exit, files and limits."""

import json
import re

import pytest

import harness
from harness import regions_by_path

PROFILE = "runtime-profile(output=p.json)"


def load(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("config", [None, "", PROFILE])
def test_by_default_it_handles_no_signal_starts_no_thread_and_prints_nothing(run, config):
    result = run("serial", "footprint", config=config)
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize("clock", ["auto", "steady"])
def test_exit_inside_a_region_reports_it_open_and_keeps_the_status(run, tmp_path, clock):
    result = run(
        "serial", "exit-inside", 3, config=f"runtime-report,{PROFILE},clock={clock}", check=False
    )
    assert result.returncode == 3
    assert "never closed *" in result.stderr
    (region,) = load(tmp_path / "p.json")["regions"]
    assert region["open"] and 0.019 < region["inclusive_ns"]["max"] / 1e9 < result.seconds


def test_the_table_and_the_json_agree(run, tmp_path):
    config = f"runtime-report(output=stdout,region.count,region.stats,print.metadata),{PROFILE}"
    lines = run("serial", "work", config=config + ",metadata(case=storm)").stdout.splitlines()
    assert lines[0] == "worked" and "case: storm" in lines
    row = next(line for line in lines if line.startswith("  step")).split()
    assert regions_by_path(tmp_path / "p.json")["work", "step"]["calls"]["sum"] == 3
    assert row[5:11] == ["3", "1", "0", "3", "3.0", "3"]
    assert any("Min time/call" in line for line in lines)


def test_the_table_shows_the_time_of_the_json_to_its_last_digit(run, tmp_path):
    table = run("serial", "exit-inside", 0, config=f"runtime-report,{PROFILE}").stderr
    shown = next(line for line in table.splitlines() if line.startswith("never closed")).split()[3]
    seconds = regions_by_path(tmp_path / "p.json")["never closed",]["inclusive_ns"]["max"] / 1e9
    last_digit = 10 ** -len(shown.partition(".")[2])
    assert last_digit <= 0.001 and seconds > 0.019
    assert float(shown) == pytest.approx(seconds, abs=0.51 * last_digit)


def test_static_constructors_and_destructors_are_counted(run, tmp_path):
    run("serial", "nothing", config=PROFILE, env={"ANNOTATE_STATICS": 1})
    assert list(regions_by_path(tmp_path / "p.json")) == [
        ("static constructor",),
        ("static destructor",),
    ]


def test_the_program_may_set_the_variable_before_first_use(run, tmp_path):
    run("serial", "set-variable-first", PROFILE)
    assert ("work", "step") in regions_by_path(tmp_path / "p.json")


def test_a_manager_never_flushed_nor_destroyed_writes_at_exit(run):
    stderr = run("serial", "unflushed", "runtime-report,ouput=x").stderr
    assert stderr.startswith('ranklap: configuration, column 16: unknown option "ouput"')
    assert "leaked: 1 rank" in stderr


def test_a_forked_child_writes_nothing(run, tmp_path):
    result = run("serial", "forks", config="runtime-report,runtime-profile(output=%pid%),watchdog")
    assert result.stderr.count("Min time/rank") == 1
    (path,) = tmp_path.iterdir()
    assert list(regions_by_path(path)) == [("parent",)]


def test_a_locale_and_a_change_of_folder_change_no_file(run, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    run(harness.require("localedef"), "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma")
    config = f"{PROFILE},runtime-report(output=r.txt),flush.timeout=1.5s"
    result = run("serial", "moves-and-localises", "comma", config=config, env={"LOCPATH": tmp_path})
    assert result.stderr == ""
    assert load(tmp_path / "p.json")["metadata"]["step"] == "0.5"
    table = (tmp_path / "r.txt").read_text()
    assert re.search(r" \d+\.\d ", table) and not re.search(r"\d,\d", table)
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_restarted_run_keeps_the_earlier_file(run, tmp_path):
    for attempt in (1, 2):
        run("serial", "work", config=f"{PROFILE},metadata(attempt={attempt})")
    assert load(tmp_path / "p.json.~1~")["metadata"]["attempt"] == "1"
    assert load(tmp_path / "p.json")["metadata"]["attempt"] == "2"


def test_the_users_metadata_is_kept_beside_ranklaps_of_the_same_name(run, tmp_path):
    run("serial", "work", config=f"{PROFILE},metadata(ranks=64)")
    metadata = load(tmp_path / "p.json")["metadata"]
    assert (metadata["ranks"], metadata["program.ranks"]) == ("1", "64")


@pytest.mark.parametrize("mode", ["", ",output.append"])
def test_a_full_disk_leaves_the_old_file_and_puts_the_data_on_stderr(run, program, tmp_path, mode):
    (tmp_path / "p.json").write_text("earlier")
    # Through a pipe, since the size limit would hold for a file that takes stderr too.
    script = f"set -o pipefail; {program('serial')} small-disk 2>&1 | cat"
    _, message, data = run("bash", "-c", script, config=PROFILE + mode).stdout.split("\n", 2)
    assert f"cannot write {tmp_path}/p.json: File too large" in message
    assert ("work",) in regions_by_path(json.loads(data))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"p.json": "earlier"}


def test_a_place_that_cannot_be_written_is_named_at_start_up_and_the_program_runs_on(run, tmp_path):
    (tmp_path / "file").touch()
    early = run("serial", "nothing", config="runtime-report(output=file/r.txt)").stderr
    assert f"cannot write {tmp_path}/file/r.txt: Not a directory" in early
    result = run("serial", "work", config="runtime-report(output=file/r.txt)")
    assert result.stdout == "worked\n" and "  step" in result.stderr


@pytest.mark.parametrize("mistake", ["wachdog", "output=file/r.txt", "output=new/", "profile.mpi"])
def test_strict_exits_at_start_up(run, tmp_path, mistake):
    (tmp_path / "file").touch()
    result = run("serial", "work", config=f"runtime-report,strict,{mistake}", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "since strict is set" in result.stderr


def test_a_typo_on_a_thousand_ranks_gives_a_few_lines(run, program):
    loop = f"for r in $(seq 0 999); do PMI_RANK=$r PMI_SIZE=1000 {program('serial')} work; done"
    lines = run("bash", "-c", loop, config="runtime-reprot", timeout=240).stderr.splitlines()
    assert 1 <= len(lines) <= 2 and 'Did you mean "runtime-report"?' in lines[0]


def test_help_lists_the_channels_and_the_program_runs_on(run):
    result = run("serial", "work", config="help")
    assert result.stdout == "worked\n"
    assert "runtime-profile" in result.stderr and "flush.timeout=120s" in result.stderr


def test_metadata_has_performance_settings_and_no_secrets(run, tmp_path):
    env = {"UCX_TLS": "rc", "LOADEDMODULES": "gcc/12", "SLURM_JOB_ID": "42"}
    env["OMPI_MCA_mca_base_env_list"] = "A=1;API_TOKEN=hunter2"
    secrets = ("FI_API_KEY", "OMPI_MCA_x_token", "I_MPI_PASSWORD", "UNRELATED")
    run("serial", "work", config=PROFILE, env={**env, **dict.fromkeys(secrets, "hunter2")})
    metadata = load(tmp_path / "p.json")["metadata"]
    assert (metadata["env.UCX_TLS"], metadata["env.LOADEDMODULES"]) == ("rc", "gcc/12")
    assert (metadata["program"], metadata["job.id"], metadata["ranks"]) == ("serial", "42", "1")
    assert {"start_time", "hosts", "threads", "compiler"} <= metadata.keys()
    assert "hunter2" not in (tmp_path / "p.json").read_text()


def test_a_repeated_mistake_is_printed_once_without_escapes_and_counted(run, tmp_path):
    (line,) = run("serial", "mistakes", config=PROFILE).stderr.splitlines()
    assert line.startswith('ranklap: end_region("solve") while "halo\\x1b[2J" is open')
    (problem,) = load(tmp_path / "p.json")["problems"]
    assert (problem["kind"], problem["count"]) == ("mismatched-end", 100)


def test_openmp_threads_are_counted(run, tmp_path):
    run("serial", "openmp", config=PROFILE)
    assert regions_by_path(tmp_path / "p.json")["cell",]["calls"]["sum"] == 1000
    assert load(tmp_path / "p.json")["metadata"]["threads"] == "4"


def test_ten_thousand_threads_take_no_more_memory(run, tmp_path):
    assert int(run("serial", "many-threads", config=PROFILE, timeout=240).stdout) < 512
    assert regions_by_path(tmp_path / "p.json")["short-lived",]["calls"]["sum"] == 10_000


def test_a_million_names_stop_taking_memory_at_max_paths(run):
    config = "runtime-report(output=stdout,exclude_regions=startswith(name))"
    grown, table = run("serial", "many-names", config=config).stdout.split("\n", 1)
    assert int(grown) < 512
    assert "Problem (max-paths, 800001 times)" in table
    assert " 800001 " in next(row for row in table.splitlines() if "  (past max_paths)" in row)


def test_max_paths_is_an_option(run, tmp_path):
    run("serial", "work", config=f"{PROFILE},max_paths=1")
    assert list(regions_by_path(tmp_path / "p.json")) == [("work",), ("work", "(past max_paths)")]
