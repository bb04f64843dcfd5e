"""Configuring names a tool that is too old, however the project gets ranklap."""

import re

import pytest

import harness
from package.user_builds import write_project

# It links as the real one does, and only gives another version.
OLD_LINKER = """#!/bin/sh
case " $* " in *" --version "*) echo "GNU ld version 2.27-44.base.el7" ;; *) exec ld "$@" ;; esac
"""

TOOLS = {
    "GCC": ("-U__GNUC__ -D__GNUC__=7", r"needs GCC 8 or later, and \S+ is GCC 7\."),
    "ld": ("-B{folder}", r"needs binutils 2\.30 or later, and \S+ links with GNU ld 2\.27\."),
}


@pytest.mark.parametrize("way", ["top level", "add_subdirectory", "find_package"])
@pytest.mark.parametrize("tool", TOOLS)
def test_an_old_compiler_or_linker_is_named(builder, prefix, tmp_path, tool, way):
    (tmp_path / "ld").write_text(OLD_LINKER)
    (tmp_path / "ld").chmod(0o755)
    flags, message = TOOLS[tool]
    variables = {"CMAKE_CXX_FLAGS": flags.format(folder=tmp_path)}
    source = harness.SOURCE
    if way == "add_subdirectory":
        source = write_project(tmp_path, f"add_subdirectory({harness.SOURCE} ranklap)")
    elif way == "find_package":
        source = write_project(tmp_path, "find_package(ranklap REQUIRED)")
        variables["CMAKE_PREFIX_PATH"] = prefix
    result = builder.configure(source, check=False, **variables)
    assert result.returncode != 0 and re.search(message, result.stderr), result.stderr


def test_an_old_cmake_is_named(builder, prefix, tmp_path):
    source = write_project(tmp_path, "set(CMAKE_VERSION 3.19.7)", "find_package(ranklap REQUIRED)")
    result = builder.configure(source, check=False, CMAKE_PREFIX_PATH=prefix)
    assert "ranklap needs CMake 3.20 or later, and this is 3.19.7" in result.stderr
