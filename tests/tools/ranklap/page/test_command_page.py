"""The HTML page, in headless Chromium. This makes the pages; the *.test.js files use them."""

import json
import random
import re

import pytest

import harness
from profiles import (
    SAMPLE,
    SECOND,
    TEMPLATES,
    count,
    loop,
    measure,
    of_rank,
    save,
    save_estimated,
    save_job,
    save_measured,
    save_scaling_runs,
    spread,
)
from wrapped import PROFILE, ranklap_run

SAMPLING = f"{PROFILE},profile.samples,sample.interval=4ms"
HOSTILE = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--"]


def run_in_browser(run, name):
    script = harness.SOURCE / "tests/tools/ranklap/page" / name
    env = {"CHROMIUM": harness.require("chromium-headless-shell"), "HOSTILE": json.dumps(HOSTILE)}
    env["SEEDS"] = "40" if harness.FULL else "2"
    result = run(harness.require("node"), "--test-reporter=tap", script, env=env, timeout=900)
    assert result.stdout.count("\nok ") >= script.read_text().count('.html"') > 0
    assert "# fail 0\n# cancelled 0\n# skipped 0\n" in result.stdout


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

    for rank in range(6):
        frame = {"name": "exchange_halos_" * 4, "open_ns": 10**12, "detail": f"from {rank + 1}"}
        stacks = [{"rank": rank, "thread": 0, "frames": [frame]}]
        save(tmp_path / "cycle" / f"{rank}.json", of_rank(rank, {}, stacks=stacks))

    run("ranklap", "where", "stuck", "-o", "where.html")
    run("ranklap", "where", "cycle", "-o", "cycle.html")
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

    run_in_browser(run, "page.test.js")


def save_uneven_self_time(folder):
    """Rank 5 is slow in the self time of "step", and rank 2 is the slowest in all of it.

    The others wait in "reduce". "halo" runs in two places. The first iteration is very long.
    """
    for rank in range(8):
        own, wait = (8, 0.5) if rank == 5 else (2, 6.75 if rank == 2 else 6.5)
        times = {"main": 30, "main/init": 3, "main/init/halo": 2 if rank == 1 else 1}
        times.update({"main/step": own + wait + 1.25, "main/step/reduce": wait})
        times["main/step/halo"] = 1.25
        times["main"] = times["main/step"] + 3
        blocks = [300] + [1 + i / 20 for i in range(20)]
        fields = {"loops": [loop(rank, 2, 7, 210, blocks)], "run_id": folder.name}
        counters = {"main/step": {"cells": measure(300 if rank == 3 else 100, rank)}}
        counters["main/init"] = {"cells": measure(10, rank)}
        profile = of_rank(rank, times, counters, hosts={f"n{rank % 2}": [rank]}, **fields)
        save(folder / f"{rank}.json", profile)


def save_extremes(path):
    """On 512 ranks: 12,800,000,000 calls, one rank at 600 s beside 25 ms, and a run of hours."""
    ranks = range(512)

    def region(name, parent, calls, time_of):
        rows = [[rank, calls, time_of(rank), time_of(rank)] for rank in ranks]
        times = {**spread(time_of(0), 0), "max": time_of(300), "max_rank": 300}
        times["sum"] = sum(row[2] for row in rows)
        fields = {"inclusive_ns": times, "self_ns": times, "per_rank": rows, "rank_count": 512}
        return {
            "name": name,
            "parent": parent,
            "calls": {**count(calls), "sum": 512 * calls},
            **fields,
        }

    regions = [
        region("main", None, 1, lambda rank: 9000 * 10**9),
        region("flux", 0, 25_000_000, lambda rank: 10**9),
        region("write", 0, 1, lambda rank: 600 * 10**9 if rank == 300 else 25 * 10**6),
    ]
    hosts = {f"node{i:03}": list(range(32 * i, 32 * i + 32)) for i in range(16)}
    save(path, {**of_rank(0, {}), "ranks": list(ranks), "hosts": hosts, "regions": regions})


def with_time_in_mpi(profile, rank, work):
    """The rank works for so many seconds, and is in MPI for the rest of ten."""
    profile["measures"] = {}
    for name, seconds in (("outside", work), ("inside", 10 - work)):
        time = measure(seconds * SECOND, rank, unit="ns")
        profile["measures"][f"mpi.time.{name}"] = {**time, "per_rank": [[rank, time["max"]]]}
    return profile


