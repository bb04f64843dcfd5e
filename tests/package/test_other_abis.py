"""Plugins that were built with another C++ library, or another release, in a g++ host."""

import json
import re
import shutil
import subprocess

import pytest

import harness
from compat.reports import calls
from package.user_builds import HERE, INCLUDE, PROFILE, Builder, part_calls

ABIS = {
    "old_strings": ("g++", "-D_GLIBCXX_USE_CXX11_ABI=0"),
    "libcxx": ("clang++", "-stdlib=libc++"),
}
HOST_CALLS = {"host": 1, **part_calls("host/in_library")}


@pytest.fixture(scope="module", params=["libcxx", *harness.only_in_full("old_strings")])
def plugins(request, build, tmp_path_factory):
    """One plugin for another ABI, with a copy of the runtime and with libranklap."""
    name, flag = ABIS[request.param]
    builder = Builder(build, tmp_path_factory.mktemp(request.param))
    compiler = {"compiler": harness.require(name)}
    flags = flag, f"-I{INCLUDE}", "-DRANKLAP_PREBUILT"
    part = builder.compile(HERE / "manager_part.cpp", "part.o", *flags, **compiler)
    runtime = builder.compile(harness.SOURCE / "src/ranklap.cpp", "runtime.o", *flags, **compiler)
    library = build.folder / "lib" / "libranklap.so"
    linked = library, f"-Wl,-rpath,{library.parent}"
    return {
        "own_runtime": builder.link("own.so", "-shared", flag, part, runtime, **compiler),
        "prebuilt": builder.link("prebuilt.so", "-shared", flag, part, *linked, **compiler),
    }


def printed_by(part, result):
    return re.findall(rf"^{part}: (.*)", result.stdout, re.MULTILINE)


def check_plugin_worked(result, folder):
    assert result.stderr == ""
    status, *regions, environment = printed_by("work", result)
    assert '"runtime-reprot"' in status and 'Did you mean "runtime-report"?' in status
    assert regions == [f"region {name}" for name in ("host", "work", "literal", "run-time name")]
    assert environment == "environment has channels"
    assert calls(folder / "work.json").items() >= part_calls("host/work").items()
    metadata = json.loads((folder / "profile.json").read_text())["metadata"]
    for part in "work", "in_library":
        assert metadata[f"{part}.text"] == "too long to be stored inside a string object"
        assert metadata[f"{part}.number"] == "42"


@pytest.mark.parametrize("kind", ["own_runtime", "prebuilt"])
def test_a_plugin_with_another_abi_uses_a_manager_and_sets_metadata(plugins, kind, run, tmp_path):
    check_plugin_worked(run("exporting_host", plugins[kind], config=PROFILE), tmp_path)
    assert calls(tmp_path / "profile.json") == {**HOST_CALLS, **part_calls("host/work")}


def test_a_plugin_with_another_abi_can_bring_the_runtime_for_a_later_one(
    plugins, program, run, tmp_path
):
    result = run("light_host", plugins["own_runtime"], program("light_plugin"), config=PROFILE)
    assert result.stderr == ""
    assert calls(tmp_path / "profile.json") == part_calls("work", 2)
    assert calls(tmp_path / "work.json") == part_calls("work")


def test_a_plugin_with_another_abi_shares_no_cxx_symbol_of_ranklap_with_the_host(plugins, program):
    def exported(file):
        command = ["nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", file]
        lines = subprocess.check_output(command, text=True).splitlines()
        # RegionKind is only a number, so the standard library's templates may be shared for it.
        # Neither does std::move, which is only a cast, depend on a type's layout.
        ours = {line for line in lines if re.search("ranklap::(?!RegionKind)", line)}
        return {line for line in ours if " std::move<" not in line}

    of_plugin, of_host = exported(plugins["own_runtime"]), exported(program("exporting_host"))
    assert of_plugin and of_host
    assert of_plugin & of_host == set()


# These edits turn today's headers into those of a release that does not fit.
NEW_NAMESPACE = ("base/release.hpp", "ABI release_", "ABI later_")
LATER_RELEASES = {
    "table_version": [("base/runtime_table.hpp", "table_version = ", "table_version = 1 + ")],
    "longer_table": [
        ("base/runtime_table.hpp", "\n};\n\n}  // namespace", "\nvoid (*added)();};}  // namespace")
    ],
    "layout": [("record/call_tree.hpp", "struct Lane {", "struct Lane { void* added;")],
}


@pytest.mark.parametrize("change", LATER_RELEASES)
def test_a_part_that_does_not_fit_is_named_in_one_line_and_records_nothing(
    change, builder, program, run, tmp_path
):
    shutil.copytree(INCLUDE, tmp_path / "include")
    for name, old, new in [NEW_NAMESPACE, *LATER_RELEASES[change]]:
        header = tmp_path / "include" / "ranklap" / name
        assert old in header.read_text()
        header.write_text(header.read_text().replace(old, new))
    part = builder.compile(HERE / "manager_part.cpp", "part.o", "-Iinclude", "-DRANKLAP_PREBUILT")
    misfit = builder.link("misfit.so", "-shared", part)

    result = run("exporting_host", misfit, program("light_plugin"), config=PROFILE)
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"ranklap: {misfit} ") and "its regions are left out" in line
    assert printed_by("work", result) == ["status ok", "environment is empty"]
    assert not (tmp_path / "work.json").exists()
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert calls(profile) == {**HOST_CALLS, **part_calls("host/work")}  # That is the other plugin.
    assert "work.text" not in profile["metadata"]
    assert [problem["message"] for problem in profile["problems"]] == [line[len("ranklap: ") :]]
