"""The finding Network and a change of transport, in profiles with chosen numbers."""

import itertools

import pytest

from findings import diff_findings, report_findings
from profiles import SECOND, load_valid, measure, of_rank, save, spread, unwrapped

MEMORY = {"transport": "shared-memory"}
UNKNOWN = {"transport": "unknown"}
TCP = {"transport": "tcp", "tcp_bytes": 2**30}
LOCAL = {**TCP, "local_tcp": True}
PORT = {"fabric": "infiniband"}
FABRIC = {"transport": "infiniband", **PORT}


@pytest.fixture
def job(tmp_path):
    """Saves ranks that spend 7 of 10 s in MPI. Each list is a host's, and has each rank's use."""

    def save_ranks(*hosts, name="job", first_host=0):
        ranks = [(f"n{i}", use) for i, uses in enumerate(hosts, first_host) for use in uses]
        for rank, (host, use) in enumerate(ranks):
            fields = {"name": "job", "run_id": name, "world_size": len(ranks)}
            profile = of_rank(rank, {"MPI_Wait": 7}, wall_ns=spread(10 * SECOND, rank), **fields)
            profile["regions"][0]["kind"] = "mpi"
            profile["hosts"] = {host: [rank]}
            profile["measures"] = {
                f"mpi.time.{key}": {**measure(ns, rank, unit="ns"), "per_rank": [[rank, ns]]}
                for key, ns in (("inside", 7 * SECOND), ("outside", 3 * SECOND))
            }
            if use:
                profile["network"] = [{**use, "ranks": [rank]}]
                profile["metadata"] = {"mpi.transport": use["transport"]}
            save(tmp_path / name / f"{rank}.json", profile)
        return name

    return save_ranks


CASES = {
    "one host": ([[LOCAL, LOCAL]], "2.0 GiB through TCP. Ranks on n0 use it within their host"),
    "one of two hosts": ([[MEMORY, TCP], [LOCAL, LOCAL]], "Ranks on n1 use it within"),
    "an unused fabric": ([[{**TCP, **PORT}]] * 2, "The hosts have a faster fabric, infiniband."),
    "a port is down": ([[{**TCP, **PORT}], [TCP]], "No fabric has an active port on n1,"),
    "one host differs": (
        [[FABRIC], [FABRIC], [{**TCP, **PORT}]],
        "It uses infiniband on n0 and n1, and tcp on n2.",
    ),
    "healthy TCP": ([[MEMORY, TCP], [TCP, MEMORY]], None),
    "a host that talks to no other": ([[MEMORY, MEMORY], [TCP], [TCP]], None),
    "an Ethernet card with RDMA": ([[{"transport": "rdma"}, TCP], [TCP]], None),
    "ranks that send to themselves": ([[LOCAL], [LOCAL]], None),
    "a healthy fabric": ([[FABRIC, FABRIC], [FABRIC, UNKNOWN]], None),
    "a few bytes": ([[{**LOCAL, "tcp_bytes": 900}] * 2], None),
    "an earlier release": ([[None, None]], None),
}


@pytest.mark.parametrize("hosts, words", CASES.values(), ids=CASES)
def test_the_network_is_named_only_if_the_hosts_offer_better(run, job, hosts, words):
    found = report_findings(run, job(*hosts))
    if words is None:
        assert "Network" not in found and "slow or many" in found["Communication"]
    else:
        assert list(found)[:2] == ["Network", "Communication"] and words in found["Network"]
        assert "The transport may account for that" in found["Communication"]


def test_little_tcp_does_not_account_for_much_time(run, job):
    found = report_findings(run, job([{**LOCAL, "tcp_bytes": 20_000}] * 2))
    assert list(found)[:2] == ["Communication", "Network"]
    assert "slow or many" in found["Communication"]


def test_a_merge_is_tcp_if_any_rank_is_in_every_order(run, job, tmp_path):
    job([UNKNOWN, MEMORY], [TCP])
    for first, second, third in itertools.permutations(f"job/{rank}.json" for rank in range(3)):
        name = first[4] + second[4]
        run("ranklap", "merge", first, second, "-o", f"part{name}.json")
        run("ranklap", "merge", f"part{name}.json", third, "-o", f"all{name}.json")
        merged = load_valid(tmp_path / f"all{name}.json")
        assert merged["metadata"]["mpi.transport"] == "tcp"
        assert merged["metadata_varies"]["mpi.transport"] == 2


@pytest.mark.parametrize(
    "a, b, change",
    [
        (FABRIC, TCP, "from infiniband to tcp."),
        (TCP, LOCAL, "from tcp to tcp (also within hosts)."),
        (TCP, TCP, None),
        (None, TCP, None),
        (TCP, UNKNOWN, None),
    ],
)
def test_diff_names_a_change_only_if_both_sides_have_measured(run, job, a, b, change):
    sides = job([a, a], [a], name="a"), job([b, b], [b], name="b")
    found = diff_findings(run, *sides).get("Network")
    assert found == (change and f"MPI's transport changed {change}")
    assert ("mpi.transport" in run("ranklap", "diff", *sides).stdout) == (a == FABRIC)


def test_tcp_within_hosts_is_no_change_from_tcp_on_one_host(run, job):
    one, two = job([LOCAL] * 4, name="one"), job([LOCAL] * 2, [LOCAL] * 2, name="two")
    assert "Network" not in diff_findings(run, one, two)


@pytest.mark.parametrize("small, is_named", [(MEMORY, True), (LOCAL, False), (UNKNOWN, False)])
def test_scale_names_the_sizes_that_used_tcp_if_others_did_not(run, job, small, is_named):
    runs = job([small] * 2, name="small"), job([TCP] * 2, [TCP] * 2, name="large")
    text = unwrapped(run("ranklap", "scale", *runs).stdout)
    assert ("used TCP for MPI, which may explain their loss: 4 ranks." in text) == is_named
    assert ("TCP" in text) == is_named


@pytest.mark.parametrize(
    "later, host, words",
    [(MEMORY, 0, "Ranks on n0 use"), (LOCAL, 1, "Ranks on n0 and n1 use"), (MEMORY, 1, None)],
)
def test_a_sum_of_segments_blames_no_host_for_what_another_did(run, job, later, host, words):
    segments = job([LOCAL] * 2, name="a"), job([later] * 2, name="b", first_host=host)
    found = report_findings(run, "--sum", *segments)
    assert words in found["Network"] if words else "Network" not in found
