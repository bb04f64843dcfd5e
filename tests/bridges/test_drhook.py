"""profile.drhook, against the real DrHook."""

import collections
import re
import sys

import pytest

import harness
from wrapped import PROFILE, Profile, ranklap_run

CONFIG = f"{PROFILE},profile.drhook"
THREADS = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}


def test_ectrans_agrees_with_drhooks_own_table(run, program, tmp_path):
    command = harness.require("ectrans-benchmark-dp"), "-t", "79", "-n", "3"
    env = {**THREADS, "DR_HOOK": "1", "DR_HOOK_OPT": "prof"}
    run(*ranklap_run(program, CONFIG, *command), env=env)
    table = (tmp_path / "drhook.prof.0").read_text()
    calls, seconds, rows = collections.Counter(), collections.Counter(), collections.Counter()
    for total, count, name in re.findall(r"([\d.]+) +(\d+) +[\d.]+ +[\d.]+ +\*?(\S+)@\d", table):
        calls[name] += int(count)
        seconds[name] += float(total)
        rows[name] += 1

    profile = Profile(tmp_path / "profile.json")
    own_calls, own_seconds = collections.Counter(), collections.Counter()
    for region in profile.regions.values():
        own_calls[region["name"]] += region["calls"]["sum"]
        own_seconds[region["name"]] += region["call_ns"]["sum"] / 1e9
    assert len(calls) > 10 and own_calls == calls and profile.problems == {}
    # A region lies inside DrHook's readings, and a rank may lose its core between the two.
    assert all(own_seconds[name] <= 1.01 * seconds[name] + 0.001 * rows[name] for name in calls)
    assert sum(own_seconds.values()) == pytest.approx(sum(seconds.values()), rel=0.2)
    for name in "SETUP_TRANS", "INV_TRANS", "DIR_TRANS":
        assert own_seconds[name] == pytest.approx(seconds[name], rel=0.2, abs=0.002)


def test_without_dr_hook_the_report_says_what_to_set(run, program, tmp_path):
    command = harness.require("ectrans-benchmark-dp"), "-t", "21", "-n", "1"
    result = run(*ranklap_run(program, f"{CONFIG},profile.samples", *command), env=THREADS)
    assert result.stderr.count("profile.drhook saw no timer. Set DR_HOOK=1") == 1
    assert "Set DR_HOOK=1" in Profile(tmp_path / "profile.json").problems["timers-unseen"]


ROUTINES = """
import ctypes
fiat = ctypes.CDLL("libfiat.so.0d")

def routine(name, name_at_end, inside=lambda: None):
    key = ctypes.c_double()
    fiat.Dr_Hook(name, 0, ctypes.byref(key), b"file", 0, 0, 0)
    inside()
    fiat.Dr_Hook(name_at_end, 1, ctypes.byref(key), b"file", 0, 0, 0)

def recurse(depth):
    if depth > 0:
        routine(b"DEEP  ", b"DEEP", lambda: recurse(depth - 1))

routine(b"OUTER", b"TYPO", lambda: [routine(b"INNER", b"OUTER"), routine(b"NEXT", b"NEXT")])
recurse(200)
routine(b"LAST", b"LAST")
"""


def test_a_late_library_with_wrong_names_and_deep_recursion(run, program, tmp_path):
    harness.require("ectrans-benchmark-dp")
    command = ranklap_run(program, CONFIG, sys.executable, "-c", ROUTINES)
    run(*command, env={"DR_HOOK": "1", "DR_HOOK_TRAPFPE": "0", "DR_HOOK_NOT_MPI": "1"})
    levels = {"/".join(["DEEP"] * depth): 1 if depth < 8 else 193 for depth in range(1, 9)}
    others = dict.fromkeys(["OUTER", "OUTER/INNER", "OUTER/NEXT", "LAST"], 1)
    assert Profile(tmp_path / "profile.json").calls == {**others, **levels}
