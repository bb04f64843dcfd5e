"""Lets `pip install .` build the Python package with CMake. CMAKE_ARGS adds to its options."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, PlatformError

SOURCE = Path(__file__).resolve().parent
VERSION = re.findall(r"project\(ranklap VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[0]


def run_cmake(*arguments: str) -> None:
    if shutil.which("cmake") is None:
        raise PlatformError("ranklap needs CMake 3.20 or later, and there is no cmake on PATH")
    if subprocess.run(["cmake", *arguments]).returncode != 0:
        raise CompileError("CMake could not build ranklap; its messages above say why")


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        options = [
            f"-DPython3_EXECUTABLE={sys.executable}",
            "-DRANKLAP_REQUIRE_PYTHON=ON",
            "-DRANKLAP_BUILD_TOOLS=OFF",
            "-DRANKLAP_INSTALL=OFF",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        # The folder is new each time, since CMake would remember the MPI of an earlier build.
        with tempfile.TemporaryDirectory() as folder:
            run_cmake("-S", str(SOURCE), "-B", folder, *options)
            run_cmake("--build", folder, "--target", "ranklap_python")
            self.copy_file(f"{folder}/lib/python/ranklap/_native.abi3.so", str(module))


setup(
    version=VERSION,
    ext_modules=[Extension("ranklap._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCMake},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
