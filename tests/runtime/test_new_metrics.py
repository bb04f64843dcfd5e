"""The metrics that new_metrics.cpp defines reach every output, with no other file changed."""

import csv
import io
import json
import re

import pytest

import harness

CHANNELS = "runtime-report,hatchet-region-profile,runtime-profile(output={}.json)"


@pytest.mark.one_mpi
def test_a_metric_added_in_one_file_is_in_every_output(mpirun, run, tmp_path):
    mpirun(2, "new_metrics", 2, config=CHANNELS.format("after"))
    table = mpirun(2, "new_metrics", 1, config=CHANNELS.format("before")).stderr

    assert re.search(r"^Path .* tiles\nrefine .* 333$", table, re.M)
    assert "pool: min 3.0 KiB (rank 0), mean 4.5 KiB, max 6.0 KiB (rank 1)" in table

    profile = json.loads((tmp_path / "before.json").read_text())
    tiles = profile["regions"][0]["counters"]["tiles"]
    assert (tiles["unit"], tiles["min"], tiles["max"], tiles["sum"]) == ("count", 111, 222, 333)
    pool = profile["measures"]["pool"]
    assert (pool["unit"], pool["rule"], pool["max"], pool["max_rank"]) == ("bytes", "max", 6144, 1)

    (row,) = csv.DictReader(
        io.StringIO(run("ranklap", "report", "-f", "csv", "before.json").stdout)
    )
    assert (row["tiles"], row["tiles_max"], row["pool"]) == ("333", "222", "6144")

    hatchet = json.loads((tmp_path / "mesh.hatchet.json").read_text())
    rows = [dict(zip(hatchet["columns"], cells)) for cells in hatchet["data"]]
    assert [(row["tiles"], row["pool"]) for row in rows] == [(111, 3072), (222, 6144)]

    diff = run("ranklap", "diff", "before.json", "after.json").stdout
    assert re.search(r"^  refine +333 +666 +\+333 +\+100.0%$", diff, re.M)
    assert re.search(r"^pool +6.0 KiB +12.0 KiB +\+6.0 KiB", diff, re.M)

    run("ranklap", "report", "before.json", "-o", "page.html")
    browser = [harness.require("chromium"), "--headless", "--no-sandbox", "--dump-dom"]
    page = run(*browser, "--user-data-dir=browser", (tmp_path / "page.html").as_uri()).stdout
    shown = re.sub(r"<[^>]*>", " ", re.sub(r"<(script|style).*?</\1>", "", page, flags=re.S))
    assert re.search(r"Slowest +tiles +refine .* 333 ", shown)
    assert re.search(r"pool +3.0 KiB \(rank 0\) +4.5 KiB +6.0 KiB \(rank 1\)", shown)
