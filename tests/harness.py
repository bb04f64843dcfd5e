"""Runs built programs as a user would: alone, under mpirun, or under Nsight Systems."""

import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent
DEFAULT_TIMEOUT = 60
FULL = os.environ.get("RANKLAP_TEST_FULL") == "1"  # `tools/dev test --full` sets it.

# What would make a program think that it is configured, or part of somebody else's job.
FOREIGN_PREFIXES = ("RANKLAP_", "CALI_", "SLURM_", "PMI_", "PMIX_", "OMPI_COMM_", "KOKKOS_")
FOREIGN_PREFIXES += ("FLUX_", "PALS_", "PBS_", "LSB_", "JSM_", "MPI_LOCAL", "TORCHELASTIC_")

# Without these, the compiler wrappers of conda-forge's MPIs call conda-forge's compilers.
SYSTEM_COMPILERS = {
    f"{mpi}_{language}": compiler
    for mpi in ("OMPI", "MPICH")
    for language, compiler in {"CC": "cc", "CXX": "c++", "FC": "gfortran"}.items()
}

# The Fortran modules of conda-forge's MPICH 5 need gfortran 15. Its mpif.h works with any.
needs_mpi_modules = pytest.mark.only_on("main", "mpich", "openmpi5")

# ThreadSanitizer sets the exit status only when a process exits, which one that dies of a signal
# never does. So the harness looks for its reports in the output.
TSAN_REPORT = "WARNING: ThreadSanitizer"


def only_in_full(*values):
    """Marks values of a test's parameter that only `tools/dev test --full` tries."""
    rows = (value if isinstance(value, tuple) else (value,) for value in values)
    return [pytest.param(*row, marks=pytest.mark.full) for row in rows]


def variants_of(test):
    """The build variants that run a collected test. Its marks may still leave out some presets."""
    marks = {mark.name for mark in test.iter_markers()}
    if "mpi4" in marks:
        return {"mpi"}
    if "mpirun" in test.fixturenames and "one_mpi" not in marks:
        marks.add("mpi")
    return {"main"} | (marks & {"mpi", "asan", "tsan"})


def _conda_folder():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RANKLAP_DEV_PREFIX") or cache / "ranklap" / "conda")


def conda_prefix(name=None):
    """The folder of the *.conda lists of tools/deps, or of NAME.prefix. Skips the test if empty."""
    folder = Path(f"{_conda_folder()}-{name}") if name else _conda_folder()
    if not any(folder.glob("conda-meta/*.json")):
        pytest.skip("the conda-forge packages of tools/deps are not installed")
    return folder


def require(program):
    """The path of an installed program. Skips the test, which fails CI, if there is none."""
    found = shutil.which(program) or shutil.which(program, path=_conda_folder() / "bin")
    return found or pytest.skip(f"{program} is not installed")


def earlier_files(folder, path):
    """Copies a file or folder of commit 7a45e51 into `folder`. Skips the test if git lacks it."""
    command = [require("git"), "-C", SOURCE, "archive", "7a45e51", path]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode != 0:
        pytest.skip("git does not have commit 7a45e51")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / path


