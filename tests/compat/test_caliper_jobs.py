"""Caliper's managers in MPI jobs, above all beside a program that is not instrumented."""

import pytest

from reports import calls, files, load

PROFILE = "runtime-profile(output=out.json)"
SHORT_TIMEOUT = "runtime-profile(output=out%flush%.json),flush.timeout=3s"
UNINSTRUMENTED = (1, "uninstrumented")


def tables(result):
    return result.stderr.count("Max time/rank")


def test_a_channel_manager_reports_for_its_half_beside_an_uninstrumented_program(mpirun, tmp_path):
    result = mpirun((2, "uninstrumented"), (2, "caliper_cases", "half"))
    assert result.stderr.startswith("caliper_cases: 2 ranks") and tables(result) == 1
    (row,) = (line for line in result.stderr.splitlines() if line.startswith("work "))
    assert row.split()[-3:-1] == ["7", "2"]  # World ranks 2 and 3 make 3 and 4 calls.
    assert files(tmp_path) == []


def test_a_manager_started_before_mpi_and_handed_over_gives_one_whole_report(mpirun, tmp_path):
    result = mpirun((2, "caliper_cases", "half_started_early", PROFILE), UNINSTRUMENTED)
    assert result.stderr == "" and files(tmp_path) == ["out.json"]
    assert calls(tmp_path / "out.json") == {"before MPI": 2, "work": 2}


def test_two_channel_managers_from_one_config_manager_count_apart(mpirun):
    result = mpirun((2, "caliper_cases", "two_windows"), UNINSTRUMENTED)
    assert tables(result) == 2
    assert result.stderr.count("first window") == result.stderr.count("second window") == 1


def test_cali_config_never_communicates_on_the_world_unasked(mpirun, tmp_path):
    job = (2, "caliper_cases", "environment_only"), UNINSTRUMENTED
    result = mpirun(*job, env={"CALI_CONFIG": "runtime-report"})
    assert "ranklap report" in result.stderr
    assert sorted(load(path)["ranks"] for path in tmp_path.glob("ranklap-*/*.json")) == [[0], [1]]


def test_cali_config_reports_for_the_ranks_that_it_names(mpirun, tmp_path):
    job = (2, "caliper_cases", "environment_only"), UNINSTRUMENTED
    mpirun(*job, env={"CALI_CONFIG": PROFILE + ",comm=0-1"})
    assert files(tmp_path) == ["out.json"] and calls(tmp_path / "out.json") == {"work": 2}


@pytest.mark.parametrize("extra", ["", ",comm=world"])
def test_flush_gives_one_report_for_the_world_and_leaves_nothing_else(mpirun, tmp_path, extra):
    assert mpirun(3, "caliper_cases", "world", PROFILE + extra).stderr == ""
    assert files(tmp_path) == ["out.json"] and calls(tmp_path / "out.json") == {"work": 6}


def test_flush_finds_the_other_ranks_when_a_script_starts_each(mpirun, program, tmp_path):
    script = '"$@"; exit $?'
    mpirun(2, "sh", "-c", script, "sh", program("caliper_cases"), "world", PROFILE)
    assert files(tmp_path) == ["out.json"] and calls(tmp_path / "out.json") == {"work": 3}


@pytest.mark.parametrize("config", ["", PROFILE + ",aggregate_across_ranks=false"])
def test_a_flush_with_nothing_to_merge_does_not_wait(mpirun, tmp_path, config):
    assert mpirun((2, "caliper_cases", "world", config), UNINSTRUMENTED).stderr == ""
    assert files(tmp_path) == (["out.rank0.json", "out.rank1.json"] if config else [])


