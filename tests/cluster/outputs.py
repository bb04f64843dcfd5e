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
    """For each launch that `ranklap where` prints, the ranks and hosts by their innermost region.

    Ranks in one region may be on several branches of the tree, as when they poll and sleep in turn.
    """
    launches = []
    for launch in where.split("Verdict: ")[1:]:
        main_threads = launch.partition("Other threads of ")[0]
        _, *parts = re.split(r"(?m)^[ |+`-]*\d+ ranks?: (\S+) on (.*)", main_threads)
        region_of, hosts_of, found = {}, {}, {}
        for ranks, hosts, lines in zip(parts[::3], parts[1::3], parts[2::3]):
            for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranks):
                for rank in range(int(first), int(last or first) + 1):
                    hosts_of[rank] = hosts.partition(", pid")[0].split(", ")
                    for region in re.findall(r"\[(\S+)\] +open for", lines):
                        region_of[rank] = region
        for rank, region in region_of.items():
            ranks, hosts = found.setdefault(region, (set(), set()))
            ranks.add(rank)
            hosts.update(hosts_of[rank])
        launches.append(found)
    return launches


HANG = [{"write_restart": ({3}, {"n2"}), "global_sum": ({0, 1, 2}, {"n1", "n2"})}]
