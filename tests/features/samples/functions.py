"""Reads what `ranklap report --functions` says about the profile of a test's run."""

import collections
import csv
import io
from pathlib import Path

from features.watchdog.saved_stacks import marked_lines

HERE = Path(__file__).parent
AT = marked_lines(HERE / "sampled.cpp")
OUTSIDE = "(outside regions)"


def function_rows(run, *options, path="profile.json"):
    text = run("ranklap", "report", path, "--functions", "--format", "csv", *options).stdout
    assert text.splitlines()[0] == "path,function,source,samples"
    return list(csv.DictReader(io.StringIO(text)))


def samples(run, *options, **keywords):
    """The numbers of samples, by path and function."""
    counts = collections.Counter()
    for row in function_rows(run, *options, **keywords):
        counts[row["path"], row["function"]] += int(row["samples"])
    return counts
