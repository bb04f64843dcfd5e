"""The callers of samples in real processes, as `ranklap report` shows them."""

import collections
import json
import platform
import re
import shutil

import pytest
from pytest import approx

import harness
from features.samples.functions import HERE, function_rows
from profiles import load_valid, unwrapped
from wrapped import PROFILE, ranklap_run

CONFIG = f"{PROFILE},sample.interval=4ms"
STORED = harness.SOURCE / "tests/stored/7a45e51/all-options"
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86 assembly")


def folded(run, *options, path="profile.json"):
    """The number of samples of each stack."""
    stacks = collections.Counter()
    for line in run("ranklap", "report", path, "-f", "folded", *options).stdout.splitlines():
        stack, count = re.fullmatch(r"(\S.*) (\d+)", line).groups()
        stacks[stack] += int(count)
    return stacks


def count(stacks, pattern):
    return sum(number for stack, number in stacks.items() if re.search(pattern, stack))


def rows(text):
    """The numbers of a table's rows, by the indented name."""
    found = re.findall(r"^( *\S.*?)  +(\d+\.\d+(?: +\d+\.\d+)+)", text, re.MULTILINE)
    return {name: [float(word) for word in numbers.split()] for name, numbers in found}


def report(run, *options):
    text = run("ranklap", "report", "profile.json", *options).stdout
    assert max(map(len, text.splitlines())) <= 100
    return text


def test_a_program_without_annotations_has_its_callers_and_its_phases(run, program, tmp_path):
    run(*ranklap_run(program, CONFIG, program("callers_plain"), "phases", 480))

    stacks = folded(run)
    assert count(stacks, "^main;run_case;phases;step;solve;kernel") == approx(90, abs=8)
    assert count(stacks, "^main;run_case;phases;step;advect;kernel") == approx(30, abs=8)
    assert stacks.total() == sum(int(row["samples"]) for row in function_rows(run))

    phases = rows(report(run).partition("Main phases")[2])
    assert [name for name in phases if name[0] != " "] == ["solve", "advect"]
    _, share, uncertainty = phases["solve"]
    assert share == approx(75, abs=7)
    # On a busy machine, one signal may bring several samples, which are not independent.
    squared_ms = int(load_valid(tmp_path / "profile.json")["code"]["squared_ms"])
    independent = (4 * stacks.total()) ** 2 / squared_ms
    assert stacks.total() / 3 < independent <= stacks.total()
    assert uncertainty == approx(2 * (share * (100 - share) / independent) ** 0.5, rel=0.05)
    assert rows(report(run, "--call-tree"))["    solve"] == phases["solve"]

    libraries = report(run, "--libraries").splitlines()[2:-2]
    assert libraries[0].split()[0] == "callers_plain"
    assert sum(int(line.split()[1]) for line in libraries) == stacks.total()


def test_a_region_lies_between_the_function_that_began_it_and_those_it_calls(run):
    run("callers", "phases", 320, config=CONFIG)
    stacks = folded(run)
    assert count(stacks, "^main;run_case;phases;step;solve;kernel") == approx(60, abs=8)
    assert count(stacks, "^main;run_case;phases;step;transport;advect;kernel") == approx(20, abs=8)
    assert re.search(r"^    transport .*\(region\)$", report(run, "--call-tree"), re.MULTILINE)
    assert "Main phases" not in report(run)

    hidden = folded(run, "--exclude", "transport")
    assert count(hidden, ";step;advect;kernel") == count(stacks, "transport;advect;kernel")


def test_regions_that_share_a_stack_stand_above_it_and_their_names_stay_one_frame(run):
    run("callers", "named", config=CONFIG)
    stacks = folded(run)
    assert count(stacks, "stage;a,b;.*kernel") == approx(15, abs=5)
    assert count(stacks, "stage;level_2;.*kernel") == approx(15, abs=5)


@x86_only
def test_a_hard_stack_is_whole_or_cut_and_never_has_a_wrong_caller(run, program, tmp_path):
    run(*ranklap_run(program, CONFIG, program("callers_plain"), "stacks"))
    stacks = folded(run)

    arrays = "^large_arrays;.*qsort.*;compare;realigned;fixed_array;kernel"
    assert count(stacks, arrays) == approx(15, abs=5)
    assert count(stacks, "^main;run_case;stacks;recursion;even;.*kernel") == approx(16, abs=6)
    assert count(stacks, r"^\(cut\);handler;kernel") == approx(15, abs=5)
    for name in "no_entry", "empty_entry", "wrong_entry", "wild_entry":
        assert stacks[f"(cut);{name}"] == count(stacks, name) >= 5
    assert count(stacks, "phases") == 0
    assert 'under "(cut)"' in unwrapped(report(run, "--call-tree"))

    # All addresses are offsets in files.
    code = load_valid(tmp_path / "profile.json")["code"]
    addresses = [row[2] for row in code["callers"]] + [row[1] for row in code["outside_stacks"]]
    assert len(addresses) < 1000
    assert all(file in code["files"] and int(offset, 16) < 2**24 for file, offset in addresses)


