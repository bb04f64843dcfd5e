"""profile.gptl, and with it what all bridges share, against a stand-in for GPTL."""

import collections
import json
import random
import re
import shutil
import sys

import pytest

from wrapped import PROFILE, Profile, link_bridge, ranklap_run

CONFIG = f"{PROFILE},profile.gptl"
NAP_NS = 2e6


@pytest.fixture
def model(run, program, tmp_path):
    """Runs the words of gptl_model.c, and checks that the program sees what it does alone."""

    def run_words(words, options="", linked=False):
        alone = run("gptl_model", *words.split())
        calls = {name: row[0] for name, row in own_table(tmp_path).items()}
        config = f"{CONFIG},{options}"
        if linked:
            result = run("gptl_model_linked", *words.split(), config=config)
        else:
            result = run(*ranklap_run(program, config, program("gptl_model"), *words.split()))
        assert (result.stdout, result.stderr) == (alone.stdout, "")
        assert {name: row[0] for name, row in own_table(tmp_path).items()} == calls
        return Profile(tmp_path / "profile.json")

    return run_words


def own_table(folder):
    rows = map(str.split, (folder / "timing.txt").read_text().splitlines())
    return {name: (int(calls), int(ns)) for name, calls, ns in rows}


def by_name(profile, field):
    totals = collections.Counter()
    for region in profile.regions.values():
        totals[region["name"]] += region[field]["max"]
    return totals


@pytest.mark.parametrize("linked", [False, True])
def test_each_function_makes_one_region_without_fortrans_padding(model, linked):
    words = " ".join(f"{each}+{each}_name {each}-{each}_name" for each in "chfgFH")
    profile = model(f"c+run {words} {words} F-run", linked=linked)
    assert profile.calls == {"run": 1, **{f"run/{each}_name": 2 for each in "chfgFH"}}
    assert {region["kind"] for region in profile.regions.values()} == {"gptl"}
    assert profile.problems == {}


@pytest.mark.parametrize("linked", [False, True])
def test_what_gptl_does_not_time_is_no_region(model, linked):
    too_long = "x" * 70
    words = f"c-never c+a disable c+b c-b c-a enable c+c c-c c-c c+{too_long} given c-a c+d c-d"
    profile = model(words, linked=linked)
    assert profile.calls == {"a": 1, "a/c": 1, "d": 1}
    assert list(profile.problems) == ["ignored-call"]


def test_threads_have_their_own_timers_and_prefixes(model):
    team = "{ c+a prefix=t: h+b c-b prefix= c-a }"
    profile = model(f"prefix=o: c+run {team} c-run prefix= c+end c-end", "openmp.nest=false")
    assert by_name(profile, "calls") == {"o:run": 1, "o:a": 3, "o:t:b": 3, "end": 1}
    assert not any(region["open"] for region in profile.regions.values())


def test_a_teams_timers_nest_under_the_one_around_it(model):
    profile = model("c+run { c+a c+b c-a c-b c+run c-run } c-run", "openmp.nest")
    assert profile.calls == {"run": 2, "run/a": 3, "run/a/b": 3, "run/run": 2}


def test_a_timer_that_outlasts_the_one_around_it_keeps_its_call_and_time(model, tmp_path):
    profile = model("c+a c+b 2ms c-a 2ms 2ms c-b c+next c-next", "event-trace(output=trace.json)")
    assert (profile.calls, profile.problems) == ({"a": 1, "a/b": 1, "next": 1}, {})
    times = by_name(profile, "inclusive_ns")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = sorted((e["ts"], e["name"], 1000 * e["dur"]) for e in events if e["ph"] == "X")
    assert [name for _, name, _ in slices] == ["a", "b", "b", "next"]
    assert slices[0][2] == pytest.approx(times["a"], rel=0.01)
    assert slices[1][2] + slices[2][2] == pytest.approx(times["b"], rel=0.01)
    assert times["b"] >= 0.99 * 3 * NAP_NS


