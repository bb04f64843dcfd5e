"""The verdict on heartbeats and saves with chosen contents, as other hosts would leave them."""

import json
import os
import shutil
import signal
import struct
import time
from random import Random

import pytest

from features.watchdog import heartbeats as layout
from profiles import SECOND, measure, of_rank, save, unwrapped
from verdicts import says

GIB = 2**30
TAG = "0123456789"
RUN = 1000  # seconds


def record(rank, ago=0, ahead=0, gone=(), missed=0, growth=0, pace=(10, 10), **fields):
    """A rank's heartbeat of `ago` seconds ago, by a clock that is `ahead`. A host has two ranks.

    `missed` says how many seconds before it the ranks of `gone` were found gone.
    """
    now = time.time_ns() + round((ahead - ago) * SECOND)
    age = fields.pop("age", RUN - ago)
    start = now - round(age * SECOND)
    values = dict.fromkeys(layout.NAMES, 0) | {
        "mark": int.from_bytes(b"\0rlbeat\1", "little"),
        "rank": rank,
        "world_size": 4,
        "launch": TAG,
        "has_exact_launch": 1,
        "state": "running",
        "phase": 2,
        "host": f"n{rank // 2}",
        "started_unix_ns": start,
        "mpi_init_unix_ns": start,
        "unix_ns": now,
        "elapsed_ns": now - start,
        "signal_ns": now - start,
        "interval_ns": 30 * SECOND,
        "stall_ns": 600 * SECOND,
        "collectives": 10_000,
        "mpi_calls": 10_000,
        "resident": GIB,
        "limit": 64 * GIB,
        "used": 2 * GIB,
        "limit_owner": 1,
        "mpi_call": "MPI_Allreduce",
        "gone_unix_ns": now - round(missed * SECOND),
        "gone_count": len(gone),
        "gone": struct.pack(f"{len(gone)}i", *gone),
        "history_size": 11,
    }
    values |= fields
    points = []
    for left in range(300, -1, -30):
        steps = 10_000 - pace[1] * min(left, 30) - pace[0] * max(left - 30, 0)
        iterations = steps if values["iterations"] else 0
        resident = values["resident"] - growth * left
        points += [age - left, iterations, steps, steps, age - left, 0, resident]
    values["history"] = struct.pack(f"{len(points)}f", *points)
    values["state"] = layout.STATES.index(values["state"])
    for name, code in zip(layout.NAMES, layout.CODES):
        if code.endswith("s") and not isinstance(values[name], bytes):
            values[name] = (values[name] or "").encode()
    values["checksum"] = layout.checksum_of(layout.RECORD.pack(*values.values()))
    return layout.RECORD.pack(*values.values())


def write(folder, *records):
    folder.mkdir(exist_ok=True)
    for one in records:
        beat = layout.decoded(one)
        with open(folder / f"{beat.host}.{beat.launch}.heartbeat", "ab") as file:
            file.write(one + bytes(len(one)))


def write_save(folder, rank, reason, ago=0, ahead=0, idle=0, waits=True, phase="running"):
    """The rank waits for a message from rank 1, or else computes."""
    operation = {"kind": "receive", "communicator": 0, "peer": 1, "tag": 7}
    call = {"thread_id": 1, "call": "MPI_Recv", "needs": "all", "operations": [operation]}
    world = {"id": "w", "made_by": "MPI_COMM_WORLD", "members": [[0, 3, 1]], "collectives": 9}
    mpi = {"phase": phase, "thread_level": "single", "requests": []}
    mpi |= {"communicators": [{**world, "last_collectives": [], "peers": []}]}
    mpi |= {"idle_ns": round(idle * SECOND), "calls": [call] if waits else []}
    threads = [{"id": 1, "owner": "program", "status": "running"}]
    profile = of_rank(
        rank,
        {},
        run_id=f"7#{TAG}",
        world_size=4,
        reason=reason,
        taken_unix_ns=time.time_ns() + round((ahead - ago) * SECOND),
        measures={"watchdog.idle": measure(round(idle * SECOND), rank, unit="ns")},
        process={"pid": 1, "stall_ns": 600 * SECOND, "threads": threads},
        mpi=mpi,
    )
    save(folder / f"ocean.rank{rank}.watchdog.json", profile)


