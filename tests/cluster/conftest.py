"""The fixtures of the cluster tests, which `tools/dev cluster` runs on the cluster's login host."""

import contextlib
import socket

import pytest

from cluster import slurm


@pytest.fixture(scope="session", autouse=True)
def on_login_host():
    if socket.gethostname() != "login" or not slurm.SHARED.exists():
        pytest.exit("these tests need the private Slurm; run them with `tools/dev cluster`")


@pytest.fixture(params=slurm.LAUNCHERS, ids=str)
def launcher(request):
    return request.param


@pytest.fixture
def cluster(build, tmp_path_factory):
    with contextlib.closing(slurm.Cluster(build, tmp_path_factory)) as opened:
        yield opened


@pytest.fixture(scope="module")
def module_cluster(build, tmp_path_factory):
    """For jobs that a module's tests share, so that their waits overlap."""
    with contextlib.closing(slurm.Cluster(build, tmp_path_factory)) as opened:
        yield opened
