"""Reads what ranklap prints about the ranks of ocean.cpp."""

import re

ALL_RANKS = [0, 1, 2, 3]
STEPS = 3


def tile_calls(table):
    """Maps each rank whose own region is in a table to that region's number of calls."""
    rows = re.findall(r"(?m)^ +tile (\d+)(?: +[\d.]+){4} +(\d+) ", table)
    return {int(rank): int(calls) for rank, calls in rows}


def whole_run(ranks=ALL_RANKS):
    return dict.fromkeys(ranks, STEPS)


def places(where):
    """The groups that `ranklap where` prints, each as its ranks, hosts and innermost region."""
    groups = re.findall(r"(?m)^\d+ ranks?: (\S+) on (.*)\n((?:  .*\n)+)", where)
    return [
        (ranks, hosts, re.findall(r"(?m)^ +(\S+) +open for", lines)[-1])
        for ranks, hosts, lines in groups
    ]


HANG = [("3", "n2", "write_restart"), ("0-2", "n1, n2", "global_sum")]
