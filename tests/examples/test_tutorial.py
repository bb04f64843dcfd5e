"""Follows docs/tutorial.md: runs its commands in one shell's state, and makes its edits."""

import os
import re
import shutil
import signal

import pytest

import harness
from package.user_builds import BUILD_TIMEOUT

PAGE = (harness.SOURCE / "docs" / "tutorial.md").read_text()
PROGRAM = "examples/tutorial/stars.cpp"
TIME_LIMIT = "timeout --foreground 10"
NOT_COPIED = ".git", "build", "build-*", "node_modules"


def blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page)


def apply_diff(diff, file):
    """Each paragraph of a diff is a change, whose old lines the reader must find exactly once."""
    text = file.read_text()
    for change in diff.split("\n\n"):
        lines = change.splitlines()
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] != other) for other in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    file.write_text(text)


class Shell:
    """Runs blocks of commands, each with the variables, functions and folder that the last left."""

    def __init__(self, run, mpirun, checkout):
        self._run = run
        self._state = run.folder / "state.sh"
        self._state.write_text(f"cd '{checkout}'\n")
        # What Open MPI needs in order to start at all must come from the page.
        self._env = {k: v for k, v in mpirun.env.items() if not re.search("ROOT|rmaps", k)}
        self._env["HOME"] = run.folder
        # The page's `mpirun` and `mpicxx` stand for those of the MPI under test.
        (programs := run.folder / "bin").mkdir()
        for name, real in {"mpirun": run.build.mpiexec, "mpicxx": run.build.mpicxx}.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {real} "$@"\n')
            (programs / name).chmod(0o755)
        self._env["PATH"] = f"{programs}:{os.environ['PATH']}"

    def start(self, commands):
        save = f"{{ export -p; declare -f; printf 'cd %q' \"$PWD\"; }} >'{self._state}'"
        script = f"source '{self._state}'\nexec 2>&1\n{commands}\n{save}"
        return self._run.start("bash", "-ec", script, env=self._env)

    def __call__(self, commands):
        return self.start(commands).wait(4 * BUILD_TIMEOUT).stdout


def hang_until_both_ranks_have_saved(shell, commands):
    """A busy machine may need more than the page's ten seconds, and an idle one needs less."""
    process = shell.start(commands.replace(TIME_LIMIT, "exec timeout --foreground 300"))
    process.wait_until(lambda: process.stdout.count("no progress for") == 2, timeout=300)
    process.send_signal(signal.SIGTERM)
    return process.wait(check=False).stdout


def follow(page, program, run, mpirun, builds_ranklap):
    """Follows the page in a copy of the checkout that has this text as its program."""
    checkout = run.folder / "checkout"
    shutil.copytree(harness.SOURCE, checkout, ignore=shutil.ignore_patterns(*NOT_COPIED))
    (checkout / PROGRAM).write_text(program)
    source = checkout / "build" / "tutorial" / "stars.cpp"
    shell = Shell(run, mpirun, checkout)
    printed = ""
    outputs = []  # what was printed in place of each output on the page
    for language, text in blocks(page):
        if language == "diff":
            apply_diff(text, source)
        elif language == "":
            outputs.append(" ".join(printed.split()))
            for label in re.findall(r"(?m)^ *(\S.*?)  ", text):  # Each begins a row of a table.
                assert label in printed
        elif text.startswith("sudo apt-get install"):
            run("dpkg", "--status", *text.split()[3:])
        elif text.startswith("cmake") and not builds_ranklap:
            shell(text.splitlines()[-1].replace("build/release", str(run.build.folder)))
        elif TIME_LIMIT in text:
            printed = hang_until_both_ranks_have_saved(shell, text)
        else:
            printed = shell(text)

    table, report, diff, where = outputs
    (moved,) = set(re.findall(r"has moved to [\d.]+", " ".join([*outputs, page])))
    assert moved in table and moved in diff
    assert re.search(r"stars: 2 ranks .* step .* compute_forces .* add_forces", table)
    assert "MPI_Allreduce" in report and "Parallel efficiency" in report
    assert "compute_forces" in diff

    def pairs(file):
        regions = harness.regions_by_path(source.with_name(file))
        return regions["step", "compute_forces"]["counters"]["pairs"]

    assert pairs("before.json")["max"] / pairs("before.json")["min"] == pytest.approx(3, rel=0.01)
    assert pairs("after.json")["max"] / pairs("after.json")["min"] == pytest.approx(1, rel=0.01)

    lines = source.read_text().splitlines()
    (mistake,) = (number for number, line in enumerate(lines, 1) if "MPI_Reduce" in line)
    for expected in "collective-mismatch", f"stars.cpp:{mistake}", "[step]":
        assert expected in where and expected in blocks(page)[-1][1]


@pytest.mark.one_mpi
@pytest.mark.parametrize("builds_ranklap", [False, *harness.only_in_full(True)])
def test_the_commands_give_what_the_page_says(run, mpirun, builds_ranklap):
    follow(PAGE, (harness.SOURCE / PROGRAM).read_text(), run, mpirun, builds_ranklap)


@pytest.mark.one_mpi
def test_the_tutorial_of_commit_7a45e51_is_todays_or_still_works(run, mpirun, tmp_path):
    def steps(page):
        return [(language, text) for language, text in blocks(page) if language]

    page = harness.earlier_files(tmp_path, "docs/tutorial.md").read_text()
    program = harness.earlier_files(tmp_path, PROGRAM).read_text()
    if (steps(page), program) != (steps(PAGE), (harness.SOURCE / PROGRAM).read_text()):
        follow(page, program, run, mpirun, builds_ranklap=False)


def test_the_readmes_hung_and_slow_job_are_from_the_same_runs():
    readme = (harness.SOURCE / "README.md").read_text()
    hung, slow = re.findall(r"(?ms)^```\n(\$ .*?)^```$", readme)
    assert "Verdict:" in hung and "Imbalance:" in slow
    for line in (hung + slow).splitlines():
        assert line.removeprefix("$ ") + "\n" in PAGE
