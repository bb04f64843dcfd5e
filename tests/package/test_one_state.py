"""An executable, its libraries and its plugins record into one tree, whatever they hide."""

import pytest

from harness import regions_by_path

CONFIG = "runtime-profile,output=profile.json"


def calls(folder):
    assert [file.name for file in folder.iterdir()] == ["profile.json"]
    regions = regions_by_path(folder / "profile.json")
    return {"/".join(path): region["calls"]["sum"] for path, region in regions.items()}


def part(path, count):
    return {path + below: count for below in ("", "/literal", "/literal/run-time name")}


@pytest.mark.asan
def test_a_plugin_that_is_unloaded_and_loaded_again_keeps_its_names(run, program, tmp_path):
    result = run("runtime_host", *[program("light_plugin")] * 3, config=CONFIG)
    assert result.stdout.split() == ["unloaded"] * 3
    assert calls(tmp_path) == {"host": 1, **part("host/in_library", 1), **part("host/work", 3)}


def test_a_second_copy_of_the_runtime_joins_the_first(run, program, tmp_path):
    run("runtime_host", program("runtime_plugin"), program("light_plugin"), config=CONFIG)
    assert calls(tmp_path) == {"host": 1, **part("host/in_library", 1), **part("host/work", 2)}


def test_a_plugin_can_bring_the_runtime_and_be_closed_before_exit(run, program, tmp_path):
    run("light_host", program("runtime_plugin"), program("light_plugin"), config=CONFIG)
    assert calls(tmp_path) == part("work", 2)


def test_annotations_do_nothing_in_a_process_without_the_runtime(run, program, tmp_path):
    result = run("light_host", program("light_plugin"), config=CONFIG)
    assert result.stdout == "unloaded\n"
    assert list(tmp_path.iterdir()) == []
