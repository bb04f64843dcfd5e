"""profile.samples in real processes. One sample stands for 4 ms of CPU time unless it is said."""

import json
import shutil
import signal

import pytest
from pytest import approx

import harness
from features.watchdog.saved_stacks import names, save_files, stalled, where
from features.samples.functions import AT, OUTSIDE, function_rows, samples
from profiles import load_valid, unwrapped
from wrapped import PROFILE, Profile, ranklap_run

CONFIG = f"{PROFILE},sample.interval=4ms"
WAYS = ["linked", "preloaded"]


def start(run, way, *arguments, config=CONFIG, **options):
    """Runs the annotated program, or the plain one under `ranklap run`."""
    if way == "linked":
        return run("sampled", *arguments, config=config, **options)
    plain = run.build.program("sampled_plain")
    return run("ranklap", "run", "-c", config, "--", plain, *arguments, **options)


def of_function(counts, function):
    return sum(count for (_, name), count in counts.items() if name == function)


def saved_samples(folder):
    """The samples of each path, read without the command, which the sanitizers' builds lack."""
    return {
        path: sum(row[1] for rows in region.get("samples", {}).values() for row in rows)
        for path, region in Profile(folder / "profile.json").regions.items()
    }


def problems(folder):
    return {p["kind"]: p["message"] for p in load_valid(folder / "profile.json")["problems"]}


@pytest.mark.parametrize("way", WAYS)
def test_functions_in_a_ratio_of_3_to_1_have_samples_in_that_ratio(run, tmp_path, way):
    assert start(run, way, "ratio", 600).stderr == ""

    counts = samples(run)
    solve, output = ("main > solve", "main > solve > output") if way == "linked" else [OUTSIDE] * 2
    assert counts[solve, "heavy"] / counts[solve, "light"] == approx(3, rel=0.05)
    assert counts[solve, "heavy"] == approx(1800 / 4, rel=0.05)
    assert counts[output, "other"] == approx(25, abs=8)
    assert sum(count for (path, _), count in counts.items() if path.endswith("sleep")) <= 2
    assert function_rows(run)[0]["source"] == f"sampled.cpp:{AT['spin']}"
    assert problems(tmp_path) == {}

    table = run("ranklap", "report", "profile.json", "--functions").stdout
    assert table.index(solve) < table.index("  heavy") < table.index("  light")
    assert f"sampled.cpp:{AT['spin']}, in spin" in table and "Note" not in table
    assert "ranklap report --functions" in run("ranklap", "report", "profile.json").stdout


@pytest.mark.parametrize("milliseconds", [1, 20])
def test_the_interval_sets_the_number_of_samples(run, milliseconds):
    start(run, "linked", "ratio", 100, config=f"{PROFILE},sample.interval={milliseconds}ms")
    assert sum(samples(run).values()) == approx(500 / milliseconds, rel=0.1)


@pytest.mark.parametrize("interval", ["0", "2h", "often"])
def test_a_bad_interval_is_refused(run, interval):
    result = run("ranklap", "check", f"runtime-profile,sample.interval={interval}", check=False)
    assert result.returncode == 1 and "sample.interval: expected a time" in result.stderr


def test_a_hidden_regions_samples_go_to_its_parent_and_other_channels_have_none(run, tmp_path):
    filtered = "runtime-profile(output=profile.json,sample.interval=4ms,exclude_regions=output)"
    start(run, "linked", "ratio", 10, config=f"{filtered},runtime-profile(output=plain.json)")
    assert samples(run)["main > solve", "other"] == approx(25, abs=8)
    assert "code" not in load_valid(tmp_path / "plain.json")
    assert '"samples"' not in (tmp_path / "plain.json").read_text()


def test_a_sample_stands_for_ten_milliseconds_by_default(run):
    start(run, "linked", "ratio", 100, config=f"{PROFILE},profile.samples")
    assert sum(samples(run).values()) == approx(50, rel=0.1)


@pytest.mark.asan
@pytest.mark.tsan
def test_a_threads_samples_go_to_its_own_region(run, tmp_path):
    start(run, "linked", "threads")
    assert saved_samples(tmp_path)["worker"] == approx(50, abs=12)


def test_a_thread_with_no_region_is_named_as_unsampled(run):
    start(run, "linked", "threads")
    assert of_function(samples(run), "light") == 0
    assert "No samples cover" in run("ranklap", "report", "profile.json", "--functions").stdout


def test_ranklap_run_samples_every_thread(run):
    start(run, "preloaded", "threads")
    counts = samples(run)
    assert (counts[OUTSIDE, "heavy"], counts[OUTSIDE, "light"]) == approx((50, 50), abs=12)

    start(run, "preloaded", "threads", config=f"{CONFIG},main_thread_only")
    assert sum(samples(run).values()) < 10


