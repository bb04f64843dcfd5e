"""ranklap where: the tree, on saves with chosen regions. The watchdog's tests have the stacks."""

import json
import time

import pytest

from profiles import SAMPLE, SECOND, of_rank, save, spread, unwrapped


def stack(rank, *names, thread=0, seconds=600, detail=None):
    frames = [{"name": name, "open_ns": seconds * SECOND} for name in names]
    if detail:
        frames[-1]["detail"] = detail
    return {"rank": rank, "host": f"n{rank // 2}", "thread": thread, "frames": frames}


def save_stalled(folder, rank, *stacks, **fields):
    usual = {
        "reason": "stall",
        "taken_unix_ns": time.time_ns() - 3 * 3600 * SECOND,
        "measures": {"watchdog.idle": {"unit": "ns", "rank_count": 1, **spread(9 * SECOND, rank)}},
    }
    profile = of_rank(rank, {}, stacks=list(stacks), **{**usual, **fields})
    save(folder / f"{profile['name']}.rank{rank}.watchdog.json", profile)


def test_the_odd_rank_of_2000_comes_first_and_ranks_with_no_file_are_listed(run, tmp_path):
    for rank in set(range(2000)) - {7, 1998, 1999}:
        inner = "write" if rank == 180 else "MPI_Barrier"
        save_stalled(tmp_path, rank, stack(rank, "main", inner, seconds=rank + 1), world_size=2000)
    verdict, _, tree = unwrapped(run("ranklap", "where", ".").stdout).partition("ocean: ")
    assert verdict.startswith("Verdict: absent (ranks 7,1998-1999)")
    assert tree.startswith(
        "1997 ranks in 2 places, smallest group first "
        "1997 ranks: 0-6,8-1997 on 999 hosts (n0, n1, n2, n3, ...) "
        "[main] open for 1.00 s to 33 min 18 s "
        "| +- 1 rank: 180 on n90 | [write] open for 3 min 1 s "
        "| Saved at a stall, 3 h 0 min ago, after 9.00 s without progress. "
        "| `- 1996 ranks: 0-6,8-179,181-1997 on 999 hosts (n0, n1, n2, n3, ...) "
        "MPI_Barrier open for 1.00 s to 33 min 18 s "
        "Saved at a stall, 3 h 0 min ago, after 9.00 s without progress. "
        "3 ranks left no file: 7,1998-1999"
    )
    assert "n998" in run("ranklap", "where", ".", "--all").stdout


@pytest.mark.parametrize("form", ["text", "json", "html"])
def test_memory_follows_the_files_and_not_the_size_that_they_give_the_job(run, tmp_path, form):
    size = 2**24 - 1
    world = {"id": "1", "members": [[0, size - 1, 1]], "collectives": 1, "peers": []}
    world["last_collectives"] = [{"call": "MPI_Barrier"}]
    barrier = {"kind": "collective", "call": "MPI_Barrier", "communicator": 0, "number": 1}
    call = {"thread_id": 1, "call": "MPI_Barrier", "needs": "all", "operations": [barrier]}
    for rank in (0, size - 1):
        fields = {
            "metadata": {"comm.ranks": f"0-{size - 1}"},
            "process": {"pid": 1, "threads": [{"id": 1}]},
            "mpi": {"phase": "running", "communicators": [world], "requests": [], "calls": [call]},
        }
        save_stalled(tmp_path / "job", rank, stack(rank, "main"), world_size=size, **fields)
    where = ("ranklap", "where", "job", "-f", form, "-o", "answer")
    peak_kib = run("/usr/bin/time", "-f%M", *run.resolve(where)).stderr.split()[-1]
    assert int(peak_kib) < 64 * 1024
    answer = (tmp_path / "answer").read_text()
    assert "absent" in answer and "Only the first such ranks" in " ".join(answer.split())
    assert str(size - 2) in answer


def test_peers_do_not_split_a_group_and_the_rarest_is_shown_first(run, tmp_path):
    for rank, peer in enumerate([3, 3, 3, 0]):
        save_stalled(tmp_path, rank, stack(rank, "MPI_Recv", detail=f"from {peer}"))
    out = unwrapped(run("ranklap", "where", ".").stdout)
    assert "4 ranks in 1 place" in out
    assert "MPI_Recv on rank 3: from 0 MPI_Recv on ranks 0-2: from 3" in out


