"""An executable, its libraries and its plugins record into one tree, whatever they hide."""

import pytest

from compat import reports
from package.user_builds import PROFILE, part_calls


def calls(folder):
    assert [file.name for file in folder.iterdir()] == ["profile.json"]
    return reports.calls(folder / "profile.json")


@pytest.mark.asan
def test_a_plugin_that_is_unloaded_and_loaded_again_keeps_its_names(run, program, tmp_path):
    result = run("runtime_host", *[program("light_plugin")] * 3, config=PROFILE)
    assert result.stdout.split() == ["unloaded"] * 3
    assert calls(tmp_path) == {
        "host": 1,
        **part_calls("host/in_library", 1),
        **part_calls("host/work", 3),
    }


def test_a_second_copy_of_the_runtime_joins_the_first(run, program, tmp_path):
    run("runtime_host", program("runtime_plugin"), program("light_plugin"), config=PROFILE)
    assert calls(tmp_path) == {
        "host": 1,
        **part_calls("host/in_library", 1),
        **part_calls("host/work", 2),
    }


def test_a_plugin_can_bring_the_runtime_and_be_closed_before_exit(run, program, tmp_path):
    run("light_host", program("runtime_plugin"), program("light_plugin"), config=PROFILE)
    assert calls(tmp_path) == part_calls("work", 2)


def test_annotations_do_nothing_in_a_process_without_the_runtime(run, program, tmp_path):
    result = run("light_host", program("light_plugin"), config=PROFILE)
    assert result.stdout == "unloaded\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("env", [{}, {"AS_RELEASE_0_1": "1"}], ids=["7a45e51", "0.1"])
def test_a_plugin_of_an_earlier_release_is_named_in_one_line(env, run, program, tmp_path):
    plugins = program("earlier_plugin"), program("light_plugin")
    result = run("runtime_host", *plugins, config=PROFILE, env=env)
    assert result.stdout.split() == ["off", "unloaded", "unloaded"]
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"ranklap: {plugins[0]} was built with a release")
    assert calls(tmp_path) == {
        "host": 1,
        **part_calls("host/in_library", 1),
        **part_calls("host/work", 1),
    }