@pytest.mark.asan
@pytest.mark.tsan
def test_callers_are_taken_inside_the_dynamic_linker_and_while_its_lock_is_held(run, tmp_path):
    run("callers", "locks", config=f"{PROFILE},sample.interval=1ms")
    regions = harness.regions_by_path(json.loads((tmp_path / "profile.json").read_text()))
    stacks = regions["other", "solve"]["stacks"]
    assert sum(row[2] for row in stacks if row[0] != "0") > sum(row[2] for row in stacks) / 2


def test_the_frames_of_a_missing_binary_are_a_cut(run, program, tmp_path):
    shutil.copy(program("callers_plain"), tmp_path / "app")
    run(*ranklap_run(program, CONFIG, "./app", "phases", 100))
    (tmp_path / "app").unlink()
    stacks = folded(run)
    assert count(stacks, r"^\(cut: in app\)") == approx(25, abs=5)
    assert "app is missing" in unwrapped(report(run, "--call-tree"))


def test_fortran_has_its_callers_above_an_automatic_array(run, program):
    flags = "-O2", "-fno-inline", "-fstack-arrays"
    run(harness.require("gfortran"), *flags, HERE / "automatic.f90", "-o", "model")
    run(*ranklap_run(program, CONFIG, "./model"))
    assert count(folded(run), "^main;.*ocean::step;ocean::mix") == approx(25, abs=6)


@pytest.mark.one_mpi
@pytest.mark.parametrize("options", ["", ",profile.mpi"])
def test_an_mpi_calls_time_is_seen_by_the_callers_of_its_wrapper(mpirun, run, program, options):
    config = f"{CONFIG},comm=world{options}"
    mpirun(2, *ranklap_run(program, config, program("callers_plain"), "job"))
    stacks = folded(run)
    pressure = stacks["main;run_case;job;pressure;global_sum;MPI_Allreduce"]
    energy = stacks["main;run_case;job;energy;global_sum;MPI_Allreduce"]
    assert pressure > energy > 0 and pressure + energy >= 0.95 * count(stacks, "MPI_Allreduce")
    by_caller = rows(report(run, "--call-tree").partition("MPI calls")[2])
    assert list(by_caller)[:3] == ["MPI_Allreduce", " global_sum", "  pressure"]


@x86_only
def test_code_without_a_symbol_or_an_unwind_entry_has_an_offset(run, program, tmp_path):
    (tmp_path / "lib.c").write_text(
        'void spin(long) __attribute__((visibility("hidden")));\n'
        "void work(long n) { spin(n); }\n"
        "int before(void) { return 3; }\n"
        '__asm__(".text; .hidden spin; .globl spin; spin: dec %rdi; jnz spin; ret");\n'
    )
    (tmp_path / "app.c").write_text("void work(long);\nint main(void) { work(300000000); }\n")
    compiler = harness.require("gcc")
    run(compiler, *"-O1 -fno-toplevel-reorder -shared -fPIC -s lib.c -o libx.so".split())
    run(compiler, "app.c", "./libx.so", "-o", "app")
    run(*ranklap_run(program, CONFIG, "./app"))
    assert function_rows(run)[0]["function"].startswith("libx.so+0x")
    assert count(folded(run), "before") == 0


def test_an_earlier_releases_samples_are_all_there_and_cut(run):
    stacks = folded(run, path=STORED)
    total = sum(int(row["samples"]) for row in function_rows(run, path=STORED))
    assert count(stacks, r"\(cut\)") == stacks.total() == total > 0
    text = run("ranklap", "report", STORED, "--call-tree", "--libraries").stdout
    assert "timestep" in text and "The samples have no callers" in text


@pytest.mark.full
def test_a_long_run_is_sampled_less_often_and_keeps_its_shares(run, tmp_path):
    run("callers", "phases", 40000, config=f"{PROFILE},profile.samples", timeout=600)
    stacks = folded(run)
    assert stacks.total() == approx(2400, rel=0.05)  # 1000 * (1 + ln 4)
    assert count(stacks, ";solve;") / stacks.total() == approx(0.75, abs=0.01)
    assert "No samples cover" not in report(run, "--call-tree")
