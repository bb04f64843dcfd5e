"""How `ranklap where` shows the stacks of real MPI ranks."""

from itertools import takewhile

from features.watchdog.saved_stacks import names, where
from verdicts import StuckJob


def test_the_frames_inside_mpi_fold_away_and_an_option_shows_them(mpirun, run):
    job = StuckJob(mpirun, run, (4, mpirun.build.program("waiting_ranks")))
    job.wait_for_verdict("blocked", [3])
    groups = []

    def all_have_stacks():
        groups[:] = job.where()["groups"]
        return [group["ranks"] for group in groups] == [[3], [1], [0, 2]] and groups[2]["frames"]

    job.process.wait_until(all_have_stacks)
    job.process.kill()
    holder, called_back, waiting = groups
    assert holder["in_verdict"] and not waiting["in_verdict"]
    assert names(holder["frames"]) == ["main", "pause"]
    assert names(called_back["frames"]) == ["main", "reduce", "MPI_Reduce_local", "add", "pause"]
    # On MPICH, support/yield_when_idle.cpp gives the program a function that MPI calls as it waits.
    outer = takewhile(lambda name: name != "ucp_worker_progress", names(waiting["frames"]))
    assert list(outer) == ["main", "MPI_Barrier"]

    unfolded = where(run, "--mpi-frames")["groups"]
    assert any(not group["main_thread"] for group in unfolded)
    binaries = {frame.get("binary", "") for group in unfolded for frame in group["frames"]}
    assert any("libmpi" in binary for binary in binaries)

    (folder,) = run.folder.glob("ranklap-*")
    text = run("ranklap", "where", folder).stdout
    (thread,) = holder["threads"]
    assert text.startswith("Verdict: blocked (rank 3)")
    assert text.index(f"1 rank: 3 on {thread['host']}, pid {thread['pid']}\n") < text.index(
        "2 ranks: "
    )
