"""CMake lists every file of tests, and for just the builds that have tests in it."""

import json
import sys
from pathlib import Path

import pytest

import harness

TESTS = harness.SOURCE / "tests"


class Collector:
    """A plugin of pytest that writes each file's tags, before conftest.py deselects any test."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        tags = {}
        for test in items:
            variants = harness.variants_of(test) - {"main"}
            tags.setdefault(str(test.path.relative_to(TESTS)), set()).update(variants)
        Path("tags.json").write_text(json.dumps(tags, default=sorted))


def test_each_script_is_listed_with_the_tags_of_its_tests(build, run, tmp_path):
    options = "--collect-only", "--assert=plain", f"--build={build.folder}"
    run(sys.executable, __file__, TESTS, *options, env={"PYTHONPATH": TESTS})
    lines = (build.folder / "tests/scripts.txt").read_text().splitlines()
    listed = {path: sorted(map(str.lower, tags)) for path, *tags in map(str.split, lines)}
    needed = json.loads((tmp_path / "tags.json").read_text())
    assert listed == needed, "Mend the list in tests/CMakeLists.txt, and run CMake again."


def test_each_file_of_doctests_is_compiled(build):
    commands = json.loads((build.folder / "compile_commands.json").read_text())
    files = {file for file in TESTS.rglob("*.cpp") if "TEST_CASE" in file.read_text()}
    assert files and files - {Path(command["file"]) for command in commands} == set()


if __name__ == "__main__":
    sys.exit(pytest.main(plugins=[Collector()]))