def save_with_mpi_calls_and_samples(folder):
    """Ranks work for 2, 2, 2 and 8 s of a step of 10 s, in two binaries that are not here."""
    files = {"a": {"path": "/gone/model", "build_id": "0a"}}
    files["b"] = {"path": "/gone/libblas.so", "build_id": "0b"}
    for rank, work in enumerate([2, 2, 2, 8]):
        times = {"step": 10, "step/solve": work, "step/MPI_Allreduce": 10 - work}
        code = {"cpu_ns": 10 * SECOND, "files": files}
        profile = with_time_in_mpi(of_rank(rank, times, code=code, world_size=4), rank, work)
        step, solve, call = profile["regions"]
        step["outside_mpi_ns"] = spread(work * SECOND, rank)
        solve["samples"] = {"a": [["10", 1, SECOND // 2]], "b": [["20", 3, 3 * SECOND // 2]]}
        call.update(kind="mpi", samples={"a": [["30", 4, 2 * SECOND]]})
        save(folder / f"{rank}.json", profile)


def save_waits(folder):
    """The last rank is slow in three regions, so the others' wait differs more than any of them."""
    ranks = []
    for work, wait in [(1, 7), (1, 6.5), (1, 6.5), (3, 0.5)]:
        times = {f"main/{name}": work for name in ("flux", "limit", "update")}
        ranks.append({"main": 3 * work + wait, **times, "main/reduce": wait})
    save_job(folder, ranks)


def test_the_page_holds_up_on_a_desktop_and_on_a_phone(run, tmp_path):
    save_uneven_self_time(tmp_path / "uneven")
    save_extremes(tmp_path / "extremes.json")
    save_waits(tmp_path / "waits")
    save_with_mpi_calls_and_samples(tmp_path / "calls")
    times = {("main",): 49, ("main", "io"): 0.05, **{("main", name): 1 for name in TEMPLATES}}
    save_job(
        tmp_path / "templates", [times, {**times, ("main", TEMPLATES[17]): 1.9}], name="kernels"
    )
    save_solver(tmp_path / "tcp", halo=1, extra="poll")
    save_solver(tmp_path / "ucx", halo=4, extra="progress")
    save_scaling_runs(tmp_path / "runs", repeats=(0.9, 1.1))

    run("ranklap", "report", "waits", "-o", "waits.html")
    run("ranklap", "report", "calls", "-o", "calls.html")
    run("ranklap", "report", "uneven", "-o", "uneven.html")
    run("ranklap", "report", "uneven", "--flat", "-o", "flat.csv")
    run("ranklap", "report", "extremes.json", "-o", "extremes.html")
    run("ranklap", "report", "templates", "-o", "templates.html")
    run("ranklap", "report", "templates", "uneven", "-o", "two.html")
    for threads in (1, 2, 4):
        times = [{"main": threads}] * (4 // threads)
        fields = {"run_id": str(threads), "metadata": {"threads": str(threads)}}
        save_job(tmp_path / "hybrid" / str(threads), times, **fields)
    run("ranklap", "scale", "hybrid", "-o", "hybrid.html")
    run("ranklap", "scale", "runs", "-o", "scaling.html")
    for name, limit in (("fails", "5%"), ("passes", "500%")):
        gate = ("ranklap", "diff", "tcp", "ucx", "--fail-above", limit, "-o")
        assert run(*gate, f"{name}.txt", check=False).returncode == (name == "fails")
        run(*gate, f"{name}.html", check=False)
    run_in_browser(run, "page_devices.test.js")


def save_slow_host(folder, slow, times_of):
    """Two ranks on each of 16 hosts. `times_of` gives the regions for a rank's seconds of work."""
    for rank in range(32):
        work = 9 if rank // 2 == slow else 5
        hosts = {f"cluster-node{rank // 2:02}": [rank]}
        profile = of_rank(rank, times_of(work), hosts=hosts, world_size=32)
        profile["wall_ns"] = spread(10 * SECOND, rank)
        profile["regions"][-1]["kind"] = "mpi"
        save(folder / f"{rank}.json", with_time_in_mpi(profile, rank, work))


def save_sleepy(folder):
    """Two ranks with a sample every 10 ms. "output" is on the CPU for 12% of its time."""
    for rank, work in enumerate([2, 4]):
        times = {"step": 10, "step/solve": work, "step/output": 5, "step/MPI_Allreduce": 5 - work}
        files = {"a": {"path": "/gone/model", "build_id": "0a"}}
        counters = {"step/solve": {"cpu.time": measure(work * SECOND, rank, unit="ns")}}
        code = {"cpu_ns": 56 * SECOND // 10, "files": files}
        profile = of_rank(rank, times, counters, code=code, world_size=2)
        step, solve, output, call = profile["regions"]
        step["outside_mpi_ns"] = spread((5 + work) * SECOND, rank)
        call["kind"] = "mpi"
        for region, samples in (solve, 100 * work), (output, 60), (call, 100 * (5 - work)):
            region["samples"] = {"a": [["10", samples, samples * SECOND // 100]]}
        save(folder / f"{rank}.json", with_time_in_mpi(profile, rank, 5 + work))


def save_sizes(folder):
    """One run of each size, in which the same MPI call loses time under three regions."""
    for ranks in 1, 2, 4, 8, 16, 32:
        times = {"main": 0}
        for wait, name in enumerate(["solve", "flux", "limit"], 1):
            times[f"main/{name}"] = 32 / ranks + wait
            times[f"main/{name}/MPI_Allreduce"] = wait
            times["main"] += times[f"main/{name}"]
        fields = {"run_id": str(ranks), "metadata": {"threads": "2"}}
        save_job(folder / str(ranks), [times] * ranks, **fields)


def record_callers(run, program, folder):
    """Real samples without and with regions, and the first again as the callers of an MPI call."""
    run(*ranklap_run(program, SAMPLING, program("callers_plain"), "phases", 320))
    plain = json.loads((folder / "profile.json").rename(folder / "plain.json").read_text())
    run("callers", "phases", 320, config=SAMPLING)
    (folder / "profile.json").rename(folder / "annotated.json")

    (call,) = of_rank(0, {"MPI_Allreduce": 0.32})["regions"]
    call.update(kind="mpi", samples=plain["code"].pop("outside_samples"))
    call["stacks"] = plain["code"].pop("outside_stacks")
    save(folder / "wrapped.json", {**plain, "regions": [call]})


def test_the_page_has_a_bounded_number_of_functions_and_loses_no_time(run, program, tmp_path):
    run(*ranklap_run(program, SAMPLING, program("callers_plain"), "phases", 160))
    profile = json.loads((tmp_path / "profile.json").read_text())
    code, choice = profile["code"], random.Random(1).choice
    places = [row[2] for row in code["callers"]]
    ids = [f"{2 + i:x}" for i in range(5000)]
    outer = ["1"] + [ids[(i - 1) // 3] for i in range(1, len(ids))]
    code["callers"] = [[own, caller, choice(places)] for own, caller in zip(ids, outer)]
    code["outside_stacks"] = [[own, places[0], 1, 10**6 + i] for i, own in enumerate(ids)]
    code["cpu_ns"] = sum(row[3] for row in code["outside_stacks"])
    code["outside_samples"] = {places[0][0]: [[places[0][1], len(ids), code["cpu_ns"]]]}
    save(tmp_path / "many.json", profile)

    stacks = run("ranklap", "report", "many.json", "-f", "folded").stdout.splitlines()
    paths = {line[: end.start()] for line in stacks for end in re.finditer(r";| \d+$", line)}
    run("ranklap", "report", "many.json", "-o", "many.html")
    data = re.search(
        r'"application/json">(.*?)</script>', (tmp_path / "many.html").read_text(), re.S
    )
    calls = json.loads(data[1])["components"][0]["calls"]
    assert len(paths) > 5000 and 3000 < len(calls["kind"]) - calls["kind"].count("rest") <= 4000
    assert "rest" in calls["kind"]
    assert sum(calls["self"]) == pytest.approx(profile["wall_ns"]["sum"], rel=1e-3)


def test_the_page_puts_the_answer_in_view(run, program, tmp_path):
    def annotated(work):
        return {"step": 10, "step/solve": work, "step/MPI_Allreduce": 10 - work}

    save_slow_host(tmp_path / "host9", 9, annotated)
    save_slow_host(tmp_path / "host15", 15, lambda work: {"MPI_Allreduce": 10 - work})
    save_sleepy(tmp_path / "sleepy")
    save_sizes(tmp_path / "sizes")
    parts = {f"main/part {i}": (200 - i) / 1e5 for i in range(200)}
    save_job(tmp_path / "many", [{"main": 100, **parts}] * 2)
    names = ["atmosphere-dynamics", "land-and-rivers", "ocean", "sea-ice", "waves-at-the-surface"]
    for side, last in ("a", 10), ("b", 15):
        for rank, name in enumerate(names):
            times = {"main": last if name == names[-1] else 10}
            save(tmp_path / side / f"{name}.json", of_rank(rank, times, name=name, run_id=side))

    for name in "host9", "host15", "sleepy", "many":
        run("ranklap", "report", name, "-o", f"{name}.html")
    record_callers(run, program, tmp_path)
    for name in "plain", "annotated", "wrapped":
        run("ranklap", "report", f"{name}.json", "-o", f"{name}.html")
    run("ranklap", "scale", "sizes", "-o", "sizes.html")
    gate = run("ranklap", "diff", "a", "b", "--fail-above", "5%", "-o", "coupled.html", check=False)
    assert gate.returncode == 1
    run_in_browser(run, "page_answers.test.js")
