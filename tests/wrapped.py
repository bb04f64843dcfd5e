"""What the tests of the MPI wrappers, the Kokkos tool and `ranklap run` have in common."""

import json
import re

from harness import SOURCE, regions_by_path

PROFILE = "runtime-profile,output=profile.json"


def ranklap_run(program, config, *command):
    """The words that start `command` under `ranklap run`, with this build's preload library."""
    library = program("ranklap-preload")
    return [program("ranklap"), "run", "--library", library, "-c", config, "--", *command]


def link_bridge(run, build, program, name):
    """Compiles a bridge for a static library, and returns what the link line needs for it."""
    (package,) = build.folder.rglob(f"ranklap-{name}.pc")
    wraps = re.search(r"^Libs: (.*)", package.read_text(), re.MULTILINE)[1]
    run(build.cxx, "-std=c++17", "-c", f"-I{SOURCE}/include", SOURCE / f"src/bridges/{name}.cpp")
    runtime = program("ranklap").parent.parent / "lib/libranklap.so"
    rpath = f"-Wl,-rpath,{runtime.parent}"
    return f"{name}.o", wraps, "-Wl,--no-as-needed", runtime, rpath, "-lstdc++"


class Profile:
    def __init__(self, path):
        self.json = json.loads(path.read_text())
        self.regions = {"/".join(p): r for p, r in regions_by_path(self.json).items()}
        self.calls = {path: region["calls"]["sum"] for path, region in self.regions.items()}
        self.problems = {problem["kind"]: problem["message"] for problem in self.json["problems"]}

    def counter(self, name):
        """The sum over ranks of a counter, for each path that has it."""
        counters = {path: region.get("counters", {}) for path, region in self.regions.items()}
        return {path: own[name]["sum"] for path, own in counters.items() if name in own}

    def by_rank(self, measure):
        return dict(self.json["measures"][measure]["per_rank"])


def assert_times_agree(ours, theirs):
    """Compares seconds by name. In two, the rank may have lost its core between the two clocks."""
    pairs = {name: (ours[name], seconds) for name, seconds in theirs.items()}
    apart = {name: (a, b) for name, (a, b) in pairs.items() if abs(a - b) > 0.05 * b + 0.005}
    assert len(apart) <= 2, apart


def ring_calls(ranks):
    """The calls of `mpi_calls ring`."""
    once = ["MPI_Init", "ring", "ring/MPI_Allreduce", "MPI_Finalize"]
    return {**dict.fromkeys(once, ranks), "ring/MPI_Sendrecv": 5 * ranks}
