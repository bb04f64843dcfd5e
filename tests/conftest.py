"""The fixtures of the end-to-end tests, and the rule for which build variant runs which."""

import collections
import contextlib
import os

import pytest

import harness


def pytest_addoption(parser):
    default = harness.SOURCE / "build" / "main"
    parser.addoption("--build", default=default, help="the build folder to test")


def pytest_collection_modifyitems(config, items):
    build = harness.Build(config.getoption("build"))

    def taken(item):
        if not harness.FULL and any(
            build.mpi_preset in mark.args or not mark.args for mark in item.iter_markers("full")
        ):
            return False
        if any(build.mpi_preset not in mark.args for mark in item.iter_markers("only_on")):
            return False
        return build.variant in harness.variants_of(item)

    config.hook.pytest_deselected(items=[item for item in items if not taken(item)])
    items[:] = filter(taken, items)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Logs for tools/dev what a test and its fixtures cost, with the processes they awaited."""
    before = os.times()
    yield
    *cpu, seconds = (now - then for now, then in zip(os.times(), before))
    if path := os.environ.get("RANKLAP_DEV_TIME_LOG"):
        with open(path, "a") as log:
            log.write(f"{sum(cpu):6.1f} s of CPU in {seconds:5.1f} s  {item.nodeid}\n")


def log_skipped(reports, path):
    """Appends to the list that tools/dev prints at its end, since ctest hides skipped tests."""
    counts = collections.Counter(
        (report.nodeid.partition("::")[0], report.longrepr[2].removeprefix("Skipped: "))
        for report in reports
    )
    with open(path, "a") as log:
        for (file, reason), count in counts.items():
            log.write(f"{count} {'test' if count == 1 else 'tests'} in {file}: {reason}\n")


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and "deselected" in outcomes:
        session.exitstatus = pytest.ExitCode.OK
    if log := os.environ.get("RANKLAP_DEV_SKIP_LOG"):
        log_skipped(outcomes.get("skipped", []), log)
    if os.environ.get("CI") and "skipped" in outcomes:
        print("\nA skipped test fails CI.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def build(pytestconfig):
    return harness.Build(pytestconfig.getoption("build"))


@pytest.fixture(scope="session")
def program(build):
    return build.program


@pytest.fixture(scope="session")
def nvtx_ranges(build):
    """A program that emits NVTX ranges of its own. It is built only where NVTX's headers are."""
    build.require_nvtx()
    return build.program("nvtx_ranges")


@pytest.fixture
def run(build, tmp_path):
    with contextlib.closing(harness.Runner(build, tmp_path)) as runner:
        yield runner


@pytest.fixture
def mpirun(build, tmp_path):
    with contextlib.closing(harness.MpiRunner(build, tmp_path)) as runner:
        yield runner


@pytest.fixture
def nsys(run):
    return harness.Nsys(run)
