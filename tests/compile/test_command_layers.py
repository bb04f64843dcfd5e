"""The rules on what the folders of the command may include."""

import re
from pathlib import Path

import harness

COMMAND = harness.SOURCE / "tools/ranklap"

# From the bottom up. "." has the few headers that all folders share.
LAYERS = [".", "symbols", "input", "findings", "compare", "verdict", "output", "page", "verbs"]
PURE = {"verdict", "findings", "compare"}
INPUT_AND_OUTPUT = {"input/inputs.hpp", "input/json_input.hpp", "terminal.hpp"}
INPUT_AND_OUTPUT |= {"cstdio", "filesystem", "fstream", "iostream", "unistd.h"}
INPUT_AND_OUTPUT |= {"ranklap/system/files.hpp"}


def sources():
    return [path.relative_to(COMMAND) for path in sorted(COMMAND.rglob("*.[ch]pp"))]


def includes(source):
    text = (COMMAND / source).read_text()
    return [Path(name) for name in re.findall(r'^#include [<"](.+)[>"]', text, re.MULTILINE)]


def is_ours(header):
    return (COMMAND / header).is_file()


def all_includes(source):
    own = includes(source)
    return set(own).union(*(all_includes(header) for header in own if is_ours(header)))


def layer(path):
    return LAYERS.index("verbs" if path.name == "main.cpp" else str(path.parent))


def test_a_folder_includes_only_folders_below_it():
    assert {str(source.parent) for source in sources()} == set(LAYERS)
    pairs = [(source, other) for source in sources() for other in includes(source)]
    ours = [(source, other) for source, other in pairs if is_ours(other)]
    assert len(ours) > 50
    assert [(source, other) for source, other in ours if layer(other) > layer(source)] == []


def test_verdicts_findings_and_comparisons_include_nothing_that_reads_or_prints():
    def forbidden(source):
        return {str(header) for header in all_includes(source)} & INPUT_AND_OUTPUT

    assert "terminal.hpp" in forbidden(Path("verbs/where.cpp"))
    pure = [source for source in sources() if str(source.parent) in PURE]
    assert {source: forbidden(source) for source in pure if forbidden(source)} == {}
