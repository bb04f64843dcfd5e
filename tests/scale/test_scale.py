"""What a flush costs its busiest rank grows with the logarithm of the number of ranks."""

import math

import pytest

import harness


def check_growth(outputs):
    """Each cost, a level of the tree, stays near that of the smallest job."""
    per_level = []
    for expected_ranks, output in outputs.items():
        ranks, messages, sent, heap = map(int, output.split())
        assert ranks == expected_ranks
        lists = 32 * ranks  # of ranks and hosts, which must grow with the job
        per_level.append(
            [cost / math.log2(ranks) for cost in (messages, sent - lists, heap - lists)]
        )
    for costs in per_level[1:]:
        assert all(cost <= 1.25 * first for cost, first in zip(costs, per_level[0])), per_level


@pytest.mark.one_mpi
def test_on_real_ranks(mpirun):
    sizes = 8, 64 if harness.FULL else 32
    check_growth({ranks: mpirun(ranks, "scale_real", timeout=300).stdout for ranks in sizes})


def test_on_simulated_ranks(run):
    check_growth({n: run("scale_simulated", n, timeout=300).stdout for n in (8, 64, 512, 4096)})
