"""A report whose stream or file system is gone harms nothing, and still arrives."""

import pytest


def stand_ins(folder):
    return [path.read_text() for path in folder.glob("ranklap-*.stderr")]


@pytest.mark.parametrize("case", ["closes", "closes-and-opens", "closes-and-opens-with-stdio"])
def test_the_report_of_a_program_that_closes_stderr_gets_a_file_of_its_own(run, tmp_path, case):
    run("outputs", case, config="runtime-report")
    assert case == "closes" or (tmp_path / "file").read_text() == ""
    (text,) = stand_ins(tmp_path)
    assert "the region" in text


def test_that_file_is_in_outdir(run, tmp_path):
    run("outputs", "closes", config="runtime-report,outdir=a/b")
    assert len(stand_ins(tmp_path / "a/b")) == 1 and not stand_ins(tmp_path)


@pytest.mark.parametrize("case", ["reopens", "redirects", "redirects-both"])
def test_a_deliberate_redirection_is_followed(run, tmp_path, case):
    run("outputs", case, "file", config="runtime-report")
    assert "the region" in (tmp_path / "file").read_text() and not stand_ins(tmp_path)


def test_a_file_that_took_the_number_of_stdout_stays_empty(run, tmp_path):
    result = run("outputs", "replaces-stdout", config="runtime-report(output=stdout)")
    assert (tmp_path / "file").read_text() == "" and "the region" in result.stderr


@pytest.mark.parametrize(
    "config, launcher",
    [
        ("runtime-profile", {}),
        ("event-trace(trace.buffer=16KiB)", {}),
        ("runtime-report,runtime-profile(output=p.json)", {"PMI_RANK": 1, "PMI_SIZE": 2}),
    ],
    ids=["a profile", "a trace", "a rank's files"],
)
def test_a_file_system_that_never_answers_does_not_hold_the_program(run, program, config, launcher):
    env = {"LD_PRELOAD": program("dead_file_system"), **launcher}
    result = run("outputs", "records-cells", config=config + ",outdir=dead", env=env, timeout=30)
    assert "timed out" in result.stderr and '"cell"' in result.stderr
