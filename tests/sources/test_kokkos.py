"""profile.kokkos with the real Kokkos: under `ranklap run`, and linked as ranklap::kokkos."""

import pytest

from wrapped import PROFILE, Profile, ranklap_run

CONFIG = f"{PROFILE},profile.kokkos"
STENCIL = "timestep/diffuse/stencil"

# Kokkos's side of the tool interface, for a device whose kernel runs on until the next fence. The
# Serial backend has finished every kernel at once, so a fence shows nothing there.
SLOW_DEVICE = """
import ctypes as c, os, time
tool = c.CDLL(os.environ["KOKKOS_TOOLS_LIBS"])
Fence = c.CFUNCTYPE(None, c.c_uint32)
class Actions(c.Structure):
    _fields_ = [("fence", Fence), ("reserved", c.c_void_p * 31)]
queued = []
def fence(device):
    while queued:
        time.sleep(queued.pop())
actions, kokkos_fences, kernel = Actions(Fence(fence)), c.c_bool(True), c.c_uint64()
tool.kokkosp_init_library(0, 0, 0, None)
tool.kokkosp_request_tool_settings(1, c.byref(kokkos_fences))
tool.kokkosp_provide_tool_programming_interface(1, actions)
tool.kokkosp_begin_parallel_for(b"kernel", 0, c.byref(kernel))
queued.append(0.2)
tool.kokkosp_end_parallel_for(kernel)
print(kokkos_fences.value, len(queued))
"""


@pytest.fixture(params=["linked", "preloaded"])
def launch(request, run, program):
    def start(config, **options):
        if request.param == "linked":
            return run("kokkos_diffusion", config=config, **options)
        return run(*ranklap_run(program, config, program("kokkos_kernels")), **options)

    return start


def test_an_unmodified_program_gives_exact_counts_and_its_peak_memory(run, program, tmp_path):
    result = run(*ranklap_run(program, CONFIG, program("kokkos_kernels")))
    assert (result.stdout, result.stderr) == ("total 12000\n", "")
    profile = Profile(tmp_path / "profile.json")
    own = {path: calls for path, calls in profile.calls.items() if "Kokkos::" not in path}
    assert own == {
        "step": 3,
        "step/add": 12,
        "step/total": 3,
        "step/prefix": 3,
        "step/deep_copy a (Host) to b (Host)": 3,
        "last fence": 1,
    }
    # Kokkos adds a header to each allocation. "b" came after "scratch" had gone.
    assert 4_008_000 <= profile.by_rank("kokkos.highwatermark.Host")[0] < 4_012_000
    assert profile.problems == {}


def test_a_linked_programs_kernels_lie_under_its_own_regions(run, tmp_path):
    run("kokkos_diffusion", config=CONFIG)
    profile = Profile(tmp_path / "profile.json")
    assert (profile.calls[STENCIL], profile.calls["total_heat/sum"]) == (20, 1)
    assert 320_000 <= profile.by_rank("kokkos.highwatermark.Host")[0] < 400_000
    assert profile.problems == {}


def test_a_linked_program_under_ranklap_run_counts_each_kernel_once(run, program, tmp_path):
    result = run(*ranklap_run(program, CONFIG, program("kokkos_diffusion")))
    profile = Profile(tmp_path / "profile.json")
    assert {p: n for p, n in profile.calls.items() if p.endswith("stencil")} == {STENCIL: 20}
    assert 320_000 <= profile.by_rank("kokkos.highwatermark.Host")[0] < 400_000
    assert (profile.problems, result.stderr) == ({}, "")


def test_without_profile_kokkos_no_kernel_is_shown(run):
    report = run("kokkos_diffusion", config="runtime-report").stderr
    assert "diffuse" in report
    assert "stencil" not in report and "kokkos." not in report


@pytest.mark.parametrize("option, shown", [("", "off"), ("kokkos.fence", "on")])
def test_the_report_says_whether_kernels_were_fenced(launch, option, shown):
    assert f"\nkokkos.fence: {shown};" in launch(f"runtime-report,profile.kokkos,{option}").stderr


def test_a_kernel_is_waited_for_only_with_kokkos_fence(run, program, tmp_path):
    python = ["/usr/bin/python3", "-c", SLOW_DEVICE]
    assert run(*ranklap_run(program, CONFIG, *python)).stdout == "False 1\n"
    fenced = run(*ranklap_run(program, f"{CONFIG},kokkos.fence", *python))
    assert fenced.stdout == "False 0\n"
    kernel = Profile(tmp_path / "profile.json").regions["kernel"]
    assert 0.19 < kernel["inclusive_ns"]["max"] / 1e9 < fenced.seconds


def test_another_tool_is_left_in_place_and_named(launch, program):
    other = program("other_kokkos_tool")
    result = launch("runtime-report,profile.kokkos", env={"KOKKOS_PROFILE_LIBRARY": other})
    assert "the other tool saw" in result.stdout
    assert f"it has another ({other}); left that in place" in result.stderr


def test_a_tool_from_the_command_line_replaces_ranklaps_and_the_report_says_so(run, program):
    option = f"--kokkos-tools-library={program('other_kokkos_tool')}"
    result = run("kokkos_diffusion", option, config="runtime-report,profile.kokkos")
    assert "the other tool saw stencil" in result.stdout
    assert "Problem (kokkos-other-tool)" in result.stderr


@pytest.mark.parametrize("channel", ["nvtx", "runtime-report"])
def test_kernels_are_nvtx_ranges_in_nsight_systems(nsys, channel):
    ranges = nsys("kokkos_diffusion", config=f"{channel},profile.kokkos").ranges()
    assert sum(r["path"] == tuple(STENCIL.split("/")) for r in ranges) == 20


def test_kernels_whose_names_differ_only_past_max_name_are_kept_apart(run, program, tmp_path):
    run(*ranklap_run(program, f"{CONFIG},max_name=6", program("kokkos_kernels")))
    profile = Profile(tmp_path / "profile.json")
    cut = [region for region in profile.regions.values() if region.get("short_name") == "Kokkos"]
    # Each of the three views is filled with zeros by a kernel that has the view's name at its end.
    assert len({region["name"] for region in cut if region["parent"] is None}) >= 3
    assert "max-name" in profile.problems
