"""What carried MPI's messages, in real jobs on one host."""

import os

import pytest

import harness
from profiles import load_valid, unwrapped
from verdicts import StuckJob
from wrapped import ranklap_run

HALO_BYTES = 2 * 100 * 32768
IF_LOOPBACK = {"OMPI_MCA_btl_tcp_if_include": "lo"}


def over_tcp(mpirun):
    """MPICH 5 goes through libfabric here, and MPICH 4 through UCX."""
    if mpirun.name == "openmpi":
        return {"OMPI_MCA_btl": "self,tcp", **IF_LOOPBACK}
    libfabric = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    ucx = {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "lo"}
    return {"MPIR_CVAR_NOLOCAL": "1", **(ucx if mpirun.loses_abort_code else libfabric)}


@pytest.fixture
def job(mpirun, program, tmp_path):
    """Runs network_jobs, and returns the profiles that it has written to a folder."""

    def run_job(folder, words, ranks=2, env=None, options="", before=()):
        (tmp_path / folder).mkdir()
        config = f"runtime-profile(output={folder}/%mpi.rank%.json),profile.mpi{options}"
        command = ranklap_run(program, config, program("network_jobs"), *words.split())
        run_job.stdout = mpirun(ranks, *before, *command, env=env).stdout
        return [load_valid(file) for file in sorted((tmp_path / folder).iterdir())]

    return run_job


def transports(profiles):
    return [profile["metadata"]["mpi.transport"] for profile in profiles]


def test_mpis_sockets_are_told_from_the_programs_own(job, mpirun, run):
    words = "own_memory descriptors halo own_socket"
    profiles = job("tcp", words, env=over_tcp(mpirun))
    assert transports(profiles) == ["tcp", "tcp"]
    sent = sum(profile["network"][0]["tcp_bytes"] for profile in profiles)
    assert 0.95 * HALO_BYTES < sent < 1.05 * HALO_BYTES
    assert "within their host" in unwrapped(run("ranklap", "report", "tcp").stdout)

    # With this, every MPI listens for connections that it never gets.
    env = {"OMPI_MCA_btl": "self,vader,tcp", **IF_LOOPBACK}
    profiles = job("memory", f"{words} port_like_mpis", env=env)
    assert job.stdout == f"received {HALO_BYTES // 2} bytes\n" * 2
    assert transports(profiles) == ["shared-memory", "shared-memory"]
    assert "Network" not in run("ranklap", "report", "memory").stdout
    diff = unwrapped(run("ranklap", "diff", "memory", "tcp").stdout)
    assert "Network: MPI's transport changed from shared-memory to tcp." in diff


@pytest.mark.only_on("main")
def test_small_collectives_show_tcp_that_a_configuration_file_chose(job, run, tmp_path):
    (tmp_path / "site.conf").write_text("btl = self,tcp\nbtl_tcp_if_include = lo\n")
    env = {"OMPI_MCA_btl": None, "OMPI_MCA_mca_base_param_files": tmp_path / "site.conf"}
    assert transports(job("sums", "sums", env=env, options=",comm=world")) == ["tcp"]
    report = unwrapped(run("ranklap", "report", "sums").stdout)
    assert "Network: MPI sends" in report and "the site's configuration files" in report


@pytest.mark.only_on("main", "mpich")
@pytest.mark.parametrize(
    "ranks, words, is_over_tcp, transport",
    [
        (2, "sum", True, "tcp"),
        (2, "", True, "unknown"),
        (2, "", False, "shared-memory"),
        (1, "sums", True, "shared-memory"),
    ],
)
def test_a_job_with_next_to_no_messages(job, mpirun, ranks, words, is_over_tcp, transport):
    profiles = job("few", words, ranks, over_tcp(mpirun) if is_over_tcp else None)
    assert transports(profiles) == [transport] * ranks


@pytest.mark.only_on("mpich5")
def test_connections_that_stay_idle_beside_shared_memory_do_not_count(job):
    env = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "lo"}
    assert transports(job("idle", "halo", env=env)) == ["shared-memory"] * 2


@pytest.mark.only_on("main")
def test_both_ends_know_a_connection_of_libfabrics(job):
    env = {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi", "FI_TCP_IFACE": "lo"}
    env["OMPI_MCA_mtl_ofi_provider_include"] = "tcp;ofi_rxm"
    assert transports(job("ofi", "halo", env=env)) == ["tcp"] * 2


@pytest.mark.one_mpi
def test_a_save_has_the_transport_and_both_ends_of_a_connection(mpirun, run, program):
    stuck = StuckJob(
        mpirun, run, (2, program("network_jobs"), "halo", "hang"), env=over_tcp(mpirun)
    )
    stuck.wait_for_verdict("deadlock", [0, 1])
    saves = [load_valid(file) for file in stuck.files()]
    stuck.terminate()
    assert transports(saves) == ["tcp", "tcp"]
    first, second = ([it for it in save["mpi"]["sockets"] if "peer" in it] for save in saves)
    assert {(it["local"], it["state"]) for it in first} & {(it["peer"], "open") for it in second}


# Puts the test's folders in place of /sys/class and /dev, for one rank.
ON_OWN_HOST = """for name in null shm urandom; do mount --bind /dev/$name dev/$name; done
mount --rbind dev /dev && mount --bind class /sys/class && exec "$@"
"""


@pytest.mark.only_on("main")
@pytest.mark.parametrize(
    "link, state, local_ranks, btl, transport, fabric",
    [
        ("InfiniBand", "4: ACTIVE", 1, "vader", "infiniband", "infiniband"),
        ("InfiniBand", "4: ACTIVE", 2, "vader", "shared-memory", "infiniband"),
        ("InfiniBand", "4: ACTIVE", 1, "tcp", "tcp", "infiniband"),
        ("InfiniBand", "1: DOWN", 1, "tcp", "tcp", None),
        ("Ethernet", "4: ACTIVE", 1, "tcp", "tcp", None),
    ],
)
def test_a_fabric_counts_if_its_port_is_active_and_carries_what_no_socket_did(
    job, program, tmp_path, link, state, local_ranks, btl, transport, fabric
):
    if os.geteuid() != 0:
        pytest.skip("only root can mount")
    files = {f"dev/{name}": "" for name in ("null", "urandom", "shm/none", "infiniband/uverbs0")}
    port = "class/infiniband/mlx5_0/ports/1"
    for name, text in {**files, f"{port}/link_layer": link, f"{port}/state": state}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    before = [harness.require("unshare"), "--mount", "sh", "-c", ON_OWN_HOST, "sh", "env"]
    before += [f"OMPI_COMM_WORLD_LOCAL_SIZE={local_ranks}", f"LD_PRELOAD={program('opens_fabric')}"]
    env = {"OMPI_MCA_btl": f"self,{btl}", **IF_LOOPBACK}
    profiles = job("run", "halo", env=env, before=before)
    assert transports(profiles) == [transport] * 2
    assert [profile["network"][0].get("fabric") for profile in profiles] == [fabric] * 2