def test_other_threads_count_by_where_they_are_and_not_by_their_numbers(run, tmp_path):
    for rank, (name, thread) in enumerate([("pack", 1), ("pack", 5), ("lock", 1)]):
        save_stalled(tmp_path, rank, stack(rank, "main"), stack(rank, name, thread=thread))
    main, _, others = run("ranklap", "where", ".").stdout.partition("Other threads of ocean:")
    _, odd, usual = others.split("\n\n")
    assert "3 ranks in 1 place" in main
    assert odd.startswith("1 thread of 1 rank: 2") and "[lock]" in odd
    assert usual.startswith("2 threads of 2 ranks: 0-1") and "[pack]" in usual


def test_a_rank_that_went_on_to_finish_is_not_shown_where_it_once_stalled(run, tmp_path):
    save_stalled(tmp_path, 0, stack(0, "slow"))
    save(tmp_path / "ocean.rank0.json", of_rank(0, {}, taken_unix_ns=time.time_ns()))
    out = run("ranklap", "where", ".").stdout
    assert "slow" not in out and "(no region is open)" in out


def test_ranks_of_another_program_are_told_from_those_of_the_communicator(run, tmp_path):
    save_stalled(tmp_path, 2, stack(2, "main"), world_size=6, metadata={"comm.ranks": "2-3"})
    out = run("ranklap", "where", ".").stdout
    assert "1 rank left no file: 3\n" in out and "with no file: ranks 0-1,4-5\n" in out


def test_names_cannot_reach_the_terminal_as_escapes(run, tmp_path):
    evil = "\x1b[2J"
    save_stalled(tmp_path, 0, stack(0, evil, detail=evil), hosts={evil: [0]}, reason=evil)
    out = run("ranklap", "where", ".").stdout
    assert "\x1b" not in out and out.count("\\x1b[2J") == 6


def test_a_merged_profile_has_no_stacks_and_the_error_says_what_does(run):
    result = run("ranklap", "where", SAMPLE, check=False)
    assert result.returncode == 2 and "watchdog" in result.stderr


def test_json_has_the_verdict_and_a_group_for_each_place(run, tmp_path):
    evil = '"\\\n</script>'
    for rank, inner in enumerate(["wait", evil, "wait"]):
        save_stalled(tmp_path / "job", rank, stack(rank, "main", inner), world_size=4)
    run("ranklap", "where", "job", "-o", "answer.json")
    answer = json.loads((tmp_path / "answer.json").read_text())
    assert answer == json.loads(run("ranklap", "where", "job", "--format", "json").stdout)
    assert list(answer)[:2] == ["verdict", "groups"] and answer["ranks_without_file"] == [3]
    assert list(answer["verdict"]) == ["kind", "ranks", "text"]
    assert [(g["ranks"], [f["name"] for f in g["frames"]]) for g in answer["groups"]] == [
        ([1], ["main", evil]),
        ([0, 2], ["main", "wait"]),
    ]


def test_many_branches_are_cut_short_unless_all_are_asked_for(run, tmp_path):
    for rank in range(30):
        save_stalled(tmp_path, rank, stack(rank, "main", f"tile {min(rank, 20)}"))
    out = run("ranklap", "where", ".").stdout
    assert "12 more branches, with ranks 8-19" in out and out.count("[tile ") == 9
    assert run("ranklap", "where", ".", "--all").stdout.count("[tile ") == 21


@pytest.mark.parametrize(
    "damage, cause",
    [
        ({"pid": "one"}, "pid"),
        ({"threads": [{"id": 1, "stack": {"pc": "x", "sp": "0", "words": ""}}]}, "hexadecimal"),
        ({"threads": [{"id": 1, "stack": {"pc": "0", "sp": "0", "words": "8:1 0:2"}}]}, "rising"),
        ({"modules": [{"path": "/bin/sh", "start": "0"}]}, "end"),
    ],
)
def test_a_save_with_damaged_threads_is_left_out_and_named(run, tmp_path, damage, cause):
    for rank, process in enumerate([{"pid": 1}, {"pid": 1, **damage}]):
        save_stalled(tmp_path, rank, stack(rank, "main"), world_size=2, process=process)
    answer = json.loads(run("ranklap", "where", ".", "-f", "json").stdout)
    assert answer["verdict"]["kind"] == "unknown" and answer["groups"][0]["ranks"] == [0]
    assert any("ocean.rank1.watchdog.json" in note and cause in note for note in answer["notes"])


@pytest.mark.parametrize(
    "options, cause", [(("-o", "a.csv"), "not CSV"), (("--binaries", "nowhere"), "takes a folder")]
)
def test_a_bad_option_is_an_error_that_names_the_cause(run, tmp_path, options, cause):
    save_stalled(tmp_path, 0, stack(0, "main"))
    result = run("ranklap", "where", ".", *options, check=False)
    assert result.returncode == 2 and cause in result.stderr
