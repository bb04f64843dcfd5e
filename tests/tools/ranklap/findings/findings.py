"""Reads the findings in the output of `ranklap report` and `ranklap diff`."""

import re

from profiles import unwrapped

FAULTS = {"Shared core", "Slow host", "Imbalance", "Waiting", "Communication", "Few ranks"}
FAULTS |= {"Waiting for a core", "Off the CPU", "I/O", "Memory", "Network"}
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "MiB": 2**20, "GiB": 2**30}


def findings_in(paragraph):
    """The text of each finding, by topic. A topic that occurs twice has both texts."""
    found = {}
    for text in re.split(r"\n(?! )", paragraph.strip()):
        topic, _, rest = unwrapped(text).partition(": ")
        found[topic] = f"{found[topic]} {rest}" if topic in found else rest
    return found


def report_findings(run, *arguments):
    return findings_in(run("ranklap", "report", *arguments).stdout.split("\n\n")[-1])


def diff_findings(run, *arguments):
    return findings_in(run("ranklap", "diff", *arguments).stdout.split("\n\n")[1])


def amount_after(words, text):
    """The seconds or bytes that follow these words."""
    number, unit = re.search(re.escape(words) + r" ([\d.]+) (\w+)", text).groups()
    return float(number) * UNITS[unit]