class Build:
    """One configured build folder, as CMake described it in build.json."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        facts = json.loads((self.folder / "build.json").read_text())
        self.variant = facts["variant"]
        self.main_folder = self.folder if self.variant == "main" else self.folder.parent / "main"
        self.mpi_preset = facts["conda_mpi"] or ("mpich" if self.variant == "mpi" else "main")
        self.cmake = facts["cmake"]
        self.cxx = facts["cxx"]
        self.mpicxx = facts["mpicxx"]
        self.mpifort = facts["mpifort"]
        self.mpiexec = facts["mpiexec"]
        self.mpi_environment = dict(x.split("=", 1) for x in facts["mpi_environment"].split(";"))
        self._nvtx_include = facts["nvtx_include"]

    def require_nvtx(self):
        """Skips the test, which fails CI, if this build has no NVTX."""
        if not self._nvtx_include:
            pytest.skip("the build found no NVTX headers")

    @property
    def nvtx_include(self):
        """The folder of the NVTX headers. Skips the test if there is none."""
        self.require_nvtx()
        return self._nvtx_include

    @property
    def runtime_objects(self):
        """The object files of the runtime, as build/main has compiled them."""
        return sorted(self.main_folder.glob("CMakeFiles/ranklap_runtime_object.dir/**/*.o"))

    def program(self, name):
        """A built program or shared library. The second MPI borrows the rest from build/main."""
        folders = [self.folder] + ([self.main_folder] if self.variant == "mpi" else [])
        for file in (f"bin/{name}", f"lib/lib{name}.so"):  # "ranklap" means the command
            for folder in folders:
                if (folder / file).exists():
                    return folder / file
        pytest.fail(f"{name} is not built in {self.folder}")


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str
    seconds: float


class Process:
    """A running command in a session of its own. Its output goes to files, so it never blocks."""

    def __init__(self, command, cwd, env):
        self.command = [str(word) for word in command]
        self._output = [tempfile.TemporaryFile("a+b") for _ in range(2)]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_PREFIXES)}
        self._began = time.monotonic()
        self._popen = subprocess.Popen(
            self.command,
            cwd=cwd,
            env={k: str(v) for k, v in {**inherited, **env}.items() if v is not None},
            stdin=subprocess.DEVNULL,
            stdout=self._output[0],
            stderr=self._output[1],
            start_new_session=True,
        )
        self.pid = self._popen.pid

    @property
    def stdout(self):
        return self._read(0)

    @property
    def stderr(self):
        return self._read(1)

    def _read(self, stream):
        file = self._output[stream].fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="surrogateescape")

    def _fail(self, what):
        self.kill()
        pytest.fail(f"{' '.join(self.command)} {what}\n{self.stdout}\n{self.stderr}")

    def running(self):
        return self._popen.poll() is None

    def send_signal(self, number):
        self._popen.send_signal(number)

    def wait_until(self, condition, timeout=DEFAULT_TIMEOUT):
        """Polls until `condition()` is true; fails if the command ends or time runs out first."""
        deadline = time.monotonic() + timeout
        while True:
            may_change = self.running() and time.monotonic() < deadline
            if condition():
                return
            if not may_change:
                self._fail("never reached the awaited state")
            time.sleep(0.02)

    def wait(self, timeout=DEFAULT_TIMEOUT, check=True):
        try:
            status = self._popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self._fail(f"did not end in {timeout} s")
        self.check_no_tsan_report()
        if check and status != 0:
            self._fail(f"ended with status {status}")
        return Result(status, self.stdout, self.stderr, time.monotonic() - self._began)

    def check_no_tsan_report(self):
        if TSAN_REPORT in self.stdout + self.stderr:
            self._fail("has a report from ThreadSanitizer")

    def kill(self):
        """Ends the command and all below it: launchers give each rank its own process group."""
        if not self.running():
            return
        for pid in _family(self.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._popen.wait()


def _family(pid):
    """A process and its descendants."""
    children = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    family = [pid]
    for member in family:
        family.extend(children.get(member, []))
    return family


class Runner:
    """Runs a command in the test's folder. A first word that names a built program means it."""

    def __init__(self, build, folder):
        self.build = build
        self.folder = folder
        self._started = []

    def resolve(self, command):
        first, *rest = command
        is_bare_name = isinstance(first, str) and "/" not in first
        built = self.build.folder / "bin" / str(first)
        if is_bare_name and (built.exists() or not shutil.which(first)):
            first = self.build.program(first)
        return [first, *rest]

    def launch(self, command, env=None, config=None, cwd=None):
        configured = {} if config is None else {"RANKLAP_CONFIG": config}
        self._started.append(Process(command, cwd or self.folder, {**configured, **(env or {})}))
        return self._started[-1]

    def start(self, *command, **options):
        return self.launch(self.resolve(command), **options)

    def __call__(self, *command, timeout=DEFAULT_TIMEOUT, check=True, **options):
        return self.start(*command, **options).wait(timeout, check)

    def close(self):
        for process in self._started:
            process.kill()
        for process in self._started:  # including those that the test never waited for
            process.check_no_tsan_report()


