"""With the module file of docs/production.md, ranks are watched, and no other process is."""

import json
import re
import signal
import sys
from xml.etree import ElementTree

import pytest

import harness


@pytest.fixture
def site(run, program, tmp_path_factory):
    """The variables that loading the page's module file sets."""
    prefix = tmp_path_factory.mktemp("site")
    (prefix / "lib").mkdir()
    (prefix / "lib/libranklap-preload.so").symlink_to(program("ranklap-preload"))
    page = (harness.SOURCE / "docs/production.md").read_text()
    module = re.search(r"```tcl\n(.*?)```", page, re.S)[1]
    (prefix / "ranklap").write_text(module.replace("/opt/ranklap", str(prefix)))
    load = f'eval "$({harness.require("modulecmd")} sh load {prefix}/ranklap)" && env -0'
    variables = dict(line.split("=", 1) for line in run("sh", "-c", load).stdout.split("\0")[:-1])
    return {name: variables[name] for name in ("LD_PRELOAD", "RANKLAP_CONFIG", "ASAN_OPTIONS")}


@pytest.mark.parametrize("config", ["watchdog", "watchdog(stall=1ms,checkpoint=1ms),misspelt"])
def test_a_process_without_mpi_gets_no_thread_handler_file_or_message(run, site, tmp_path, config):
    script = "sleep 0.1; grep -E '^(Threads|SigCgt|SigIgn|SigBlk)' /proc/self/status; env; exit 3"
    alone = {**site, "RANKLAP_CONFIG": config, "LD_PRELOAD": ""}
    changed = tmp_path.stat().st_mtime_ns
    plain, loaded = [
        run("bash", "-c", script, env={**alone, "LD_PRELOAD": library}, check=False)
        for library in ("", site["LD_PRELOAD"])
    ]
    assert loaded.stdout.replace(site["LD_PRELOAD"], "") == plain.stdout
    assert (loaded.returncode, loaded.stderr) == (3, "")
    assert tmp_path.stat().st_mtime_ns == changed


def test_a_program_that_links_mpi_and_never_starts_it_dies_of_sigusr1(run, site):
    job = run.start(
        "env", "--default-signal", run.build.program("sampled_plain"), "hangs", env=site
    )
    job.wait_until(lambda: "libmpi" in open(f"/proc/{job.pid}/maps").read())
    job.send_signal(signal.SIGUSR1)
    assert job.wait(check=False).returncode == -signal.SIGUSR1


def test_a_healthy_job_leaves_nothing(mpirun, site, tmp_path):
    result = mpirun(2, "mpi_calls_plain", "with-child", env=site)
    assert (result.stdout, result.stderr) == ("sum 1\n", "")
    assert list(tmp_path.iterdir()) == []


def test_a_stalled_job_has_a_verdict(mpirun, run, site, tmp_path):
    job = mpirun.start(4, "waiting_ranks", env={**site, "RANKLAP_CONFIG": "watchdog(stall=1s)"})
    job.wait_until(lambda: job.stderr.count("no progress for") >= 4)

    def verdict():
        (folder,) = tmp_path.glob("ranklap-*")
        return json.loads(run("ranklap", "where", "--format", "json", folder).stdout)["verdict"]

    job.wait_until(lambda: verdict()["kind"] == "blocked" and 3 in verdict()["ranks"])


SUITES = [
    "test_thread test_threadsignals test_wait4",
    *harness.only_in_full(
        "test_signal test_eintr test_faulthandler",
        "test_subprocess",
        "test_fork1 test_wait3 test_threading test_threading_local",
        "test_multiprocessing_fork",
        "test_multiprocessing_forkserver",
        "test_multiprocessing_spawn",
    ),
]


@pytest.mark.parametrize("suites", SUITES)
def test_cpythons_own_tests_have_the_same_results(run, site, tmp_path, suites):
    def start(name, env):
        (tmp_path / name).mkdir()
        command = sys.executable, "-m", "test", "--junit-xml", tmp_path / f"{name}.xml"
        env = {**env, "TMPDIR": tmp_path / name}
        return run.start("env", "--default-signal", *command, *suites.split(), env=env)

    def results(name, job):
        job.wait(timeout=1500, check=False)
        cases = ElementTree.parse(tmp_path / f"{name}.xml").iter("testcase")
        bad = "failure", "error", "skipped"
        return {case.get("name"): [c.tag for c in case if c.tag in bad] for case in cases}

    jobs = {"plain": start("plain", {}), "site": start("site", site)}
    plain, watched = [results(name, job) for name, job in jobs.items()]
    assert watched == plain
    assert sum(not problems for problems in plain.values()) >= 20
    assert list(tmp_path.rglob("ranklap-*")) == []
