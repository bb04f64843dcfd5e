"""Jobs on two hosts that run to their end, and where their reports go."""

import json
import re

import pytest

from cluster.outputs import ALL_RANKS, HANG, STEPS, places, tile_calls, whole_run
from cluster.slurm import HOSTS, cut_link, page_script


def test_a_bound_job_writes_one_report_with_every_rank(cluster, launcher):
    job = cluster.submit(launcher, "report").wait()
    assert job.messages == []
    assert job.output.count("ocean: 4 ranks on 2 hosts") == 1
    assert tile_calls(job.output) == whole_run()
    assert tile_calls(job.run(f"ranklap report ocean-{job.id}*.json")) == whole_run()
    assert list(job.folder.glob("ranklap-*")) == []


def test_unbound_ranks_of_both_hosts_share_one_folder(cluster, launcher):
    job = cluster.submit(launcher, "unbound", ocean="unbound").wait()
    assert len(job.messages) == 1
    assert tile_calls(job.follow_advice("report")) == whole_run()
    step = ".0" if launcher.command == "srun" else ""
    assert [folder.name for folder in job.folder.glob("ranklap-*")] == [f"ranklap-{job.id}{step}"]


def test_a_coupled_job_reports_without_the_program_that_is_not_instrumented(cluster, launcher):
    job = cluster.submit(launcher, "coupled").wait()
    assert job.messages == []
    assert job.output.count("ocean: 4 ranks on 2 hosts") == 1
    assert tile_calls(job.output) == whole_run()


def test_unbound_ranks_of_a_coupled_job_are_found(cluster, launcher):
    job = cluster.submit(launcher, "coupled", ocean="unbound").wait()
    assert tile_calls(job.follow_advice("report")) == whole_run()


def test_two_launches_at_once_both_keep_their_reports(cluster, launcher):
    job = cluster.submit(launcher, "ensemble", ocean="unbound").wait()
    tables = [job.run(command) for command in job.advice("report")]
    assert [tile_calls(table) for table in tables] == [whole_run()] * 2
    assert sorted(re.findall(r"(?m)^(warm|cold) ", "".join(tables))) == ["cold", "warm"]


def test_two_launches_at_once_both_show_their_hang(cluster, launcher):
    job = cluster.submit(launcher, "ensemble", ocean="hang")
    job.wait_until(lambda: job.output.count("no progress") >= 8)
    where = "".join(job.run(command) for command in job.advice("where"))
    assert places(where) == HANG * 2
    assert "[warm]" in where and "[cold]" in where
    job.touch("go")
    job.wait()


def test_with_an_outdir_on_each_host_each_hosts_message_leads_to_its_ranks(cluster, launcher):
    job = cluster.submit(launcher, "local", ocean="unbound").wait()
    (command,) = job.advice("report")
    assert sorted(re.findall(r"(?m)^ranklap: rank \d on (\w+): ", job.output)) == list(HOSTS)
    for host, own, others in ("n1", [0, 1], "2-3"), ("n2", [2, 3], "0-1"):
        table = job.run(command, host)
        assert tile_calls(table) == whole_run(own)
        assert f"no profile of ranks {others}" in table
    assert tile_calls(job.run(f"ranklap report ranklap-{job.id}*")) == whole_run()


def test_a_bound_report_needs_no_shared_outdir(cluster, launcher):
    job = cluster.submit(launcher, "local").wait()
    assert job.messages == []
    assert tile_calls(job.run("ranklap report ocean.profile.json")) == whole_run()


def check_trace(path, error_us):
    """No rank can leave a step's global sum before every rank has entered it."""
    trace = json.loads(path.read_text())
    assert (trace["otherData"]["ranks"], trace["otherData"]["missing_ranks"]) == (ALL_RANKS, [])
    events = sorted((e for e in trace["traceEvents"] if e["ph"] == "X"), key=lambda e: e["ts"])
    sums = [[e for e in events if (e["name"], e["pid"]) == ("global_sum", r)] for r in ALL_RANKS]
    assert [len(each) for each in sums] == [STEPS] * 4
    for step in zip(*sums):
        assert max(e["ts"] for e in step) <= min(e["ts"] + e["dur"] for e in step) + error_us


@pytest.mark.parametrize("clock", ["", ",clock=steady"], ids=["default", "steady"])
def test_a_trace_puts_both_hosts_on_one_time_axis(cluster, launcher, clock):
    # The steady clock of n2 is a day ahead. The default clock may be the same on both hosts.
    script = page_script("trace", launcher).replace("event-trace", "event-trace" + clock)
    job = cluster.submit(launcher, script).wait()
    assert job.messages == []
    trace = job.folder / "ocean.trace.json"
    error_us = json.loads(trace.read_text())["otherData"]["clock_error_ns"] / 1000
    assert error_us < 60e6
    check_trace(trace, error_us)


def test_the_traces_of_unbound_ranks_are_joined_across_hosts(cluster, launcher):
    job = cluster.submit(launcher, "trace", ocean="unbound").wait()
    job.follow_advice("merge")
    # A rank may be preempted between its readings of the two clocks that place it on the axis.
    check_trace(job.folder / "timeline.json", error_us=1e6)


def test_a_link_cut_in_the_middle_of_a_flush_stops_no_rank_and_loses_no_data(cluster, launcher):
    job = cluster.submit(launcher, "flush", ocean="flush")
    job.wait_for_ranks("ready")
    with cut_link(after_bytes=50_000):  # That is a small part of the profile that n2 sends.
        job.touch("flush")
        job.wait_for_ranks("flushed")
    job.touch("go")
    job.wait()

    report = job.run("ranklap report flush-1.json --depth 3 --exclude 'regex([0-9]+[.]+)'")
    assert "Missing from this report: ranks 2-3" in report
    saved = [job.run(f"{command} | grep tile") for command in job.advice("report")]
    assert tile_calls("".join(saved)) == whole_run([2, 3])
    assert tile_calls(report) == whole_run([0, 1])
    assert tile_calls(job.run("ranklap report flush-2.json | grep tile")) == whole_run()
