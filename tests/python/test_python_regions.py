"""Regions, counts, metadata and managers in one Python process."""

import sys

import pytest

import harness
from compat.reports import calls, load


def test_regions_iterations_functions_counts_and_metadata_reach_the_profile(python):
    result = python(
        """
        import fractions, inspect, pathlib, pickle

        class Ocean:
            @ranklap.function
            def step(self, cells, *, scale=1):
                "Steps."
                ranklap.count("cells", cells)
                return cells * scale

        for index in range(3):
            with ranklap.iteration("timestep", index), ranklap.region("solve"):
                assert Ocean().step(2.5, scale=2) == 5
                ranklap.count("sweeps", 4)
        assert Ocean.step.__doc__ == "Steps."
        assert str(inspect.signature(Ocean.step)) == "(self, cells, *, scale=1)"
        assert pickle.loads(pickle.dumps(Ocean.step)) is Ocean.step
        values = "1km", 10**20, 0.1 + 0.2, True, pathlib.Path("a/b"), fractions.Fraction(1, 4)
        for key, value in zip("abcdef", values):
            ranklap.metadata(key, value)
        """
    )
    assert (result.stdout, result.stderr) == ("", "")
    step = "timestep", "solve", "Ocean.step"
    assert python.calls() == {"/".join(step[:depth]): 3 for depth in (1, 2, 3)}
    regions = harness.regions_by_path(python.profile)
    assert regions[step[:1]]["kind"] == "iteration"
    assert regions[step]["counters"]["cells"]["sum"] == 8
    assert regions[step[:2]]["counters"]["sweeps"]["sum"] == 12
    metadata = load(python.profile)["metadata"]
    assert [metadata[key] for key in "abcdef"] == [
        "1km",
        str(10**20),
        "0.3",
        "true",
        "a/b",
        "0.25",
    ]


def test_unconfigured_it_writes_nothing_and_takes_no_thread(python, tmp_path):
    result = python(
        """
        import os
        with ranklap.region("solve"):
            ranklap.count("cells", 1)
        assert len(os.listdir("/proc/self/task")) == 1
        """,
        config=None,
    )
    assert (result.stdout, result.stderr) == ("", "")
    assert [file.name for file in tmp_path.iterdir()] == ["script.py"]


def test_any_str_is_a_name(python):
    python(
        r"""
        import enum
        class Phase(str, enum.Enum):
            SOLVE = "solve"
        for name in "größe 🌊", "a\0b", "file\udcff", "", Phase.SOLVE:
            with ranklap.region(name):
                pass
        """
    )
    assert list(python.calls()) == ["größe 🌊", "a\0b", "file\\udcff", "", "solve"]


def test_a_region_can_be_copied_and_pickled(python):
    python(
        """
        import copy, pickle
        with copy.deepcopy(ranklap.region("größe")):
            with pickle.loads(pickle.dumps(ranklap.iteration("step", 2**40))):
                pass
        assert ranklap.iteration("step", -3).__reduce__() == (ranklap.iteration, ("step", -3))
        """
    )
    regions = harness.regions_by_path(python.profile)
    assert [region["kind"] for region in regions.values()] == ["region", "iteration"]
    assert python.calls() == {"größe": 1, "größe/step": 1}


def test_numpys_scalars_are_numbers(python):
    python(
        """
        import numpy
        with ranklap.iteration("step", numpy.int32(1)):
            ranklap.count("cells", numpy.float32(8))
        for key, value in zip("abc", [numpy.bool_(True), numpy.uint8(7), numpy.array(0.5)]):
            ranklap.metadata(key, value)
        """
    )
    assert [load(python.profile)["metadata"][key] for key in "abc"] == ["true", "7", "0.5"]


WRONG_CALLS = {
    "region(b'solve')": "TypeError: a region's name must be a str, not <class 'bytes'>",
    "region()": "TypeError",
    "iteration('step')": "TypeError: iteration() takes exactly 2 arguments (1 given)",
    "iteration(1, 1)": "TypeError",
    "iteration('step', 1.5)": "TypeError",
    "iteration('step', 2**63)": "OverflowError",
    "count(None, 1)": "TypeError: a counter's name must be a str",
    "count('cells', '1')": "TypeError",
    "count('cells', 10**400)": "OverflowError",
    "metadata(1, 'one')": "TypeError",
    "metadata('grid', [1])": "TypeError",
    "function('solve')": "TypeError: ranklap.function takes a function",
    "function(dict)": "TypeError",
    "function(staticmethod(len))": "TypeError: put @ranklap.function below @staticmethod",
    "Region()": "TypeError",
    "ChannelManager(7)": "TypeError",
    "ChannelManager().add(None)": "TypeError",
    "ChannelManager().add('nvtx(ouput=x)')": 'ValueError: column 6: unknown option "ouput"',
    "bind_communicator(0, 'ocean')": "TypeError: comm must be a communicator of mpi4py",
    "MpiChannelManager(None)": "TypeError",
}


