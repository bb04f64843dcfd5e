"""Reads what the compatibility tests' programs write."""

import json

from harness import regions_by_path


def load(path):
    return json.loads(path.read_text())


def calls(profile):
    """The number of calls of each region, keyed by its names joined with slashes."""
    regions = regions_by_path(profile)
    return {"/".join(path): region["calls"]["sum"] for path, region in regions.items()}


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