class MpiRunner(Runner):
    """mpirun(2, "a", "arg"), or for several programs mpirun((2, "a", "arg"), (1, "b"))."""

    def __init__(self, build, folder):
        super().__init__(build, folder)
        self.env = build.mpi_environment
        version = subprocess.check_output([build.mpiexec, "--version"], text=True)
        self.name = "mpich" if "HYDRA" in version else "openmpi"
        # The mpirun of MPICH 4.0 now and then exits with 1 in place of MPI_Abort's code, for a
        # program without ranklap too. Tests check that code on the other MPIs.
        self.loses_abort_code = bool(re.search(r"HYDRA.*\n *Version: +4\.", version))

    def command(self, *job):
        words = []
        for ranks, *program in [job] if isinstance(job[0], int) else job:
            words += [":", "-n", ranks, *self.resolve(program)]
        return [self.build.mpiexec, *words[1:]]

    def start(self, *job, env=None, **options):
        return self.launch(self.command(*job), env={**self.env, **(env or {})}, **options)


@dataclass
class Capture:
    result: Result
    database: Path
    events: list  # Rows of NVTX_EVENTS by start time, with the added keys "name" and "domain".

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.database)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql)]

    def ranges(self, domain="ranklap"):
        """The push/pop ranges of a domain, each with its "path": a tuple of names."""
        open_by_thread = {}
        found = [e for e in self.events if e["eventType"] == PUSH_POP and e["domain"] == domain]
        for event in found:
            stack = open_by_thread.setdefault(event["globalTid"], [])
            while stack and stack[-1]["end"] is not None and stack[-1]["end"] <= event["start"]:
                stack.pop()
            stack.append(event)
            event["path"] = tuple(e["name"] for e in stack)
        return found


# Values of NVTX_EVENTS.eventType.
THREAD_NAME = 39
PUSH_POP = 59
DOMAIN_CREATE = 75


class Nsys:
    """Profiles a command with Nsight Systems, which needs no GPU for NVTX."""

    def __init__(self, run):
        self._run = run
        self._captures = 0
        bundled = sorted(_conda_folder().glob("nsight-compute-*/host/target-linux-*/nsys"))
        self.path = bundled[-1] if bundled else require("nsys")
        run.build.require_nvtx()

    def __call__(self, *command, trace="nvtx", options=(), timeout=180, **run_options):
        self._captures += 1
        report = self._run.folder / f"nsys{self._captures}"
        profile = ["profile", "-t", trace, "-s", "none", "--cpuctxsw=none", "--export=sqlite"]
        words = [self.path, *profile, "-o", report, *options, *self._run.resolve(command)]
        result = self._run(*words, timeout=timeout, **run_options)
        capture = Capture(result, report.with_suffix(".sqlite"), [])
        if capture.query("SELECT 1 FROM sqlite_master WHERE name = 'NVTX_EVENTS'"):
            capture.events = capture.query(
                "SELECT e.*, coalesce(s.value, e.text) AS name FROM NVTX_EVENTS e "
                "LEFT JOIN StringIds s ON s.id = e.textId ORDER BY e.start"
            )

        def domain_key(event):  # A domain's number is unique only within its process.
            return event["globalTid"] >> 24, event["domainId"]

        created = [e for e in capture.events if e["eventType"] == DOMAIN_CREATE]
        domains = {domain_key(e): e["name"] for e in created}
        for event in capture.events:
            event["domain"] = domains.get(domain_key(event))
        return capture


def regions_by_path(profile):
    """The regions of a profile (a file or its parsed JSON), keyed by their tuple of names."""
    if isinstance(profile, Path):
        profile = json.loads(profile.read_text())
    paths = []
    for region in profile["regions"]:
        above = () if region["parent"] is None else paths[region["parent"]]
        paths.append(above + (region["name"],))
    return dict(zip(paths, profile["regions"]))