@pytest.mark.parametrize(
    "options", ["", "overhead=1%", "loop-report(output=loops.txt),event-trace(output=t.json)"]
)
def test_timers_may_overlap_the_programs_own_regions(run, tmp_path, options):
    run("timers_and_scopes", config=f"{CONFIG},{options}")
    profile = Profile(tmp_path / "profile.json")
    waiting = "step/post/exchange/wait"
    paths = ["step", "step/post", "step/post/exchange", waiting, f"{waiting}/unpack", "step/rest"]
    paths += ["step/rest/both", "step/rest/both/both"]
    levels = {"/".join(["descend"] * depth): 1 for depth in range(1, 13)}
    assert profile.calls == {**levels, **dict.fromkeys(paths, 5000)}
    assert set(profile.problems) <= {"estimated-loop"}


def test_recursion_and_missing_stops_do_not_deepen_the_tree(model):
    recursion = "c+deep " * 600 + "c-deep " * 600
    profile = model(recursion + "c+step c+forgotten c+work c-work c-step " * 600)
    expected = ["deep", "step", "step/forgotten", "step/forgotten/work"]
    assert profile.calls == dict.fromkeys(expected, 600)


@pytest.mark.parametrize(
    "seed, options",
    enumerate(["", "event-trace(output=trace.json)", "profile.cpu", "max_paths=100000"]),
)
def test_timers_in_any_order_agree_with_gptls_own_table(model, tmp_path, seed, options):
    rng = random.Random(seed)
    levels, least_ns, words = collections.Counter(), collections.Counter(), []
    for step in range(400):
        name, sign = rng.choice("abcde"), rng.choice("+--")
        levels[name] = max(levels[name] + (1 if sign == "+" else -1), 0)
        words.append(f"{rng.choice('cfF')}{sign}{name}")
        if step % 20 == 0:
            words.append("2ms")
            least_ns.update({name: NAP_NS for name in +levels})
    words += [f"c-{name}" for name in levels.elements()]
    profile = model(" ".join(["c+run", *words, "c-run"]), options, linked=seed == 3)

    table, times = own_table(tmp_path), by_name(profile, "inclusive_ns")
    assert by_name(profile, "calls") == {name: calls for name, (calls, _) in table.items()}
    # Each region lies inside GPTL's own readings of its clock.
    assert all(0.99 * least_ns[name] <= times[name] <= 1.01 * ns for name, (_, ns) in table.items())
    assert sum(by_name(profile, "self_ns").values()) == pytest.approx(times["run"], rel=0.001)
    assert not any(region["open"] for region in profile.regions.values())


def test_timers_past_a_limit_are_counted_and_named(run, tmp_path):
    words = "c+a c+b c+c c+d c+a c-b c-a c-c c-a c-d c+e c-e".split()
    run("gptl_model_linked", *words, config=f"{CONFIG},max_depth=2")
    profile = Profile(tmp_path / "profile.json")
    assert profile.calls == {"a": 2, "a/b": 1, "a/b/(past max_depth)": 1, "e": 1}
    assert list(profile.problems) == ["max-depth"]


def test_the_watchdog_names_the_timers_that_are_running(run, program):
    words = "c+run c+stopped c+stuck c-stopped hang".split()
    config = "watchdog(stall=200ms),profile.gptl"
    job = run.start(*ranklap_run(program, config, program("gptl_model"), *words))
    job.wait_until(lambda: "in run > stuck" in job.stderr)


@pytest.mark.full
def test_timers_are_nvtx_ranges(nsys, program):
    words = "c+a c+b c-a c-b".split()
    capture = nsys(*ranklap_run(program, "nvtx,profile.gptl", program("gptl_model"), *words))
    assert sorted(each["path"] for each in capture.ranges()) == [("a",), ("a", "b"), ("b",)]


PLUGINS = """
import ctypes, os
for name in "one", "two":
    words = (ctypes.c_char_p * 4)(b"model", f"c+{name}".encode(), f"F-{name}".encode())
    assert ctypes.CDLL(f"./{name}.so").main(3, words) == 0
    print(open("timing.txt").read().split()[:2])
"""