@pytest.fixture
def job(tmp_path):
    return tmp_path / "ranklap-7"


@pytest.fixture
def where(run, job):
    return lambda *paths: json.loads(run("ranklap", "where", "-f", "json", *paths or [job]).stdout)


def all_but(changed, **usual):
    """The fields of four ranks: `changed` has them for some."""
    return [changed.get(rank, usual) for rank in range(4)]


TERM = {"state": "signalled", "signal": signal.SIGTERM}
SAW_1 = {"gone": [1], "missed": 0.5}
FULL = {"resident": 60 * GIB, "used": 63 * GIB}
LONG_AGO = {"ago": 500}
STANDS = {"idle_ns": 200 * SECOND, "call_state": 1}

CASES = {
    "pace": (
        all_but({}, pace=(10, 2)),
        "progressing",
        [],
        "now 2.00 collectives a second, against 10",
    ),
    "iterations": (
        all_but({2: {"iterations": 9, "loop": "step"}}),
        "progressing",
        [],
        "s of step a",
    ),
    "leak": (
        all_but({1: {"resident": 40 * GIB, "used": 54 * GIB, "growth": GIB / 100}}),
        *("progressing", [], "Rank 1 on n0 has 40.0 GiB", "64.0 GiB, in about 16 min"),
    ),
    "all-leak": (
        all_but({}, resident=20 * GIB, used=54 * GIB, growth=GIB / 100),
        *("progressing", [], "with its neighbours", "in about 8 min"),
    ),
    "clock-ahead": (all_but({2: {"ahead": 9e4}, 3: {"ahead": 9e4}}), "progressing", []),
    "long-phase": (all_but({}, **STANDS, longest_idle_ns=150 * SECOND), "progressing", []),
    "standstill": (all_but({1: {"ago": 25}}, **STANDS | {"idle_ns": 20 * SECOND}), "unknown", []),
    "io-server": (all_but({3: STANDS}), "progressing", [], "Rank 3 has made no progress for 3 min"),
    "vanished": (all_but({}, **LONG_AGO), "unknown", [], "last pace was 10.00", "1.0 GiB"),
    "all-compute-after-set-up": (all_but({}, idle_ns=9 * SECOND), "progressing", []),
    "all-compute-for-long": (all_but({}, idle_ns=200 * SECOND), "unknown", []),
    "silent-at-a-standstill": (all_but({1: {"ago": 200}}, **STANDS), "absent", [1], "have ended"),
    "no-wrappers": (
        all_but({3: {"idle_ns": 200 * SECOND, "phase": 0, "mpi_call": ""}}),
        "progressing",
        [],
        "no MPI call that",
    ),
    "one-signalled-first": (
        all_but({2: TERM | {"ago": 3}}, **TERM),
        "progressing",
        [],
        "Rank 2 on n1 got it 3",
    ),
    "time-limit": (all_but({1: {"ago": 20}, 2: {"ago": 9}}, **TERM), "progressing", [], "SIGTERM"),
    "killed": (all_but({0: TERM | SAW_1, 1: {"ago": 9}}, **TERM), "killed", [1], "Rank 0 found it"),
    "killed-by-another-clock": (
        all_but({0: TERM | SAW_1 | {"ahead": 60}, 1: {"ago": 9, "ahead": 60}}, **TERM),
        *("killed", [1]),
    ),
    "killed-after-the-signal": (
        all_but({0: TERM | SAW_1, 1: {"ago": 20}}, **TERM, ago=10),
        *("progressing", []),
    ),
    "killed-as-the-signal-came": (
        all_but({0: TERM | {"gone": [1]}, 1: {"ago": 9}}, **TERM),
        *("killed", [1]),
    ),
    "swept-at-the-time-limit": (
        all_but({0: TERM | {"gone": [1], "host": "n"}}, ago=9, host="n"),
        *("progressing", [], "Ranks 0-3 have no save"),
    ),
    "killed-with-the-witness": (
        all_but({0: {"gone": [1], **LONG_AGO}}, ago=510),
        *("unknown", []),
    ),
    "host-failed": (all_but({2: LONG_AGO, 3: LONG_AGO}, **TERM), "killed", [2, 3], "from n1"),
    "at-the-limit": (
        all_but({0: TERM | SAW_1, 1: FULL | {"ago": 1, "region": "main > ice"}}, **TERM),
        *("out-of-memory", [1], "main > ice", "60.0 GiB of memory, against 1.0 GiB"),
    ),
    "kill-counted": (
        all_but({0: TERM | SAW_1 | {"cgroup_kills": 1}, 1: {"ago": 9}}, **TERM),
        *("out-of-memory", [1], "the kernel counted"),
    ),
    "kill-of-another-job": (
        all_but({0: TERM | SAW_1 | {"host_kills": 1}, 1: {"ago": 9}}, **TERM),
        *("killed", [1]),
    ),
    "vanished-at-the-limit": (
        all_but({2: {"used": 63 * GIB, **LONG_AGO}, 3: FULL | LONG_AGO}, **LONG_AGO),
        *("out-of-memory", [3]),
    ),
    "runs-at-the-limit": (all_but({3: FULL}), "progressing", []),
    "finished": (all_but({}, state="ended"), "finished", []),
}


