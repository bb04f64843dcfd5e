"""The place that a verdict names, and what it says of threads in libraries and runtimes."""

import re
from pathlib import Path

import pytest

import harness
from features.watchdog.saved_stacks import marked_lines
from verdicts import StuckJob

pytestmark = pytest.mark.only_on("main")

HERE = Path(__file__).parent
PROGRAM, LIBRARY = HERE / "in_libraries.c", HERE / "libraries.c"
AT = {**marked_lines(PROGRAM), **marked_lines(LIBRARY)}


def line(mark, source=PROGRAM):
    return f"({source.name}:{AT[mark]})"


def built(run, library, library_flags="", flags="-g", compiler="cc"):
    """A library whose name ends in .o is linked statically."""
    kind = "-c" if library.endswith(".o") else "-shared"
    run("cc", "-O2", "-fPIC", kind, *library_flags.split(), LIBRARY, "-o", library)
    words = (
        "-O2",
        "-fopenmp",
        *flags.split(),
        "-xc",
        PROGRAM,
        "-xnone",
        run.folder / library,
        "-o",
        "app",
    )
    run(run.build.mpicxx, *words, env={"OMPI_CXX": harness.require(compiler)})
    return run.folder / "app"


IN_ENDDEF = f"in set_up_file {line('set_up_file')}, which called ncmpi_enddef."


@pytest.mark.parametrize(
    "library, library_flags, flags, place",
    [
        ("libunknown.so", "", "-g", IN_ENDDEF),
        ("libpnetcdf.so", "-g", "-g", IN_ENDDEF),
        ("static.o", "-g -O0", "-g", IN_ENDDEF),
        ("libmodel.so", "-g", "-g", f"in move_block {line('move_block', LIBRARY)}."),
        ("libpnetcdf.so", "-g", "", "in set_up_file, which called ncmpi_enddef."),
        ("libmodel.so", "-s", "-s", "in move_block."),
    ],
)
def test_the_place_is_the_programs_innermost_line_or_name(
    mpirun, run, library, library_flags, flags, place
):
    app = built(run, library, library_flags, flags)
    StuckJob(mpirun, run, (1, app, "file")).wait_for_verdict("blocked", [0], place)


@pytest.fixture(scope="module")
def apps(build, tmp_path_factory):
    """GCC's runtime has no names for its inner functions. LLVM's is also Intel's."""
    runs = {name: harness.Runner(build, tmp_path_factory.mktemp(name)) for name in ("cc", "clang")}
    return {name: built(run, "libcuda.so.1", "-s", compiler=name) for name, run in runs.items()}


@pytest.fixture
def start(mpirun, run, apps):
    def start_case(name, compiler="cc", policy="active"):
        return StuckJob(mpirun, run, (1, apps[compiler], name), env={"OMP_WAIT_POLICY": policy})

    return start_case


TEAMS = {
    "worker-computes": ("busy", "is computing", f"in compute {line('compute')}"),
    "worker-sleeps": ("blocked", "is asleep", f"in doze {line('doze')}, which called sleep"),
    "clock": ("busy", "is computing"),
    "master-receives": ("deadlock", f"in receive {line('receive')}."),
    "idle-threads": ("deadlock", f"in receive {line('receive')}."),
}


@pytest.mark.parametrize("compiler", ["cc", *harness.only_in_full("clang")])
@pytest.mark.parametrize("name", TEAMS)
def test_a_thread_that_waits_for_its_team_never_decides_the_verdict(start, name, compiler):
    kind, *words = TEAMS[name]
    assert (
        "OpenMP" not in start(name, compiler).wait_for_verdict(kind, [0], *words)["verdict"]["text"]
    )


@pytest.mark.parametrize("compiler", ["cc", "clang"])
@pytest.mark.parametrize(
    "policy, kind, words", [("active", "busy", "spins"), ("passive", "blocked", "is asleep")]
)
def test_a_team_that_is_stuck_waits_in_openmp(start, compiler, policy, kind, words):
    job = start("lock", compiler, policy)
    verdict = job.wait_for_verdict(kind, [0], f"waits in OpenMP and {words}")["verdict"]
    assert re.search(re.escape(line("barrier")) + r", which called \w+_barrier", verdict["text"])


def test_a_thread_without_a_stack_does_not_hide_the_line_at_which_its_team_waits(start):
    start("worker-has-no-stack").wait_for_verdict("busy", [0], line("barrier"))


def test_a_thread_that_spins_in_a_driver_waits_for_the_gpu(start):
    place = f"in main {line('gpu')}, which called cuCtxSynchronize."
    start("gpu").wait_for_verdict("busy", [0], "waits in the GPU's driver", place)


def test_a_drivers_thread_in_the_programs_code_may_still_call_mpi(start):
    start("callback", policy="passive").wait_for_verdict("unknown", [], "is asleep, in doze")


def test_another_tools_function_is_not_yet_the_call_that_it_is_named_after(start):
    start("tool").wait_for_verdict("blocked", [0], f"in MPI_Barrier {line('tool')}")
