"""event-trace: what is in the file, where the file goes, and what it costs in memory."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

import pytest

import harness
from wrapped import ring_calls


class Trace:
    def __init__(self, source):
        whole = json.loads(source.read_text() if isinstance(source, Path) else source)
        self.facts = whole["otherData"]
        self.labels = [e for e in whole["traceEvents"] if e["ph"] == "M"]
        self.events = [e for e in whole["traceEvents"] if e["ph"] == "X"]
        self.events.sort(key=lambda e: (e["ts"], -e["dur"]))
        assert len(self.events) == self.facts["events"]
        stacks = {}
        for event in self.events:
            event["start"] = round(1000 * event["ts"])
            event["end"] = event["start"] + round(1000 * event["dur"])
            stack = stacks.setdefault((event["pid"], event["tid"]), [])
            while stack and stack[-1]["end"] <= event["start"]:
                stack.pop()
            assert not stack or event["end"] <= stack[-1]["end"], "events overlap"
            stack.append(event)
            event["path"] = "/".join(e["name"] for e in stack)
        self.paths = Counter(e["path"] for e in self.events)

    def indices(self, loop="step"):
        return [e["args"]["index"] for e in self.events if e["name"] == loop]

    def names(self, kind):
        return [e["args"]["name"] for e in self.labels if e["name"] == f"{kind}_name"]


@pytest.fixture
def traced(run, tmp_path):
    def trace_of(options, *case):
        result = run("timelines", *case, config=f"event-trace({options})")
        trace = Trace(tmp_path / "timelines.trace.json")
        trace.stderr = result.stderr
        return trace

    return trace_of


def read_independently(run, path):
    script = Path(__file__).with_name("read_trace.js")
    return json.loads(run(harness.require("node"), script, path).stdout)


def test_it_has_the_paths_counts_and_times_of_the_timers(run, tmp_path):
    result = run("timelines", "steps", 30, 7, config="event-trace,runtime-profile")
    trace = Trace(tmp_path / "timelines.trace.json")
    timers = harness.regions_by_path(tmp_path / "timelines.profile.json")
    assert trace.paths == {"/".join(path): r["calls"]["sum"] for path, r in timers.items()}
    in_steps = sum(e["end"] - e["start"] for e in trace.events if e["name"] == "step")
    assert in_steps == pytest.approx(timers["main", "step"]["inclusive_ns"]["sum"], rel=0.01)
    assert trace.indices() == list(range(30))
    assert (trace.facts["dropped_events"], result.stderr) == (0, "")


def test_names_stay_text(traced):
    trace = traced("", "odd_names")
    expected = ['a "quoted" \\ name', "two\nlines", "größe", "bad \\xff", "", "</b>"]
    assert [e["name"] for e in trace.events] == expected + ["loop \x1b[31m"]
    assert trace.indices("loop \x1b[31m") == [-7]


@pytest.mark.tsan
def test_each_thread_has_a_named_row(traced):
    trace = traced("", "threads", 3, 50)
    assert trace.paths == {"step": 3, "work": 9, "work/cell": 450}
    assert sorted(trace.names("thread")) == ["main"] + [f"thread {n} (worker)" for n in (1, 2, 3)]
    assert len({e["tid"] for e in trace.events}) == 4


@pytest.mark.parametrize(
    "options, paths",
    [
        ("depth=2", {"main": 1, "main/set-up": 1, "main/step": 4, "main/results": 1}),
        ("include_regions=kernel", {"kernel": 8}),
        ("include_branches=solve", {"solve": 4, "solve/kernel": 8}),
        ("exclude_regions=regex(s.*|res.*),depth=2", {"main": 1, "main/kernel": 8}),
        ("iterations=1-2,include_regions=kernel", {"kernel": 4}),
        ("loop=step,depth=2", {"step": 4, "results": 1}),
    ],
)
def test_limits_choose_the_regions(traced, options, paths):
    assert traced(options, "steps", 4, 2).paths == paths


@pytest.mark.parametrize(
    "iterations, loop, indices",
    [
        ("10-12", (0, 20, 1), [10, 11, 12]),
        ('"0,5-6,18-"', (0, 20, 1), [0, 5, 6, 18, 19]),
        ("10-15", (0, 20, 2), [10, 12, 14]),
        ("10-12", (20, 0, -1), [12, 11, 10]),
    ],
)
def test_a_window_has_exactly_its_iterations(traced, iterations, loop, indices):
    trace = traced(f"iterations={iterations}", "strided", *loop)
    assert trace.indices() == indices
    assert trace.paths == dict.fromkeys(["step", "step/solve", "step/solve/kernel"], len(indices))
    assert trace.facts["limits"] == {"iterations": iterations.strip('"')}


def test_a_window_follows_the_first_loop_unless_one_is_named(traced):
    assert traced("iterations=1-2", "two_loops").paths == {"spin-up": 2}
    assert traced("iterations=1,loop=day", "two_loops").indices() == list(range(6, 12))
    assert traced("iterations=5-6,loop=step", "two_loops").indices() == [5, 6]


@pytest.mark.tsan
def test_a_window_holds_for_every_thread(traced):
    assert traced("iterations=1", "threads", 2, 5).paths == {"step": 1, "work": 2, "work/cell": 10}
    assert traced("iterations=1,main_thread_only", "threads", 2, 5).paths == {"step": 1}
    assert traced("iterations=3,loop=cell", "threads", 4, 500).indices("cell") == [3] * 12


def test_a_time_window_has_the_regions_that_begin_in_it(traced):
    assert traced("after=300ms,for=1s", "timed").paths == {"inside": 1, "spans the closing": 1}


@pytest.mark.parametrize(
    "options, case, why",
    [
        ("iterations=50", "two_loops", '"spin-up" had none of those iterations; its last was 4'),
        ("iterations=1,loop=dya", "two_loops", 'no loop is called "dya"'),
        ("iterations=1", "kinds", "began no RANKLAP_ITERATION"),
        ("ranks=8", "two_loops", "ranks names none of 1 rank"),
        ("include_regions=kernal", "two_loops", "no region passes the filters"),
        ("iterations=1,loop=step,depth=1", "two_loops", "no region in the window passes"),
        ("after=1h", "two_loops", "the channel ran for"),
    ],
)
def test_limits_that_leave_nothing_say_why(run, options, case, why):
    result = run("timelines", case, config=f"event-trace({options},output=stdout)")
    assert '"ph":"X"' not in result.stdout
    assert why in result.stderr and result.stderr.count("\n") == 1


def test_a_manager_traces_only_between_its_starts_and_stops(run, tmp_path):
    run("timelines", "start_and_stop", "event-trace")
    assert Trace(tmp_path / "own.trace.json").indices() == [2, 3, 6, 7]


@pytest.mark.asan
def test_events_beyond_the_buffer_spill_and_leave_no_file_behind(traced, tmp_path):
    trace = traced("trace.buffer=16KiB", "steps", 500, 20)
    assert trace.paths["main/step/solve/kernel"] == 10_000
    assert (trace.indices(), trace.facts["dropped_events"]) == (list(range(500)), 0)
    assert [path.name for path in tmp_path.iterdir()] == ["timelines.trace.json"]


@pytest.mark.asan
def test_a_full_trace_keeps_its_start_and_outer_regions_and_counts_the_rest(traced):
    trace = traced("trace.buffer=16KiB,trace.max_size=32KiB", "steps", 500, 20)
    assert 0.8 * 48 * 1024 / 16 < len(trace.events) <= 48 * 1024 / 16
    assert len(trace.events) + trace.facts["dropped_events"] == 3 + 500 * 22
    assert len(trace.indices()) >= len(trace.events) // 22
    assert trace.indices() == list(range(len(trace.indices())))
    assert {e["path"] for e in trace.events if e["name"] == "kernel"} == {"main/step/solve/kernel"}
    assert "trace.max_size (32.0 KiB)" in trace.stderr and trace.stderr.count("\n") == 1


@pytest.mark.asan
def test_keep_last_has_the_newest_events_and_counts_the_rest(traced):
    trace = traced("trace.buffer=16KiB,trace.keep=last", "steps", 500, 20)
    assert 0.8 * 1024 < len(trace.events) <= 1024
    assert len(trace.events) + trace.facts["dropped_events"] == 3 + 500 * 22
    assert len(trace.indices()) >= len(trace.events) // 22
    assert trace.indices() == list(range(500 - len(trace.indices()), 500))
    assert (trace.paths["main/results"], trace.stderr) == (1, "")


def test_threads_that_the_buffer_cannot_serve_are_counted(traced):
    trace = traced("trace.buffer=16KiB", "threads", 40, 2)
    assert len(trace.events) + trace.facts["dropped_events"] == 3 + 3 * 40 * 3
    assert trace.events and trace.facts["dropped_events"] > 0
    assert "more threads than trace.buffer" in trace.stderr


def test_a_spill_that_fails_is_reported_and_the_program_runs_on(run):
    config = "event-trace(trace.buffer=16KiB,output=stdout)"
    command = f"{run.build.program('timelines')} small_disk 20000 500 20 | cat"
    result = run("sh", "-c", command, config=config)
    trace = Trace(result.stdout)
    assert len(trace.events) + trace.facts["dropped_events"] == 500 * 22
    assert "cannot spill" in result.stderr and "File too large" in result.stderr


def test_a_trace_that_cannot_go_to_its_place_goes_to_the_job_folder(run, tmp_path):
    (tmp_path / "file").touch()
    result = run("timelines", "steps", 3, 1, config="event-trace(output=file/trace.json)")
    (saved,) = tmp_path.glob("ranklap-*/timelines.trace.rank0.json")
    assert Trace(saved).indices() == [0, 1, 2]
    assert "Not a directory" in result.stderr and str(saved) in result.stderr


@pytest.mark.parametrize("output", ["", "(output=file/trace.json)"])
def test_traces_with_one_default_name_each_get_a_file(run, tmp_path, output):
    (tmp_path / "file").touch()
    run("serial", "managers-in-turn", "event-trace" + output)
    files = sorted(tmp_path.rglob("*.json*"))
    assert [path.name.split(".")[1] for path in files] == ["trace", "trace2", "trace3"]
    assert [Trace(path).paths for path in files] == [{f"manager {i}": 2} for i in range(3)]
    run("ranklap", "merge", files[0].parent, "-o", "joined/t.json")
    assert {path.name for path in tmp_path.glob("joined/*")} == {"t.json", "t.2.json", "t.3.json"}


def test_a_trace_that_fits_nowhere_goes_to_stderr_and_leaves_no_half_file(run, tmp_path):
    command = f"{run.build.program('timelines')} small_disk 1000 50 1 2>&1 | cat"
    message, data = run("sh", "-c", command, config="event-trace").stdout.split("\n", 1)
    assert "timelines.trace.json: File too large" in message
    assert Trace(data).indices() == list(range(50))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_forked_child_leaves_the_trace_alone(traced, tmp_path):
    assert traced("trace.buffer=16KiB", "forks").indices() == list(range(2000))
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.parametrize("keep", ["first", "last"])
def test_a_flush_is_whole_while_other_threads_record(run, tmp_path, keep):
    options = f"trace.buffer=16KiB,trace.keep={keep},output=%flush%.json"
    run("timelines", "busy", f"event-trace({options}),loop-report(timeseries.max_blocks=4)")
    traces = {flush: Trace(tmp_path / f"{flush}.json") for flush in range(1, 5)}
    assert any(trace.events for trace in traces.values())
    for flush, trace in traces.items():
        assert len({(e["tid"], e["name"], e["start"]) for e in trace.events}) == len(trace.events)
        if keep == "first":
            assert len(trace.indices()) >= 190 * flush
            assert trace.facts["dropped_events"] == 0
            for thread in {e["tid"] for e in trace.events}:
                own = [
                    e["args"]["index"]
                    for e in trace.events
                    if (e["tid"], e["name"]) == (thread, "step")
                ]
                assert own == list(range(own[0], own[-1] + 1))


@pytest.mark.parametrize("keep, steps", [("last", range(150, 210)), ("first", [500])])
def test_the_watchdog_saves_the_trace_with_its_open_regions(run, tmp_path, keep, steps):
    config = f"watchdog(signal.grace=2s),event-trace(trace.buffer=16KiB,trace.keep={keep})"
    program = run.start("timelines", "stuck", 500, config=config)
    program.wait_until(lambda: "stuck" in program.stdout)
    program.send_signal(signal.SIGTERM)
    assert program.wait(check=False).returncode == -signal.SIGTERM
    (saved,) = tmp_path.glob("ranklap-*/timelines.trace.rank0.json")
    trace = Trace(saved)
    assert trace.indices()[-1] == 499 and len(trace.indices()) in steps
    assert [e["path"] for e in trace.events if "open" in e.get("args", {})] == [
        "main",
        "main/stuck",
    ]


def test_each_trace_has_one_checkpoint_that_goes_when_the_run_ends_well(run, tmp_path):
    config = "watchdog(checkpoint=100ms),event-trace,event-trace(depth=1,output=outer.json)"
    program = run.start("timelines", "timed", config=config)
    program.wait_until(lambda: len(list(tmp_path.glob("ranklap-*/*.trace*.rank0.json"))) == 2)
    program.wait()
    assert {path.name for path in tmp_path.iterdir()} == {"timelines.trace.json", "outer.json"}


def test_a_checkpoint_after_the_last_flush_does_not_remove_its_trace(run, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDWR | os.O_NONBLOCK)
    filled = os.write(pipe, bytes(2**20))  # The report waits here, while checkpoints go on.
    config = "event-trace(output=/dev/full),runtime-report(output=pipe),watchdog(checkpoint=100ms)"
    program = run.start("timelines", "timed", config=config)
    program.wait_until(lambda: "The trace is in" in program.stderr)
    (trace,) = tmp_path.glob("ranklap-*/*.trace.rank0.json")
    flushed = trace.stat().st_mtime_ns
    program.wait_until(lambda: trace.stat().st_mtime_ns != flushed, timeout=10)
    os.read(pipe, filled)
    program.wait()
    os.close(pipe)
    assert trace.exists()


@pytest.mark.parametrize("limit", ["trace.keep=last", "trace.max_size=2MiB"])
def test_peak_memory_is_the_same_for_one_million_regions_and_ten(run, limit):
    config = f"event-trace(trace.buffer=256KiB,{limit})"
    one, ten = (
        int(run("timelines", "memory", steps, 98, config=config).stdout)
        for steps in (10_000, 100_000)
    )
    assert abs(ten - one) < 512


def test_the_writer_needs_no_more_memory_for_more_events(mpirun, tmp_path):
    config = "event-trace(trace.buffer=64KiB,output.overwrite)"
    few, many = (int(mpirun(3, "timelines", "mpi_memory", config, n).stdout) for n in (200, 2000))
    assert (tmp_path / "job.trace.json").stat().st_size > 40e6
    assert many - few < 4096


def worst_barrier(calls):
    """By how many nanoseconds any rank left a barrier before another had entered it."""
    by_rank = {}
    for rank, start, length in sorted(calls):
        by_rank.setdefault(rank, []).append((start, start + length))
    rounds = list(zip(*by_rank.values()))
    return 1000 * max(max(s for s, _ in r) - min(e for _, e in r) for r in rounds)


@pytest.mark.parametrize("clocks", ["one clock", "two kinds of clock"])
def test_an_independent_reader_finds_four_ranks_nested_and_aligned(mpirun, run, tmp_path, clocks):
    case = ("timelines", "barriers", 20, 100)
    other = "RANKLAP_CONFIG=event-trace" + (",clock=steady" if clocks != "one clock" else "")
    built = (run.build.program("timelines"), *case[1:])
    mpirun((2, *case), (2, "/usr/bin/env", other, *built), config="event-trace")
    threads = read_independently(run, tmp_path / "job.trace.json")
    assert [(t["pid"], t["name"]) for t in threads] == [(rank, "main") for rank in range(4)]
    barriers = []
    for thread in threads:
        assert thread["process"].startswith(f"job rank {thread['pid']} on ")
        assert Counter("/".join(call["path"]) for call in thread["calls"]) == {
            "main": 1,
            "main/step": 20,
            "main/step/solve": 20,
            "main/step/solve/kernel": 2000,
            "main/step/barrier": 20,
        }
        barriers += [
            (thread["pid"], c["ts"], c["dur"]) for c in thread["calls"] if "barrier" in c["path"]
        ]
    facts = Trace(tmp_path / "job.trace.json").facts
    assert worst_barrier(barriers) <= facts["clock_error_ns"] < 50e6
    assert (facts["ranks"], facts["missing_ranks"]) == ([0, 1, 2, 3], [])
    assert [path.name for path in tmp_path.iterdir()] == ["job.trace.json"]


@pytest.mark.asan
def test_dropped_events_are_counted_for_each_rank(mpirun, tmp_path):
    mpirun(3, "timelines", "unequal", 300, config="event-trace(trace.buffer=16KiB,trace.keep=last)")
    trace = Trace(tmp_path / "job.trace.json")
    kept = Counter(e["pid"] for e in trace.events)
    dropped = {str(rank): 600 * (rank + 1) - kept[rank] for rank in (1, 2)}
    assert (kept[0], trace.facts["dropped_by_rank"]) == (600, dropped)
    assert trace.facts["dropped_events"] == sum(dropped.values())


def test_mpi_calls_are_in_the_trace_that_asks_for_them(mpirun, tmp_path):
    config = "event-trace(profile.mpi,output=calls.json),event-trace(output=plain.json),comm=world"
    mpirun(2, "mpi_calls", "ring", config=config)
    assert Trace(tmp_path / "calls.json").paths == ring_calls(2)
    assert Trace(tmp_path / "plain.json").paths == {"ring": 2}


def test_ranks_and_process_ids_are_world_ranks(mpirun, tmp_path):
    result = mpirun(4, "timelines", "odd_ranks", config="event-trace(ranks=0-1)")
    trace = Trace(tmp_path / "job.trace.json")
    assert {e["pid"] for e in trace.events + trace.labels} == {1}
    assert (trace.facts["ranks"], trace.facts["missing_ranks"], result.stderr) == ([1], [], "")


def test_a_rank_that_skips_a_flush_is_named_and_the_next_trace_is_whole(mpirun, tmp_path):
    config = "event-trace(output=%flush%.json),flush.timeout=2s"
    result = mpirun(3, "timelines", "skips", config=config)
    first, last = (Trace(tmp_path / f"{flush}.json") for flush in (1, 2))
    assert (first.facts["missing_ranks"], sorted(first.indices())) == ([2], [0, 0, 1, 1, 2, 2])
    assert "lacks the events of rank 2" in result.stderr
    assert (last.facts["missing_ranks"], last.paths["step"]) == ([], 18)


def test_each_rank_saves_its_own_if_the_one_file_cannot_be_written(mpirun, tmp_path):
    (tmp_path / "file").touch()
    result = mpirun(3, "timelines", "unequal", 2, config="event-trace(output=file/trace.json)")
    saved = sorted(tmp_path.glob("ranklap-*/job.trace.rank*.json"))
    assert [Trace(path).paths["step"] for path in saved] == [2, 4, 6]
    assert result.stderr.count("Each rank saves its own trace") == 1


def test_the_traces_of_unbound_ranks_can_be_joined(mpirun, run, tmp_path):
    result = mpirun(2, "timelines", "unequal", 2, "unbound", config="event-trace")
    assert result.stderr.count("`ranklap merge` joins the ranks' traces") == 1
    saved = sorted(tmp_path.glob("ranklap-*/timelines.trace.rank*.json"))
    run("ranklap", "merge", *saved, "-o", "joined.json")
    threads = read_independently(run, tmp_path / "joined.json")
    assert [(t["pid"], len(t["calls"])) for t in threads] == [(0, 4), (1, 8)]


def test_ranks_that_do_not_aggregate_write_a_file_each(mpirun, tmp_path):
    config = "event-trace(aggregate_across_ranks=false,ranks=1-2)"
    mpirun(3, "timelines", "unequal", 2, config=config)
    files = sorted(tmp_path.iterdir())
    assert [path.name for path in files] == ["job.trace.rank1.json", "job.trace.rank2.json"]
    assert [Trace(path).paths["step"] for path in files] == [4, 6]
