"""Builds programs that stop in known places, and reads what `ranklap where` says about them."""

import json
import re
from pathlib import Path

import harness

HERE = Path(__file__).parent
STALL = "watchdog(stall=150ms)"


def compiled(build, folder, source, *flags, compiler="cc"):
    runner = harness.Runner(build, folder)
    runner(harness.require(compiler), *flags, HERE / source, "-pthread", "-o", "app")
    return folder / "app"


def marked_lines(source):
    """The numbers of the lines that end in "at: WORD", by their words."""
    lines = (HERE / source).read_text().splitlines()
    marks = (re.search(r"at: (\w+)$", line) for line in lines)
    return {mark[1]: number for number, mark in enumerate(marks, 1) if mark}


def watched(run, *command, config=STALL, **options):
    return run.start("ranklap", "run", "-c", config, "--", *command, **options)


def save_files(folder):
    return sorted(folder.glob("ranklap-*/*.watchdog.json"))


def stalled(run, *command, **options):
    """Runs a program until it stalls, kills it, and returns its save's path."""
    job = watched(run, *command, **options)
    job.wait_until(lambda: "no progress" in job.stderr)
    job.kill()
    (path,) = save_files(run.folder)
    return path


def where(run, *options):
    folders = sorted(run.folder.glob("ranklap-*"))
    return json.loads(run("ranklap", "where", *folders, "--format", "json", *options).stdout)


def by_thread(answer):
    """Each thread's facts and frames, by the thread's name."""
    return {
        thread["name"]: {**thread, "frames": group["frames"]}
        for group in answer["groups"]
        for thread in group["threads"]
    }


def names(frames):
    return [frame["name"] for frame in frames]


def own_lines(frames, source):
    """The functions and lines of the frames that are in that source file."""
    return [(f["name"], f["line"]) for f in frames if f.get("file", "").endswith(source)]