def test_each_plugin_behind_a_script_keeps_its_own_gptl(run, program, tmp_path):
    for name in "one", "two":
        shutil.copy(program("gptl_plugin"), tmp_path / f"{name}.so")
    script = "bash", "-c", '/bin/true; "$0" -c "$1"; true', sys.executable, PLUGINS
    result = run(*ranklap_run(program, CONFIG, *script))
    assert (result.stdout, result.stderr) == ("['one', '1']\n['two', '1']\n", "")
    assert Profile(tmp_path / "profile.json").calls == {"one": 1, "two": 1}


def test_a_linked_bridge_and_a_preloaded_one_count_a_call_once(run, program, tmp_path):
    run(*ranklap_run(program, CONFIG, program("gptl_model_linked"), "c+a", "c-a"))
    profile = Profile(tmp_path / "profile.json")
    assert (profile.calls, profile.problems) == ({"a": 1}, {})


SPLIT_JOB = """
int GPTLstart(const char*), GPTLstop(const char*), GPTLenable(void);
int main(void) { return GPTLenable() + GPTLenable() + GPTLstart("a") + GPTLstop("a"); }
"""


def test_a_static_gptl_with_a_file_for_each_function_gets_its_calls(run, build, program, tmp_path):
    names = "GPTLstart", "GPTLstop", "GPTLenable"
    for name in names:
        code = f'#include <stdio.h>\nint {name}() {{ return puts("{name}") < 0; }}'
        (tmp_path / f"{name}.c").write_text(code)
    (tmp_path / "job.c").write_text(SPLIT_JOB)
    run("cc", "-c", "job.c", *(f"{name}.c" for name in names))
    run("ar", "rcs", "libgptl.a", *(f"{name}.o" for name in names))
    link = "cc", "job.o", *link_bridge(run, build, program, "gptl"), "libgptl.a", "-o", "job"

    run(*link)
    result = run("./job", config=CONFIG)
    assert result.stdout.split() == ["GPTLstart", "GPTLstop"]
    assert Profile(tmp_path / "profile.json").calls == {"a": 1}
    (line,) = run("./job").stderr.splitlines()
    run(*link, re.search(r"Link with (\S+)\.", line)[1])
    result = run("./job")
    assert (result.stdout.split(), result.stderr) == (["GPTLenable"] * 2 + [*names[:2]], "")


PROBE = """
__attribute__((weak)) int GPTLinitialize(void), GPTLstart(const char*), GPTLstop(const char*);
int main(void) { return GPTLstart ? GPTLinitialize() + GPTLstart("a") + GPTLstop("a") : 7; }
"""


def test_a_program_that_asks_whether_it_has_gptl_gets_the_true_answer(run, program, tmp_path):
    (tmp_path / "probe.c").write_text(PROBE)
    run("cc", "-fPIE", "-pie", "probe.c", "-o", "without")
    library = program("gptl_shared")
    flags = "-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}"
    run("cc", "-fPIE", "-pie", "probe.c", *flags, "-o", "with")
    assert run(*ranklap_run(program, CONFIG, "./without"), check=False).returncode == 7
    run(*ranklap_run(program, CONFIG, "./with"))
    assert Profile(tmp_path / "profile.json").calls == {"a": 1}


def test_a_bridge_is_preloaded_only_for_its_option_and_needs_no_cxx_library(run, program):
    def preloaded(config):
        return run(*ranklap_run(program, config, "printenv", "LD_PRELOAD")).stdout.strip()

    assert "libranklap-bridge" not in preloaded("runtime-report,profile.gptl=false")
    bridges = [path for path in preloaded(CONFIG).split(":") if "libranklap-bridge" in path]
    assert [path.rpartition("-")[2] for path in bridges] == ["gptl.so"]
    for bridge in program("ranklap-preload").parent.glob("libranklap-bridge-*.so"):
        assert "libstdc++" not in run("readelf", "-d", bridge).stdout


def test_an_option_that_can_show_nothing_says_so_in_one_line(run, program):
    static = run(*ranklap_run(program, CONFIG, program("gptl_model_static"), "c+a", "c-a"))
    assert static.stderr == (
        "ranklap: profile.gptl saw no timer. "
        "If the program has a static GPTL, link ranklap::gptl.\n"
    )
    (absent,) = run(
        "gptl_model_linked", "2ms", config=f"{PROFILE},profile.drhook"
    ).stderr.splitlines()
    assert "profile.drhook needs its bridge" in absent