def test_the_timers_of_threads_that_have_ended_are_freed(run, tmp_path):
    # The limit counts all of the user's timers and pending signals.
    limit = [harness.require("prlimit"), "--sigpending=250"]
    run(*limit, run.build.program("sampled"), "short-threads", config=CONFIG)
    assert problems(tmp_path) == {}
    assert samples(run)["last", "heavy"] == approx(25, abs=8)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", ["system-calls", "own-timers"])
def test_the_programs_system_calls_and_timers_are_undisturbed(run, way, case):
    assert start(run, way, case, config=f"{PROFILE},sample.interval=100us").stderr == ""
    assert sum(samples(run).values()) > 1000


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "case",
    [["takes-signals", 4], ["takes-signals-late", 4], ["resets-signals"]],
    ids=lambda c: c[0],
)
def test_a_program_that_sets_up_its_signals_gets_none_of_ranklaps(run, way, case):
    result = start(run, way, *case)
    assert (result.stdout, result.stderr) == ("strays 0\n", "")
    assert of_function(samples(run), "heavy") == approx(25, abs=8)


def test_a_program_that_takes_the_signal_unnoticed_gets_one_at_most_and_is_told(run, tmp_path):
    result = start(run, "linked", "takes-signal-unnoticed")
    assert result.stdout in ("strays 0\n", "strays 1\n")
    assert "replaced the handler" in problems(tmp_path)["sample-signal"]


@pytest.mark.parametrize("way", WAYS)
def test_a_thread_is_not_sampled_while_it_blocks_the_signal(run, way):
    assert start(run, way, "blocks-signals").stdout == "strays 0\n"
    counts = samples(run)
    assert (of_function(counts, "heavy"), of_function(counts, "light")) == (approx(25, abs=8), 0)


@pytest.mark.parametrize("way", WAYS)
def test_a_borrowed_signal_that_someone_else_sends_has_its_default_action(run, way):
    result = start(run, way, "raises-signal", check=False)
    assert (result.stdout, result.returncode) == ("ignored\n", -(signal.SIGRTMAX - 4))


@pytest.mark.parametrize("way", WAYS)
def test_a_child_and_a_new_program_get_no_signal(run, way):
    assert start(run, way, "forks-and-execs").stdout == "done\n"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "before, case, words",
    [
        (["setarch", "--uname-2.6"], ["takes-signals", 99], "Set sample.signal=always"),
        (["prlimit", "--sigpending=0"], ["takes-signals", 99], "gave profile.samples no timer"),
        ([], ["takes-signals", 0], "uses or blocks SIGURG and every real-time signal"),
    ],
    ids=["old-kernel", "no-timers", "no-signal"],
)
def test_without_a_source_there_is_one_message_and_nothing_else_is_lost(
    run, program, tmp_path, way, before, case, words
):
    command = [program("sampled"), *case]
    if way == "preloaded":
        command = ranklap_run(program, CONFIG, *command)
    result = run(*before, *command, config=CONFIG)

    assert result.stdout == "strays 0\n"
    assert len(result.stderr.splitlines()) == 1 and words in result.stderr
    assert list(problems(tmp_path)) == ["sample-signal"]
    assert Profile(tmp_path / "profile.json").calls == {"work": 1}
    assert words in unwrapped(run("ranklap", "report", "profile.json", "--functions").stdout)
    assert of_function(samples(run), "heavy") == 0


def test_an_option_allows_samples_on_an_old_kernel(run, program, tmp_path):
    config = f"{CONFIG},sample.signal=always"
    run("setarch", "--uname-2.6", program("sampled"), "resets-signals", config=config)
    assert "sent it all the same" in problems(tmp_path)["sample-signal"]
    assert samples(run)["work", "heavy"] == approx(25, abs=8)


@pytest.mark.asan
def test_a_full_table_of_addresses_is_a_problem(run, tmp_path):
    start(run, "linked", "many-paths", config=f"{CONFIG},sample.max_addresses=16")
    assert "Raise sample.max_addresses" in problems(tmp_path)["max-addresses"]


def test_past_the_limit_samples_are_counted_without_their_addresses(run):
    start(run, "linked", "many-paths", config=f"{CONFIG},sample.max_addresses=16")
    assert len(function_rows(run)) <= 16
    counts = samples(run)
    assert sum(counts.values()) == approx(75, abs=12)
    assert of_function(counts, "(addresses that were left out)") > 20


