"""Profiles with chosen numbers, for the tests of the ranklap command."""

import csv
import io
import json

import jsonschema

import harness

SECOND = 10**9
SAMPLE = harness.SOURCE / "tests" / "stored" / "732fd14" / "ocean.profile.json"
SCHEMA = json.loads((harness.SOURCE / "docs" / "profile.schema.json").read_text())

# These 48 names differ only in three places in the middle.
TEMPLATES = [
    f"Kokkos::Impl::ParallelFor<ocean::Advection<{scalar}, Kokkos::Device<Kokkos::OpenMP>, "
    f"{order}, Kokkos::MemoryTraits<0>, Kokkos::Layout{layout}>, "
    "Kokkos::RangePolicy<Kokkos::OpenMP> >"
    for scalar in ("float", "double")
    for order in range(1, 13)
    for layout in ("Left", "Right")
]


def spread(value, rank):
    return {"min": value, "max": value, "sum": float(value), "min_rank": rank, "max_rank": rank}


def count(value):
    return {"min": value, "max": value, "sum": value}


def measure(value, rank, rule="sum", unit="count"):
    return {"unit": unit, "rule": rule, "rank_count": 1, **spread(value, rank)}


def of_rank(rank, seconds, counters=None, **fields):
    """One rank's profile. `seconds` gives inclusive times by path: "main/step", or a tuple.

    `counters` gives measures by path and then by name.
    """
    times = {
        tuple(path.split("/")) if isinstance(path, str) else path: round(time * SECOND)
        for path, time in seconds.items()
    }
    places = {path: i for i, path in enumerate(times)}
    own = dict(times)
    for path, time in times.items():
        if len(path) > 1:
            own[path[:-1]] -= time
    regions = [
        {
            "name": path[-1],
            "parent": places.get(path[:-1]),
            "rank_count": 1,
            "open": False,
            "estimated": False,
            "calls": count(1),
            "inclusive_ns": spread(time, rank),
            "self_ns": spread(own[path], rank),
        }
        for path, time in times.items()
    ]
    for path, measures in (counters or {}).items():
        regions[places[tuple(path.split("/"))]]["counters"] = measures
    return {
        "format": "ranklap-profile",
        "version": 1,
        "name": "ocean",
        "run_id": "run",
        "flush": 1,
        "taken_unix_ns": 1000,
        "ranks": [rank],
        "missing_ranks": [],
        "hosts": {f"n{rank // 2}": [rank]},
        "metadata": {},
        "problems": [],
        "stacks": [],
        **fields,
        "regions": regions,
    }


def loop(rank, before, inside, iterations=100, blocks=()):
    """A loop for of_rank. `blocks` gives the seconds of each tenth iteration's block."""
    return {
        "name": "step",
        "rank_count": 1,
        "iterations": count(iterations),
        "before_ns": spread(round(before * SECOND), rank),
        "time_ns": spread(round(inside * SECOND), rank),
        "blocks": [
            {
                "first_index": 10 * i,
                "last_index": 10 * i + 9,
                "rank_count": 1,
                "iterations": count(10),
                "time_ns": spread(round(time * SECOND), rank),
            }
            for i, time in enumerate(blocks)
        ],
    }


def save(path, profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(profile))
    return path


def save_job(folder, times_of_ranks, **fields):
    """A folder with a file for each rank, as an unbound job leaves it."""
    for rank, times in enumerate(times_of_ranks):
        profile = of_rank(rank, times, **{"world_size": len(times_of_ranks), **fields})
        save(folder / f"{profile['name']}.rank{rank}.json", profile)
    return folder


def save_measured(folder, loads=(1, 2, 3)):
    """A job with invented metrics of both rules, for its regions and for its ranks.

    "cells" and "energy" add up, and "queue" and "heap" keep their highest value. They grow with
    each rank's load, except in "halo", where rank 1 has none.
    """
    for rank, load in enumerate(loads):
        solve = {"cells": measure(100 * load, rank), "queue": measure(3 * load, rank, "max")}
        counters = {"main/solve": solve}
        if rank != 1:
            cells, queue = (50, 8) if rank == 0 else (5, 2)
            halo = {"cells": measure(cells, rank), "queue": measure(queue, rank, "max")}
            counters["main/solve/halo"] = halo
        measures = {
            "energy": measure(10 * load, rank),
            "heap": measure(1024 * load, rank, "max", "bytes"),
        }
        times = {"main": 10, "main/solve": 5, "main/solve/halo": 1}
        profile = of_rank(rank, times, counters, measures=measures, run_id=folder.name)
        save(folder / f"{rank}.json", profile)
    return folder


def save_estimated(path, flux=(2, 0.03), **fields):
    """A profile in which two children of main are estimates. `flux` is one's time and error."""
    times = {"main": 10, "main/flux": flux[0], "main/limit": 1, "main/write": 1}
    profile = of_rank(0, times, **fields)
    for region, error in zip(profile["regions"][1:], (flux[1], 0.04)):
        region.update(estimated=True, error_ns=round(error * SECOND))
    return save(path, profile)


def amdahl_times(cores):
    """A run of 100 s on one core. "write" is serial, and "halo" exists only in parallel."""
    times = {"main": 0, "main/solve": 90 / cores, "main/write": 10}
    if cores > 1:
        times["main/halo"] = cores / 4
    return {**times, "main": sum(times.values())}


def save_scaling_runs(folder, ranks=(1, 2, 4, 8), repeats=(1,)):
    """A folder with the ranks' files of a run for each size, times each factor in `repeats`."""
    for size in ranks:
        for factor in repeats:
            times = {path: factor * time for path, time in amdahl_times(size).items()}
            for rank in range(size):
                profile = of_rank(rank, times, world_size=size, run_id=f"{size}-{factor}")
                save(folder / f"{size}-{factor}-{rank}.json", profile)
    return folder


def load_valid(path):
    """The profile in a file, which must follow the schema."""
    profile = json.loads(path.read_text())
    jsonschema.validate(profile, SCHEMA)
    return profile


def csv_rows(text):
    return {row["path"]: row for row in csv.DictReader(io.StringIO(text))}


def unwrapped(text):
    return " ".join(text.split())
