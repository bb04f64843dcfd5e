"""Builds programs and CMake projects outside the checkout, as ranklap's users do.

Compiling the runtime takes seconds, so every compile goes through ccache. It sees paths relative to
pytest's temporary folder, which lets different tests, files and runs share one result.
"""

import subprocess
from pathlib import Path

import harness

HERE = Path(__file__).parent
INCLUDE = harness.SOURCE / "include"
BUILD_TIMEOUT = 600
PROFILE = "runtime-profile,output=profile.json"

# These hide every header from CMake's searches.
NO_HEADERS = {"CMAKE_FIND_ROOT_PATH": "nowhere", "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY"}
NO_MPI = {"CMAKE_DISABLE_FIND_PACKAGE_MPI": "ON"}


class Builder:
    """Runs build tools in one folder, which lies directly inside pytest's temporary folder."""

    def __init__(self, build, folder):
        self.folder = folder
        self._build = build
        self._runner = harness.Runner(build, folder)
        self._ccache = harness.require("ccache")

    def _run(self, *command, env=None, check=True):
        env = {"CCACHE_BASEDIR": self.folder.parent, **(env or {})}
        return self._runner(*command, env=env, check=check, timeout=BUILD_TIMEOUT)

    def compile(self, source, output, *flags, compiler=None):
        command = [compiler or self._build.cxx, "-std=c++17", "-fPIC", *flags]
        self._run(self._ccache, *command, "-c", source, "-o", output)
        return self.folder / output

    def link(self, output, *inputs, compiler=None):
        self._run(compiler or self._build.cxx, *inputs, "-o", output)
        return self.folder / output

    def configure(self, source, check=True, env=None, **variables):
        """Configures a project in out/, with the MPI of the build under test."""
        variables = {
            "CMAKE_CXX_COMPILER_LAUNCHER": self._ccache,
            "MPI_EXECUTABLE_SUFFIX": Path(self._build.mpiexec).suffix,
            "MPI_CXX_COMPILER": self._build.mpicxx,
            **variables,
        }
        definitions = [f"-D{name}={value}" for name, value in variables.items()]
        command = [self._build.cmake, "-S", source, "-B", "out", "-G", "Ninja", *definitions]
        result = self._run(*command, "--no-warn-unused-cli", check=check, env=env)
        result.stderr = " ".join(result.stderr.split())  # CMake wraps its messages.
        return result

    def make(self, *targets):
        self._run(self._build.cmake, "--build", "out", "-j1", "--", *targets)

    def objects(self):
        """The names of the object files in out/, one for each time that a source was compiled."""
        return sorted(file.name for file in self.folder.glob("out/**/*.o"))

    def install(self, build_folder):
        """Installs a build and then moves the installation. Returns its new place."""
        self._run(self._build.cmake, "--install", build_folder, "--prefix", self.folder / "first")
        return (self.folder / "first").rename(self.folder / "moved")

    def pkg_config(self, prefix, *words):
        env = {"PKG_CONFIG_PATH": prefix / "share" / "pkgconfig"}
        return self._run("pkg-config", *words, env=env).stdout


def write_project(folder, *lines, languages="CXX"):
    """Writes a CMake project of these lines into folder/project, and returns that path."""
    head = ["cmake_minimum_required(VERSION 3.20)", f"project(user LANGUAGES {languages})"]
    (folder / "project").mkdir(exist_ok=True)
    (folder / "project" / "CMakeLists.txt").write_text("\n".join([*head, *lines, ""]))
    return folder / "project"


def part_calls(path, count=1):
    """The calls of each region of part.cpp, when its function is called at `path`."""
    return {path + below: count for below in ("", "/literal", "/literal/run-time name")}


def holds_runtime(file):
    """Whether the runtime was compiled into an object file, a library or a program."""
    symbols = subprocess.check_output(["nm", "--defined-only", file], text=True).split()
    return "ranklap_runtime_v1" in symbols