@pytest.mark.parametrize("config", [None, "runtime-report"])
def test_a_wrong_argument_raises_the_usual_exception(python, config):
    text = """
        import sys
        for call in sys.argv[1:]:
            try:
                print("returned", eval("ranklap." + call))
            except Exception as error:
                print(f"{type(error).__name__}: {error}")
        """
    lines = python(text, *WRONG_CALLS, config=config).stdout.splitlines()
    starts = list(WRONG_CALLS.values())
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_an_exception_closes_its_regions_and_an_uncaught_one_still_leaves_a_report(python):
    result = python(
        """
        @ranklap.function
        def solve():
            with ranklap.region("factor"):
                raise ArithmeticError("singular")
        try:
            solve()
        except ArithmeticError:
            with ranklap.region("retry"):
                solve()
        """,
        check=False,
    )
    assert result.returncode == 1 and result.stderr.endswith("ArithmeticError: singular\n")
    paths = "solve", "solve/factor", "retry", "retry/solve", "retry/solve/factor"
    assert python.calls() == dict.fromkeys(paths, 1)
    assert not any(region.get("open") for region in load(python.profile)["regions"])


def test_threads_may_share_a_region_and_a_manager(python):
    result = python(
        """
        import sys, threading
        sys.setswitchinterval(1e-6)
        shared = ranklap.region("shared")
        together = threading.Barrier(4)
        channels = ranklap.ChannelManager()
        channels.add("runtime-report(output=table.txt,output.overwrite)")

        def work():
            with ranklap.region("work"):
                together.wait()
                for index in range(2000):
                    with shared, shared:
                        if index % 500 == 0:
                            channels.start(), channels.flush(), channels.stop()

        threads = [threading.Thread(target=work) for _ in range(4)]
        with ranklap.region("main"):
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        """
    )
    assert result.stderr == "" and python.problems() == []
    assert python.calls() == {"main": 1, "work": 4, "work/shared": 8000, "work/shared/shared": 8000}


def test_a_manager_counts_between_its_starts_and_stops_and_writes_when_it_is_dropped(
    python, tmp_path
):
    result = python(
        """
        import os
        channels = ranklap.ChannelManager("spin-up")
        try:
            channels.add("runtime-report,mistake")
        except ValueError:
            assert channels.empty()
        channels.add("runtime-profile,runtime-report(output=/proc/none/table.txt)")
        assert not channels.empty() and ranklap.environment().empty()
        with ranklap.region("before"):
            channels.start()
        with ranklap.region("inside"):
            channels.stop()
        with ranklap.region("between"):
            pass
        with channels, ranklap.region("inside"):
            pass
        del channels
        assert os.path.exists("spin-up.profile.json")
        """,
        config=None,
    )
    assert calls(tmp_path / "spin-up.profile.json") == {"inside": 2}
    assert "/proc/none/table.txt" in result.stderr


def test_regions_leak_no_memory(python):
    python(
        """
        import sys
        @ranklap.function
        def items(name):
            with ranklap.region(name):
                yield ranklap.count(name, 1)
        def work():
            for index in range(2000):
                with ranklap.iteration(f"step{index % 2}", index):
                    list(items(f"file\\udcff{index % 2}"))
            return sys.getallocatedblocks()
        first, second = work(), work()
        assert second - first < 100, (first, second)
        """
    )
    assert python.calls()["step0"] == 2000


def test_regions_nest_with_those_of_cxx_and_fortran_modules(python, program):
    python(
        """
        import ctypes, sys
        import cxx_module
        fortran = ctypes.CDLL(sys.argv[1])

        @ranklap.function
        def inner():
            pass

        with ranklap.region("outer"):
            cxx_module.call_back(lambda: fortran.call_back(ctypes.CFUNCTYPE(None)(inner)))
        """,
        program("fortran_module"),
    )
    assert list(python.calls())[-1] == "outer/C++/Fortran/inner"


def test_a_module_from_clang_with_only_annotations_finds_the_runtime(python, run):
    """Unlike g++, clang leaves the shared variables private to each module that Python loads."""
    source = harness.SOURCE / "examples/python/solver.cpp"
    flags = "-std=c++17", "-shared", "-fPIC", f"-I{harness.SOURCE}/include"
    run(harness.require("clang++"), *flags, source, "-o", "solver.so")
    python(
        """
        import ctypes
        with ranklap.region("outer"):
            ctypes.CDLL("./solver.so").diffuse((ctypes.c_double * 3)(), ctypes.c_size_t(3))
        """
    )
    assert list(python.calls()) == ["outer", "outer/diffuse", "outer/diffuse/apply_stencil"]


def test_regions_reach_nvtx(python, nsys):
    text = """
        import cxx_module
        for step in 4, 5:
            with ranklap.iteration("step", step):
                cxx_module.call_back(ranklap.function(lambda: None))
        """
    ranges = nsys(*python.command(text), env=python.env).ranges()
    path = "step", "C++", "<lambda>"
    assert [event["path"] for event in ranges] == [path[:1], path[:2], path] * 2
    assert [event["int64Value"] for event in ranges[::3]] == [4, 5]


def test_the_stubs_describe_the_compiled_module(python, run):
    result = run(sys.executable, "-m", "mypy.stubtest", "ranklap._native", env=python.env)
    assert result.stdout.startswith("Success")


def test_counts_and_metadata_raise_no_floating_point_flag(python):
    script = """
        import ctypes
        libm = ctypes.CDLL("libm.so.6")
        amounts, third = [0.1, 0.2, 2**55 + 1, float("nan")], 1 / 3
        libm.feclearexcept(-1)
        with ranklap.region("counts"):
            for amount in amounts:
                ranklap.count("cells", amount)
        ranklap.metadata("third", third)
        print(libm.fetestexcept(-1))
    """
    assert python(script).stdout == "0\n"
    assert load(python.profile)["metadata"]["third"] == "0.333333333333333"
