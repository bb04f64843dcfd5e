"""Builds ranklap, and projects that use it, with compilers other than those of the build."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import harness
from package.user_builds import BUILD_TIMEOUT

CONDA_HOST = f"{os.uname().machine}-conda-linux-gnu"


@dataclass
class Toolchain:
    cmake: Path
    mpiexec: Path
    env: dict  # It names the compilers and their flags, as CMake reads them.


def of_conda(build, name, c=f"{CONDA_HOST}-gcc", cxx=f"{CONDA_HOST}-g++"):
    """The compilers and libraries of tools/deps' NAME.prefix."""
    prefix = harness.conda_prefix(name)
    env = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CC": c,
        "CXX": cxx,
        "FC": f"{CONDA_HOST}-gfortran",
        "CMAKE_PREFIX_PATH": prefix,
    }
    return Toolchain(build.cmake, prefix / "bin/mpiexec", env)


def rhel8(build, folder):
    """GCC 8.5 with the old CMake and binutils. Its programs also run on glibc 2.28."""
    tools = of_conda(build, "gcc8")
    gcc, old = harness.conda_prefix("gcc8"), harness.conda_prefix("old-tools")
    tools.cmake = old / "bin/cmake"
    for flags in "CFLAGS", "CXXFLAGS", "FFLAGS":
        tools.env[flags] = f"-B{old}/{CONDA_HOST}/bin"
    # A newer binutils built this GCC's own files, and gave them sections that the old one rejects.
    for name in "crtbeginS.o crtendS.o libgcc.a libgcc_eh.a libstdc++.a libstdc++fs.a".split():
        ask = [gcc / "bin" / tools.env["CXX"], f"-print-file-name={name}"]
        file = subprocess.check_output(ask, text=True).strip()
        subprocess.check_call(["objcopy", "-g", "-R", ".note.gnu.property", file, folder / name])
    glibc = gcc / CONDA_HOST / "sysroot/lib64"
    tools.env["LDFLAGS"] = f"-B{folder} -Wl,--dynamic-linker={glibc}/ld-2.28.so,-rpath,{glibc}"
    return tools


class Project:
    """A CMake project that is built in folder/out. A warning while building fails the test."""

    def __init__(self, build, tools, folder):
        self.tools = tools
        self.folder = folder
        self.out = folder / "out"
        self._runner = harness.Runner(build, folder)
        self._env = {**build.mpi_environment, **tools.env, "CCACHE_BASEDIR": folder}

    def run(self, *command, env=None, **options):
        return self._runner(*command, env={**self._env, **(env or {})}, **options)

    def mpirun(self, ranks, *command, **options):
        return self.run(self.tools.mpiexec, "-n", ranks, *command, **options)

    def _build(self, *command):
        result = self.run(*command, timeout=BUILD_TIMEOUT * 4)
        if re.search(r"\b[Ww]arning\b", result.stdout + result.stderr):
            pytest.fail(result.stdout + result.stderr)

    def configure(self, source, **variables):
        variables["CMAKE_CXX_COMPILER_LAUNCHER"] = harness.require("ccache")
        definitions = [f"-D{name}={value}" for name, value in variables.items()]
        command = self.tools.cmake, "-S", source, "-B", self.out, "-G", "Ninja", *definitions
        self.run(*command, timeout=BUILD_TIMEOUT)

    def configure_ranklap(self, **variables):
        """The examples for CUDA and Kokkos need the system's compiler, and are left out."""
        left_out = {"CMAKE_CUDA_COMPILER": "NOTFOUND", "CMAKE_DISABLE_FIND_PACKAGE_Kokkos": "ON"}
        self.configure(harness.SOURCE, RANKLAP_BUILD_EXAMPLES="ON", **left_out, **variables)

    def make(self, *targets):
        self._build(self.tools.cmake, "--build", self.out, "-j2", "--", "-k0", *targets)

    def compile(self, *words):
        """Runs the C++ compiler as a makefile would."""
        env = self.tools.env
        flags = shlex.split(f"{env.get('CXXFLAGS', '')} {env.get('LDFLAGS', '')}")
        self._build("/usr/bin/env", env["CXX"], "-std=c++17", *flags, *words)