def test_libraries_that_were_unloaded_from_one_address_keep_their_own_samples(run, tmp_path):
    # Libraries with the same code would have the same build id.
    for name, length in {"first": 200000, "other": 200001}.items():
        loop = f'for (int i = 0; i < {length}; ++i) __asm__ volatile("");'
        source = f"static void {name}(void) {{ {loop} }}\nvoid run(void) {{ {name}(); }}\n"
        (tmp_path / f"{name}.c").write_text(source)
        run(harness.require("cc"), "-shared", "-fPIC", f"{name}.c", "-o", f"lib{name}.so")

    addresses = start(run, "linked", "plugins", "./libfirst.so", "./libother.so").stdout.split()

    assert addresses[0] == addresses[1]
    counts = samples(run)
    assert (counts["main", "first"], counts["main", "other"]) == approx((25, 25), abs=8)
    assert {"libfirst.so", "libother.so"} <= {row["source"] for row in function_rows(run)}


def test_a_stripped_missing_or_rebuilt_binary_is_handled_as_where_does(run, program, tmp_path):
    (tmp_path / "kept").mkdir()
    shutil.copy(program("sampled"), tmp_path / "kept/app")
    run("strip", "-o", "app", "kept/app")
    run("./app", "ratio", 30, config=CONFIG)

    stripped = [row for row in function_rows(run) if row["path"] == "main > solve"][0]
    assert stripped["function"].startswith("app+0x")
    assert int(stripped["samples"]) == approx(22, abs=8)

    for change, words in [(["cp", program("sampled_plain")], "rebuilt"), (["rm"], "is missing")]:
        run(*change, "app")
        table = run("ranklap", "report", "profile.json", "--functions").stdout
        assert "(in app)" in table and words in unwrapped(table) and "heavy" not in table
        assert samples(run, "--binaries", "kept")["main > solve", "heavy"] == approx(22, abs=8)


def test_a_wrapper_script_writes_no_profile_over_its_programs(run, program, tmp_path):
    run(*ranklap_run(program, CONFIG, "sh", "-c", f"{program('sampled')} resets-signals; true"))
    assert [path.name for path in tmp_path.iterdir()] == ["profile.json"]
    assert samples(run)["work", "heavy"] == approx(25, abs=8)


def test_the_watchdog_saves_the_samples_and_still_gets_the_stack(run, program, tmp_path):
    stalled(run, program("sampled"), "hangs", config="watchdog(stall=500ms),profile.samples")
    assert samples(run, path=save_files(tmp_path)[0])["main", "heavy"] > 0
    assert "heavy" in names(where(run)["groups"][0]["frames"])


@pytest.mark.one_mpi
@pytest.mark.parametrize("bound", [True, False], ids=["one-profile", "rank-files"])
def test_ranks_merge_although_their_load_addresses_differ(mpirun, run, program, tmp_path, bound):
    if bound:
        result = mpirun(2, "sampled", "job", config=f"{CONFIG},comm=world,mpi.pcontrol")
        path, region = tmp_path / "profile.json", "solve"
    else:
        config = "runtime-profile,sample.interval=4ms,mpi.pcontrol"
        result = mpirun(2, *ranklap_run(program, config, program("sampled_plain"), "job"))
        (folder,) = tmp_path.glob("ranklap-*")
        path, region = tmp_path / "merged.json", OUTSIDE
        run("ranklap", "merge", folder, "-o", path)

    assert len(set(result.stdout.split())) == 2
    counts = samples(run, path=path)
    assert (counts[region, "heavy"], counts[region, "light"]) == approx((100, 50), abs=15)
    assert counts[region, "other"] == 0  # It ran while MPI_Pcontrol had paused the recording.
    files = [file["path"] for file in load_valid(path)["code"]["files"].values()]
    assert len(files) == len(set(files))


def test_the_top_functions_of_lammps_are_its_forces_and_its_neighbour_lists(run, program, tmp_path):
    script = (harness.SOURCE / "tests/tools/preload/melt.lammps").read_text()
    (tmp_path / "melt.in").write_text(script.replace("run 50", "run 1000"))
    lammps = [harness.require("lmp"), "-log", "none", "-in", "melt.in"]
    run(*ranklap_run(program, CONFIG, *lammps), env={"OMPI_MCA_ess_singleton_isolated": "1"})
    own = [name for (_, name), _ in samples(run).most_common() if name.startswith("LAMMPS_NS::")]
    assert own[0] == "LAMMPS_NS::PairLJCut::compute"
    assert own[1].startswith("LAMMPS_NS::NPair") and own[1].endswith("::build")
    assert json.loads((tmp_path / "profile.json").read_text())["problems"] == []