def test_flush_beside_an_uninstrumented_program_reports_at_the_deadline(mpirun, tmp_path):
    # MPICH's launcher takes two names for two hosts, where it sets no variable that names the job.
    (tmp_path / "hosts").write_text("localhost\n127.0.0.1\n")
    env = {"HYDRA_HOST_FILE": "hosts", "HYDRA_LAUNCHER": "fork"}
    result = mpirun(UNINSTRUMENTED, (2, "caliper_cases", "world", SHORT_TIMEOUT), env=env)
    assert "rank 0 did not come" in result.stderr and "cali::MpiChannelManager" in result.stderr
    profile = load(tmp_path / "out1.json")
    assert (profile["ranks"], profile["missing_ranks"]) == ([1, 2], [0])
    assert calls(profile) == {"work": 5} and files(tmp_path) == ["hosts", "out1.json"]


def test_flush_waits_only_for_the_ranks_that_the_environment_names(mpirun, tmp_path):
    job = UNINSTRUMENTED, (3, "caliper_cases", "world", PROFILE + ",comm=1-2")
    assert mpirun(*job, env={"CALI_CONFIG": "comm=1-2"}).stderr == ""
    assert files(tmp_path) == ["out.json", "out.rank3.json"]
    profile = load(tmp_path / "out.json")
    assert (profile["ranks"], profile["missing_ranks"]) == ([1, 2], [])


def test_a_rank_with_no_folder_to_write_in_does_not_hang_the_flush(mpirun, program, tmp_path):
    script = 'mkdir gone && cd gone && rmdir ../gone && exec "$@"'
    case = program("caliper_cases"), "world", "runtime-report,flush.timeout=500ms"
    job = (1, *case), (1, "sh", "-c", script, "sh", *case)
    assert tables(mpirun(*job)) == 2 and files(tmp_path) == []


def test_what_a_killed_job_left_of_a_roll_call_does_not_hang_the_flush(mpirun, tmp_path):
    assert mpirun(2, "caliper_cases", "stale_answer", PROFILE).stderr == ""
    assert files(tmp_path) == ["out.json"] and calls(tmp_path / "out.json") == {"work": 2}


def test_ranks_named_in_a_managers_own_string_are_not_ignored_in_silence(run):
    stderr = run("caliper_cases", "manager", "runtime-report,comm=0-1").stderr
    assert "ignored comm=0-1" in stderr and "Put it in CALI_CONFIG" in stderr


def test_a_skipped_flush_names_the_rank_and_the_next_is_whole(mpirun, tmp_path):
    mpirun(3, "caliper_cases", "skipped_flushes", SHORT_TIMEOUT)
    profiles = [load(path) for path in tmp_path.glob("out*")]
    assert sorted(profile["missing_ranks"] for profile in profiles) == [[], [], [0], [1]]
    assert all(calls(profile) == {"work": len(profile["ranks"])} for profile in profiles)
    assert list(tmp_path.glob(".ranklap-*")) == []


def test_a_rank_that_comes_after_the_deadline_saves_its_own_profile(mpirun, tmp_path):
    result = mpirun(2, "caliper_cases", "late", PROFILE + ",flush.timeout=500ms")
    assert "rank 1: missed ConfigManager::flush" in result.stderr
    assert load(tmp_path / "out.json")["missing_ranks"] == [1]
    assert [load(path)["ranks"] for path in tmp_path.glob("ranklap-*/*.json")] == [[1]]
    assert list(tmp_path.glob(".ranklap-*")) == []


def test_a_rank_that_waits_in_flush_still_delivers_the_programs_messages(mpirun, tmp_path):
    assert mpirun(2, "caliper_cases", "sending", PROFILE + ",flush.timeout=20s").stderr == ""
    assert load(tmp_path / "out.json")["ranks"] == [0, 1]


def test_a_flush_after_mpi_finalize_says_why_each_rank_is_on_its_own(mpirun, tmp_path):
    assert (
        "MPI is finalised" in mpirun(2, "caliper_cases", "after_finalize", "runtime-report").stderr
    )
    assert len(list(tmp_path.glob("ranklap-*/*.json"))) == 2