@pytest.mark.parametrize("name", CASES)
def test_heartbeats_alone_give_the_verdict(job, where, name):
    ranks, *expected = CASES[name]
    write(job, *(record(rank, **fields) for rank, fields in enumerate(ranks)))
    answer = where()
    assert says(answer["verdict"], *expected), answer["verdict"]
    accounted_for = sorted(rank for group in answer["heartbeats"] for rank in group["ranks"])
    assert accounted_for == [0, 1, 2, 3] and answer["run_id"] == f"7#{TAG}"


@pytest.mark.parametrize(
    "reason, ago, idle, beats, expected",
    [
        ("stall", 0, 700, {"idle_ns": 700 * SECOND, "state": "stalled"}, ("busy", [1])),
        ("stall", 100, 700, {}, ("progressing", [])),
        ("stall", 600, 700, LONG_AGO, ("unknown", [])),
        ("SIGTERM", 0, 60, TERM, ("busy", [1], "only a long phase")),
        ("SIGTERM", 0, 60, TERM | {"longest_idle_ns": 50 * SECOND}, ("progressing", [])),
        ("SIGTERM", 0, 0.1, TERM, ("progressing", [])),
    ],
)
def test_a_save_counts_while_its_rank_stands_still(job, where, reason, ago, idle, beats, expected):
    for rank in range(4):
        ahead = 3600 * (rank // 2)
        write(job, record(rank, ahead=ahead, **beats))
        write_save(job, rank, reason, ago, ahead, idle, waits=rank != 1)
    answer = where()
    assert says(answer["verdict"], *expected), answer["verdict"]
    assert answer["ranks_with_old_save"] == ([0, 1, 2, 3] if ago else [])


@pytest.mark.parametrize(
    "fields, expected",
    [
        ({}, ("progressing", [], "Ranks 0,2-3 have made no progress")),
        ({"pace": (10, 0)}, ("busy", [1], "without calling MPI")),
        (LONG_AGO, ("absent", [1], "Rank 1 on n0", "heartbeats have ended")),
    ],
)
def test_the_heartbeat_tells_why_an_awaited_rank_has_no_save(job, where, fields, expected):
    write(job, record(1, **fields))
    for rank in (0, 2, 3):
        write(job, record(rank, state="stalled", idle_ns=700 * SECOND, call_state=1))
        write_save(job, rank, "stall", idle=700)
    verdict = where()["verdict"]
    assert says(verdict, *expected), verdict


@pytest.mark.parametrize(
    "fields, expected",
    [
        ({}, ("busy", [1], "no rank has been heard of since")),
        (FULL, ("busy", [1])),
        ({"resident": 9 * GIB, "growth": GIB / 100}, ("unknown", [], "growing by", "last saves")),
        (FULL | {"resident": 60 * GIB, "growth": GIB / 10}, ("out-of-memory", [1])),
    ],
)
def test_a_rank_that_grew_until_all_vanished_was_not_hung(job, where, fields, expected):
    for rank in range(4):
        stalled = {"state": "stalled", "idle_ns": 700 * SECOND, **(fields if rank == 1 else {})}
        write(job, record(rank, ago=500, **stalled))
        write_save(job, rank, "stall", ago=500, idle=700, waits=rank != 1)
    verdict = where()["verdict"]
    assert says(verdict, *expected), verdict


def test_a_killed_rank_without_a_witness_is_absent_though_the_launcher_was_quick(job, where):
    write(job, record(1, ago=9, host="alone"))
    for rank in (0, 2, 3):
        write(job, record(rank, **TERM))
        write_save(job, rank, "SIGTERM", idle=0.9)
    assert says(where()["verdict"], "absent", [1], "on alone")


@pytest.mark.parametrize(
    "ago, expected",
    [
        (
            1,
            (
                "finished",
                [],
                "Rank 1 reported a failure with exit(3)",
                "Ranks 0,2-3 got the launcher's",
            ),
        ),
        (90, ("busy", [0, 2, 3])),
    ],
)
def test_a_failing_status_after_mpi_finalize_explains_a_signal_that_follows(
    job, where, ago, expected
):
    for rank in range(4):
        end = ("exit(3)", ago) if rank == 1 else ("SIGTERM", 0)
        if rank != 1:
            write(job, record(rank, **TERM, phase=4, idle_ns=(ago + 1) * SECOND))
        write_save(job, rank, *end, idle=ago + 1, waits=False, phase="finalised")
    assert says(where()["verdict"], *expected), where()["verdict"]


def test_steps_from_before_the_first_heartbeat_give_no_pace(job, where):
    write(job, record(0, pace=(0, 0), world_size=1))
    assert "pace" not in where()["verdict"]["text"]


def test_growth_while_a_program_starts_is_no_leak(job, where):
    write(job, record(0, resident=GIB // 10, growth=GIB / 4000, used=63 * GIB, world_size=1))
    assert "limit" not in where()["verdict"]["text"]


def test_a_file_shows_that_a_host_whose_clock_is_behind_still_runs_but_a_copy_does_not(job, where):
    job.mkdir()
    file = job / f"n0.{TAG}.heartbeat"
    file.touch()
    write(job, record(0, ahead=-3600, inode=file.stat().st_ino % 2**32, world_size=1))
    assert where()["running"]
    assert not where(shutil.copy(file, job.parent))["running"]
    os.utime(file, (0, time.time() - 3600))
    assert not where()["running"]


def test_a_slot_that_is_cut_half_written_or_of_an_earlier_job_is_never_misread(job, where):
    """Each seed is a launch, in which a rank's region tells which of its records was believed."""
    job.mkdir()
    expected = {}
    for seed in range(200):
        random, tag = Random(seed), f"{seed:010x}"
        same = {"launch": tag, "host": "n", "mpi_call": ""}
        data, truth = b"", {}
        if random.random() < 0.3:
            for rank in range(6):
                earlier = record(rank, ago=5000, age=RUN, region="earlier", world_size=6, **same)
                data += earlier * 2
        data += record(0, region="whole", **same) + bytes(1024)
        for rank in (1, 2, 3):
            old, new, newest = (
                record(rank, sequence=i, region=name, **same)
                for i, name in enumerate(["old", "new", "torn"])
            )
            split = random.randrange(17, 200)
            noise = bytearray(new)
            noise[random.randrange(1024)] ^= 1 << random.randrange(8)
            slot, truth[rank] = random.choice(
                [
                    (old + new, "new"),
                    (newest[:split] + old[split:] + new, "new"),
                    (old + noise, "old"),
                    (noise + random.randbytes(1024), None),
                ]
            )
            data += slot
        if random.random() < 0.5:
            data, truth[3] = data[: -2048 + random.randrange(500)], None
        (job / f"n.{tag}.heartbeat").write_bytes(data)
        expected[f"7#{tag}"] = {0: "whole"} | {r: name for r, name in truth.items() if name}
    answer = where()
    for launch in answer, *answer["earlier_launches"]:
        seen = {
            r: group["text"].split()[-1] for group in launch["heartbeats"] for r in group["ranks"]
        }
        assert seen == expected.pop(launch["run_id"]), launch["run_id"]
        assert launch["ranks_without_file"] == sorted({0, 1, 2, 3} - set(seen))
    assert expected == {}


def test_several_jobs_have_a_line_each_and_the_host_that_their_failures_share(run, tmp_path, where):
    for day, hosts in enumerate(["ab", "cb", "bd"]):
        victim = 2 * hosts.index("b")
        ranks = all_but({victim: {"ago": 9}, victim + 1: TERM | SAW_1 | {"gone": [victim]}}, **TERM)
        own = {"launch": f"{day:010}", "ahead": 86400 * (day - 3)}
        records = (record(r, **ranks[r], **own, host=f"node-{hosts[r // 2]}") for r in range(4))
        write(tmp_path / f"ranklap-{9 - day}", *records)
    write(tmp_path / "ranklap-1", *map(record, range(4)))
    folders = sorted(tmp_path.iterdir())
    lines = run("ranklap", "where", *folders, env={"TZ": "UTC"}).stdout.splitlines()
    assert [line.split("  ")[1][0] + " " + line.split("  ")[2] for line in lines[:4]] == [
        "1 progressing",
        "7 killed (rank 0) on node-b",
        "8 killed (rank 2) on node-b",
        "9 killed (rank 2) on node-b",
    ]
    assert lines[1].startswith(time.strftime("%F", time.gmtime(where(folders[1])["unix_ns"] / 1e9)))
    assert lines[4] == "3 of the 3 failures share node-b."
    assert where(*folders)["shared_hosts"] == ["node-b"]


def test_other_verbs_pass_heartbeats_by_and_say_what_reads_them(run, job):
    write(job, record(0))
    for verb in ["report"], ["merge", "-o", "merged.json"], ["diff", job]:
        result = run("ranklap", *verb, job, check=False)
        assert result.returncode == 2 and "`ranklap where` reads" in unwrapped(result.stderr)
    write_save(job, 0, "SIGUSR1")
    result = run("ranklap", "report", *job.iterdir())
    assert "heartbeat" not in result.stdout + result.stderr


def test_a_file_with_no_whole_heartbeat_is_named_and_users_text_stays_text(run, job):
    write(job, record(0, region="<script>\x1b[2J"))
    (job / "n1.heartbeat").write_bytes(b"x" * 5000)
    for kind in ("text", "html"):
        out = unwrapped(run("ranklap", "where", job, "-f", kind).stdout)
        assert "n1.heartbeat has no whole heartbeat" in out and "\x1b" not in out
    assert "<script>" not in out and "&#60;script" in out and "<polyline" in out
    alone = run("ranklap", "where", job / "n1.heartbeat", check=False)
    assert alone.returncode == 2 and "no usable save or heartbeat" in alone.stderr


def test_the_page_has_the_job_and_dates_and_folds_the_lists_that_the_text_cuts(run, job):
    for rank in range(9):
        frames = [{"name": "MPI_Recv", "open_ns": 1, "detail": f"from {(rank + 1) % 9}"}]
        stacks = [{"rank": rank, "thread": 0, "frames": frames}]
        fields = {"run_id": f"7#{TAG}", "reason": "stall", "taken_unix_ns": 86400 * SECOND}
        save(job / f"{rank}.json", of_rank(rank, {}, stacks=stacks, **fields))
    page = run("ranklap", "where", job, "-f", "html", env={"TZ": "UTC"}).stdout
    assert f"Job 7#{TAG}" in page and "Saved at a stall, 1970-01-02 00:00:00 UTC" in page
    shown, folded = page.split("... and 5 more</summary>")
    assert shown.count("MPI_Recv on rank") == 4 and " ago" not in page and "--all" not in page
    assert folded.partition("</details>")[0].count("MPI_Recv on rank") == 5
