"""A source of regions is one new file, and one line in the list of features."""

import json
import shutil

import harness

PROGRAM = """
extern "C" void timer_start(const char*), timer_stop(const char*);
int main(void) {
  timer_start("dynamics");
  for (int i = 0; i < 3; ++i) timer_start("advect"), timer_stop("advect");
  timer_stop("dynamics");
}
"""


def test_a_file_and_a_line_give_an_option_with_help_and_regions_in_a_profile(run, tmp_path):
    features = tmp_path / "added/ranklap/features"
    features.mkdir(parents=True)
    shutil.copy(harness.SOURCE / "examples/extending/timer_source.hpp", features)
    listed = (harness.SOURCE / "include/ranklap/features/list.hpp").read_text()
    line = "#include <ranklap/features/timer_source.hpp>\n"
    (features / "list.hpp").write_text(listed.replace("// clang-format on", line))
    (tmp_path / "model.cpp").write_text(PROGRAM)
    sources = harness.SOURCE / "src/ranklap.cpp", "model.cpp"
    folders = "-Iadded", f"-I{harness.SOURCE}/include"
    clang = harness.require("clang++")  # It takes half the time of g++.
    run(clang, "-std=c++17", *folders, *sources, "-pthread", "-ldl", "-omodel", timeout=600)

    assert "Show the timers as regions." in run("./model", config="help").stderr
    run("./model", config="runtime-profile(output=off.json)")
    assert not (tmp_path / "off.json").exists()
    run("./model", config="runtime-profile(output=on.json,profile.timers)")
    regions = harness.regions_by_path(tmp_path / "on.json")
    calls = {path: region["calls"]["sum"] for path, region in regions.items()}
    assert calls == {("dynamics",): 1, ("dynamics", "advect"): 3}
    assert json.loads((tmp_path / "on.json").read_text())["metadata"]["timers"] == "shown"
