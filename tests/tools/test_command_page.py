"""The HTML page, in headless Chromium. This makes the pages; page.test.js clicks on them."""

import json
import re

import harness
from profiles import (
    SAMPLE,
    count,
    loop,
    measure,
    of_rank,
    save,
    save_estimated,
    save_measured,
    spread,
)

HOSTILE = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--"]


def save_solver(folder, halo, extra):
    for rank in range(8):
        solve = 9 if rank == 5 else 5
        times = {
            "main": 12 + halo,
            "main/init": 2,
            "main/step": 9.5 + halo,
            "main/step/solve": solve,
            "main/step/solve/smooth": solve - 1,
            "main/step/halo": 9 - solve + halo,
            f"main/{extra}": 0.2,
            **({"main/write": 0.3} if rank == 0 else {}),
        }
        blocks = [1, 1, 1, 3, 1]
        fields = {"loops": [loop(rank, 2, 7, 50, blocks)], "metadata": {"transport": folder.name}}
        save(folder / f"{rank}.json", of_rank(rank, times, run_id=folder.name, **fields))


def save_large(path):
    """10,000 paths on 1,000 ranks. The 600 that all ranks enter are slowest on rank 777."""
    ranks = range(1000)

    def region(name, parent, time, entered):
        rows = [[rank, 1, time * (2 if rank == 777 else 1), time] for rank in entered]
        slowest = max(rows, key=lambda row: row[2])
        total = sum(row[2] for row in rows)
        times = {
            **spread(time, entered[0]),
            "max": slowest[2],
            "max_rank": slowest[0],
            "sum": total,
        }
        fields = {"calls": count(1), "inclusive_ns": times, "self_ns": times, "per_rank": rows}
        return {"name": name, "parent": parent, "rank_count": len(rows), **fields}

    regions = [region("main", None, 10**12, ranks)]
    regions += [region(f"phase {i}", 0, 10**10, ranks) for i in range(1, 100)]
    for i in range(100, 10000):
        entered, time = (ranks, 10**9) if i < 600 else ([i % 1000], 10**6 + i)
        regions.append(region(f"kernel {i}", 1 + i % 99, time, entered))
    path.write_text(json.dumps({**of_rank(0, {}), "ranks": list(ranks), "regions": regions}))


def test_the_page_works_by_mouse_and_keyboard(run, tmp_path):
    save_solver(tmp_path / "tcp", halo=1, extra="poll")
    save_solver(tmp_path / "ucx", halo=4, extra="progress")
    save_large(tmp_path / "large.json")
    hostile = {"name": HOSTILE[0], "metadata": {HOSTILE[1]: HOSTILE[0]}, "hosts": {HOSTILE[1]: [0]}}
    hostile["measures"] = {HOSTILE[1]: measure(1, 0)}
    counters = {HOSTILE[2]: {HOSTILE[0]: measure(1, 0)}}
    times = {(name,): 1 for name in HOSTILE}
    save(tmp_path / "hostile.json", of_rank(0, times, counters, **hostile))
    save_measured(tmp_path / "light")
    save_measured(tmp_path / "heavy", [1, 2, 6])
    save(tmp_path / "nothing.json", of_rank(0, {}, name="idle"))
    save_estimated(tmp_path / "sampled.json")
    save_estimated(tmp_path / "other.json", flux=(3, 0.04), run_id="other")

    for rank, inner in enumerate(["wait", HOSTILE[1], "wait"]):
        frames = [{"name": name, "open_ns": 1} for name in ("main", inner)]
        stacks = [{"rank": rank, "host": "n0", "thread": 0, "frames": frames}]
        save(tmp_path / "stuck" / f"{rank}.json", of_rank(rank, {}, stacks=stacks, name=HOSTILE[0]))

    run("ranklap", "where", "stuck", "-o", "where.html")
    run("ranklap", "report", "sampled.json", "-o", "sampled.html")
    run("ranklap", "diff", "sampled.json", "other.json", "-o", "sampled-diff.html")
    run("ranklap", "report", "light", "-o", "metrics.html")
    run("ranklap", "diff", "light", "heavy", "-o", "metrics-diff.html")
    run("ranklap", "report", "tcp", "-o", "solver.html")
    run("ranklap", "report", "tcp", "--include", "init", "-o", "filtered.html")
    run("ranklap", "diff", "tcp", "ucx", "-o", "diff.html")
    run("ranklap", "report", "large.json", "-o", "large.html")
    run("ranklap", "report", "hostile.json", "nothing.json", SAMPLE, "-o", "components.html")
    assert (tmp_path / "large.html").stat().st_size < 10 * 2**20

    script = harness.SOURCE / "tests" / "tools" / "page.test.js"
    env = {"CHROMIUM": harness.require("chromium"), "HOSTILE": json.dumps(HOSTILE)}
    result = run(harness.require("node"), "--test-reporter=tap", script, env=env, timeout=400)
    # One call of onPage lies in a loop over the two themes.
    tests = len(re.findall(r'onPage\("', script.read_text())) + 1
    assert f"# pass {tests}\n# fail 0\n" in result.stdout
