"""Ctrl-C, multiprocessing and mpi4py."""

import signal
import sys

import pytest

import harness
from compat.reports import calls, files, load
from package.user_builds import PROFILE

# Debian's mpi4py is built on Open MPI.
with_mpi4py = pytest.mark.only_on("main")


@pytest.mark.parametrize(
    "start, config",
    [
        ("", PROFILE),
        ("", PROFILE + ",watchdog(signal.grace=0,output=saves/save.json)"),
        ("from mpi4py import MPI; ranklap.bind_communicator(MPI.COMM_WORLD)", PROFILE),
        (f"import sys; sys.kept = ranklap.ChannelManager(); sys.kept.add('{PROFILE}')", None),
    ],
    ids=["environment", "watchdog", "bound", "manager"],
)
def test_ctrl_c_ends_the_program_as_usual_and_leaves_one_report(
    python, run, build, tmp_path, start, config
):
    text = f"""
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        {start}
        {"" if config else "sys.kept.start()"}
        with ranklap.region("solve"):
            print("ready", flush=True)
            while True:
                time.sleep(0.01)
        """
    env = {**python.env, **build.mpi_environment}
    process = run.start(*python.command(text), config=config, env=env)
    process.wait_until(lambda: process.stdout)
    process.send_signal(signal.SIGINT)
    result = process.wait(check=False)
    assert result.returncode == -signal.SIGINT and "KeyboardInterrupt" in result.stderr
    assert python.calls() == {"solve": 1} and not load(python.profile)["regions"][0].get("open")
    assert list(tmp_path.glob("profile.json*")) == [python.profile]


POOL = """
    import multiprocessing, os, sys

    @ranklap.function
    def square(number):
        assert "RANKLAP_CONFIG" in os.environ
        return number * number

    if __name__ == "__main__":
        with ranklap.region("map"):
            pool = multiprocessing.get_context(sys.argv[1]).Pool(2)
            print(pool.map(square, range(4)))
            pool.close()
            pool.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_write_nothing_and_the_parents_report_says_so(python, tmp_path, method):
    result = python(POOL, method)
    assert (result.stdout, result.stderr) == ("[0, 1, 4, 9]\n", "")
    assert python.calls() == {"map": 1} and python.problems() == ["worker-processes"]
    assert files(tmp_path) == ["profile.json", "script.py"]


def test_joblib_can_send_a_decorated_function_to_its_workers(python, tmp_path):
    result = python(
        """
        import joblib

        @ranklap.function
        def square(number):
            return number * number

        with ranklap.region("map"):
            print(joblib.Parallel(2)(joblib.delayed(square)(number) for number in range(4)))
        """
    )
    assert result.stdout == "[0, 1, 4, 9]\n"
    assert python.calls() == {"map": 1} and python.problems() == ["worker-processes"]
    assert files(tmp_path) == ["profile.json", "script.py"]


def test_a_command_that_imports_multiprocessing_is_no_worker(python, run):
    text = (
        "from multiprocessing.pool import ThreadPool\nimport ranklap\nwith ranklap.region('a'): 0"
    )
    run(sys.executable, "-c", text, config=PROFILE, env=python.env)
    assert python.calls() == {"a": 1} and python.problems() == []


@with_mpi4py
def test_a_report_from_an_early_mpi_finalize_knows_of_the_workers(python, mpirun):
    text = """
        import multiprocessing
        if __name__ == "__main__":
            from mpi4py import MPI
            ranklap.bind_communicator(MPI.COMM_WORLD)
            with ranklap.region("map"), multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.map(abs, [1])
            MPI.Finalize()
        """
    mpirun(2, *python.command(text), config=PROFILE, env=python.env)
    assert python.calls() == {"map": 2} and python.problems() == ["worker-processes"]


def test_spawned_workers_write_nothing_under_ranklap_run(python, run, tmp_path):
    run("ranklap", "run", "-c", PROFILE, "--", *python.command(POOL), "spawn", env=python.env)
    assert python.calls() == {"map": 1}
    assert files(tmp_path) == ["profile.json", "script.py"]


def test_a_spawned_worker_may_run_a_manager_of_its_own(python, tmp_path):
    python(
        """
        import multiprocessing

        def work():
            channels = ranklap.ChannelManager("worker")
            channels.add("runtime-profile")
            with channels, ranklap.region("work"):
                pass
            channels.flush()

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
        """
    )
    assert calls(tmp_path / "worker.profile.json") == {"work": 1}
    assert files(tmp_path) == ["script.py", "worker.profile.json"]


@with_mpi4py
def test_each_communicator_gets_one_report(python, mpirun, tmp_path):
    text = """
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        comm = MPI.COMM_WORLD.Split([0, 0, MPI.UNDEFINED][rank])
        bound = ranklap.bind_communicator(comm, "ocean")
        assert ranklap.bind_communicator(comm) is bound and bound.empty() == (rank == 2)
        own = ranklap.MpiChannelManager(MPI.COMM_WORLD, "all")
        own.add("runtime-profile")
        with own, ranklap.region("solve"):
            pass
        own.collective_flush()
        if rank == 0:
            MPI.Finalize()
        """
    mpirun(3, *python.command(text), config="runtime-profile", env=python.env)
    assert calls(tmp_path / "ocean.profile.json") == {"solve": 2}
    assert calls(tmp_path / "all.profile.json") == {"solve": 3}


@with_mpi4py
def test_ranklap_run_puts_mpi_calls_among_the_regions_of_the_example(python, mpirun, program):
    example = sys.executable, harness.SOURCE / "examples/python/rod.py", program("solver")
    mpirun(2, "ranklap", "run", "-c", PROFILE + ",profile.mpi", "--", *example, env=python.env)
    found = python.calls()
    assert found["timestep/diffuse/apply_stencil"] == 400
    assert found["timestep/exchange_halo/MPI_Isend"] == 800


@with_mpi4py
def test_binding_before_mpi_is_initialised_says_so(python):
    result = python(
        """
        import mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        ranklap.bind_communicator(MPI.COMM_WORLD)
        with ranklap.region("solve"):
            pass
        """
    )
    assert "MPI is not initialised" in result.stderr and python.calls() == {"solve": 1}


@pytest.mark.mpi
@pytest.mark.only_on("mpich")
def test_an_mpi4py_on_another_mpi_gets_a_message_and_each_rank_reports_alone(
    python, run, build, tmp_path
):
    text = """
        from mpi4py import MPI
        ranklap.bind_communicator(MPI.COMM_WORLD, "ocean")
        ranklap.MpiChannelManager(MPI.COMM_WORLD).collective_flush()
        with ranklap.region("solve"):
            assert MPI.COMM_WORLD.allreduce(1) == 2
        """
    job = harness.require("mpiexec.openmpi"), "-n", 2, *python.command(text)
    result = run(*job, config=PROFILE, env={**python.env, **build.mpi_environment})
    assert result.stderr.count("was built for MPICH, and mpi4py uses Open MPI") == 1
    for rank in 0, 1:
        profile = tmp_path / f"profile.rank{rank}.json"
        assert calls(profile) == {"solve": 1}
        assert [problem["kind"] for problem in load(profile)["problems"]] == ["mpi-mismatch"]
