"""What must compile, what must not, and the rules on what a header may include."""

import re
from pathlib import Path

import pytest

import harness

INCLUDE = harness.SOURCE / "include"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]

ANNOTATED = """
#include <ranklap/annotate.hpp>
#include <string>
#include <string_view>
template <class T> T twice(T x) { RANKLAP_FUNCTION(); return x + x; }
int step(int i, unsigned long big, const std::string& name, std::string_view view) {
  RANKLAP_FUNCTION();
  RANKLAP_SCOPE("one"); RANKLAP_SCOPE("on the same line");
  RANKLAP_ITERATION("signed", i);
  RANKLAP_ITERATION("unsigned", big);
  const ranklap::Scope a{name};
  const ranklap::Scope b{view};
  const ranklap::Scope c{name.c_str()};
  ranklap::begin_region(name);
  ranklap::end_region(view);
  RANKLAP_COUNT("cells", big);
  ranklap::add_count(view, big);
  [i] { RANKLAP_COUNT("captured", i); }();
  [] { RANKLAP_SCOPE("in a lambda"); }();
  [] { RANKLAP_FUNCTION(); [](auto) { RANKLAP_FUNCTION(); }(1); }();
  [i] { RANKLAP_ITERATION("captured", i); }();
  const int site = i;
  RANKLAP_SCOPE("beside a variable of the user's");
  return twice(site);
}
"""

USES_RUNTIME = """
#include <ranklap/mpi.hpp>
void report(MPI_Comm comm) {
  ranklap::metadata("key", "value");
  ranklap::bind_communicator(comm, "name").collective_flush();
  ranklap::MpiChannelManager channels{comm};
  if (channels.add("runtime-report")) channels.start();
  ranklap::environment().flush();
}
"""

NVTX = "#include <nvtx3/nvToolsExt.h>\n"
USES_NVTX = 'void mark() { nvtxMarkA("mine"); }\n'


@pytest.fixture
def compile_text(run, tmp_path):
    def compile_text(text, *flags, compiler="g++", name="case.cpp", check=True):
        (tmp_path / name).write_text(text)
        command = [harness.require(compiler), "-std=c++17", f"-I{INCLUDE}", name, *flags]
        return run(*command, check=check, timeout=300, env={"LC_ALL": "C"})

    return compile_text


@pytest.fixture
def mpi_and_nvtx(build, run):
    """Flags that put both in reach, as system headers."""
    assert build.nvtx_include, "this build found no NVTX"
    wrapper = run(build.mpicxx, "-show").stdout.split()
    folders = [word[2:] for word in wrapper if word.startswith("-I")] + [build.nvtx_include]
    return ["-DOMPI_SKIP_MPICXX"] + [word for f in folders for word in ("-isystem", f)]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize(
    "flags", ["-std=c++17 -fno-exceptions -fno-rtti", "-std=c++20 -fopenmp", "-DRANKLAP_DISABLE"]
)
def test_annotations_compile_without_a_warning(compile_text, compiler, flags):
    result = compile_text(ANNOTATED, "-fsyntax-only", *STRICT, *flags.split(), compiler=compiler)
    assert result.stderr == ""


# This is the recipe in docs/annotations.md.
IN_CONSTEXPR = """
#include <ranklap/annotate.hpp>
constexpr int cube(int x) {
  if (!__builtin_is_constant_evaluated()) ranklap::begin_region("cube");
  const int result = x * x * x;
  if (!__builtin_is_constant_evaluated()) ranklap::end_region("cube");
  return result;
}
static_assert(cube(2) == 8);
"""

OTHER_MACROS = """
#include <ranklap/ranklap.h>
#include <ranklap/compat/caliper/cali_macros.h>
void step(const char* name, int i) {
  CALI_CXX_MARK_FUNCTION; [] { CALI_CXX_MARK_FUNCTION; }();
  CALI_CXX_MARK_SCOPE(name); [name] { CALI_CXX_MARK_SCOPE(name); }();
  CALI_CXX_MARK_LOOP_BEGIN(outer, "outer");
  [&] { CALI_CXX_MARK_LOOP_ITERATION(outer, i); { CALI_CXX_MARK_LOOP_ITERATION(outer, i); } }();
  CALI_CXX_MARK_LOOP_END(outer);
  CALI_MARK_LOOP_BEGIN(inner, "inner");
  [&] { CALI_MARK_ITERATION_BEGIN(inner, i); CALI_MARK_ITERATION_END(inner); }();
  CALI_MARK_LOOP_END(inner);
  [name, i] { ranklap_begin_iteration(name, i); }();
  [name, i] { ranklap_add_count(name, i); }();
}
"""


@pytest.mark.parametrize("compiler, flag", [("g++", "-O0"), ("clang++", "-DRANKLAP_DISABLE")])
def test_the_other_macros_and_a_constexpr_function_compile_without_a_warning(
    compile_text, compiler, flag
):
    flags = "-fsyntax-only", "-DRANKLAP_NO_MPI", flag, *STRICT
    assert compile_text(IN_CONSTEXPR + OTHER_MACROS, *flags, compiler=compiler).stderr == ""


# The runtime is slow to compile, so each case varies several things at once.
@pytest.mark.parametrize(
    "compiler, flags, text",
    [
        ("g++", "-std=c++20 -fno-exceptions", NVTX + USES_RUNTIME + USES_NVTX),
        ("clang++", "-std=c++17 -fno-exceptions", USES_RUNTIME + NVTX + USES_NVTX),
        ("clang++", "-std=c++20 -DNVTX_DISABLE", NVTX + USES_RUNTIME + USES_NVTX),
        ("g++", "-std=c++17 -DRANKLAP_DISABLE -DRANKLAP_NO_NVTX", USES_RUNTIME),
    ],
    ids=["NVTX before", "NVTX after", "NVTX_DISABLE", "RANKLAP_DISABLE"],
)
def test_the_runtime_compiles_without_a_warning(compile_text, mpi_and_nvtx, compiler, flags, text):
    flags = ["-fsyntax-only", *STRICT, *mpi_and_nvtx, *flags.split()]
    assert compile_text(text + ANNOTATED, *flags, compiler=compiler).stderr == ""


KERNEL = """
__global__ void kernel() {}
void launch() { RANKLAP_FUNCTION(); kernel<<<1, 1>>>(); }
"""


@pytest.mark.parametrize(
    "standard, text",
    [pytest.param("17", USES_RUNTIME + ANNOTATED, marks=pytest.mark.full), ("20", ANNOTATED)],
    ids=["all", "light"],
)
def test_nvcc_compiles_it_without_a_warning(compile_text, mpi_and_nvtx, standard, text):
    flags = [f"-std=c++{standard}", "--cuda", "-Werror=all-warnings", *mpi_and_nvtx]
    result = compile_text(text + KERNEL, *flags, compiler="nvcc", name="case.cu")
    assert "warning #" not in result.stderr


def test_a_disabled_file_evaluates_nothing_and_mixes_with_enabled_ones(
    compile_text, build, run, tmp_path
):
    (tmp_path / "disabled.cpp").write_text(
        """
        #define RANKLAP_DISABLE
        #include <ranklap/annotate.hpp>
        int evaluated() {
          int count = 0;
          RANKLAP_FUNCTION();
          RANKLAP_SCOPE("off");
          RANKLAP_ITERATION("off", ++count);
          RANKLAP_COUNT("off", ++count);
          ranklap::add_count("off", 1);
          const ranklap::Scope scope{"off"};
          ranklap::begin_region("off");
          ranklap::end_region("off");
          return count;
        }"""
    )
    enabled = """
        #include <ranklap/annotate.hpp>
        int evaluated();
        int main() {
          const ranklap::Scope scope{"on"};
          ranklap::begin_region("also on");
          const int count = evaluated();
          ranklap::end_region("also on");
          return count;
        }"""
    runtime = [
        "-Wl,--no-as-needed",
        build.folder / "lib/libranklap.so",
        f"-Wl,-rpath,{build.folder}/lib",
    ]
    # Unoptimised and in both orders: the linker keeps the first copy of an inline function.
    for files in ("disabled.cpp", "main.cpp"), ("main.cpp", "disabled.cpp"):
        (tmp_path / "main.cpp").write_text(enabled)
        compile_text("", *files, *STRICT, *runtime, "-pthread", "-ldl", "-o", "mixed")
        run("./mixed", config="runtime-profile,output=p.json,output.overwrite")
        assert set(harness.regions_by_path(tmp_path / "p.json")) == {("on",), ("on", "also on")}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_temporary_scope_draws_a_warning(compile_text, compiler):
    text = '#include <ranklap/annotate.hpp>\nvoid f() { ranklap::Scope{"x"}; }'
    result = compile_text(text, "-fsyntax-only", compiler=compiler)
    assert re.search(r"case.cpp:2:\d+: warning: ignoring", result.stderr)


@pytest.mark.parametrize(
    "wrong, right",
    [
        ("RANKLAP_SCOPE(name);", 'RANKLAP_SCOPE("name");'),
        ('char text[] = "x"; RANKLAP_SCOPE(text);', 'char text[] = "x"; Scope s{text};'),
        ("RANKLAP_ITERATION(name, 1);", 'RANKLAP_ITERATION("name", 1);'),
        ("Scope a{name}; Scope b{a};", "Scope a{name}; Scope b{name};"),
    ],
)
def test_a_misuse_does_not_compile(compile_text, wrong, right):
    frame = "#include <ranklap/annotate.hpp>\nusing ranklap::Scope;\nvoid f(const char* name) {%s}"
    compile_text(frame % right, "-fsyntax-only")
    assert compile_text(frame % wrong, "-fsyntax-only", check=False).returncode != 0


def test_the_light_header_stays_light(compile_text):
    preprocessed = compile_text("#include <ranklap/annotate.hpp>", "-E").stdout
    assert preprocessed.count("\n") <= 12000


# Lowest first.
LAYERS = ["base", "system", "record", "profile", "config", "output", "collective", "channels"]
LAYERS += ["runtime", "features", "mpi", "sources", "compat"]
HEAVY = {"regex", "filesystem", "iostream", "sstream", "fstream", "thread", "random"}


def includes():
    """(header, included): paths from include/, or the bare name of somebody else's header."""
    for header in sorted((INCLUDE / "ranklap").rglob("*.h*")):
        for name in re.findall(r'^\s*#\s*include\s*[<"](.+)[>"]', header.read_text(), re.MULTILINE):
            beside = (header.parent / name).resolve()
            included = beside.relative_to(INCLUDE) if beside.is_file() else Path(name)
            yield header.relative_to(INCLUDE), included


def layer(path):
    """A header's place in LAYERS. What users include is in the highest layer it needs."""
    public = {"annotate.hpp": "record", "ranklap.hpp": "features", "mpi.hpp": "mpi"}
    if path.name in public and len(path.parts) == 2:
        return LAYERS.index(public[path.name])
    return LAYERS.index(path.parts[1] if len(path.parts) > 2 else "compat")


def test_no_include_runs_up_the_layers():
    ours = [(header, other) for header, other in includes() if other.parts[0] == "ranklap"]
    assert len(ours) > 20
    assert [(header, other) for header, other in ours if layer(other) > layer(header)] == []


def test_mpi_and_nvtx_are_included_only_where_they_belong():
    with_mpi = [header for header, other in includes() if str(other) == "mpi.h"]
    assert min(map(layer, with_mpi)) == LAYERS.index("mpi")
    with_nvtx = {header for header, other in includes() if other.parts[0] == "nvtx3"}
    assert [header.parent.name for header in with_nvtx] == ["nvtx"]


def test_the_shipped_sources_define_nothing_that_the_runtime_defines(compile_text, mpi_and_nvtx):
    """They are compiled apart from it, so the linker would silently take one for the other."""
    sources = harness.SOURCE / "src"
    files = [INCLUDE / "ranklap/features/entry.hpp", sources / "pmpi.cpp"]
    files += sorted([*sources.glob("c/*.hpp"), *sources.glob("caliper/*.hpp")])
    text = "".join(f'#include "{file}"\n' for file in files)
    compile_text(text, "-fsyntax-only", *mpi_and_nvtx)


def test_no_header_includes_a_slow_part_of_the_standard_library():
    heavy = [(header.name, str(other)) for header, other in includes() if str(other) in HEAVY]
    assert heavy == [("cali.h", "iostream")]  # Programs written for Caliper rely on it.


@pytest.mark.full
def test_a_loop_after_a_call_of_ranklap_is_still_optimised_for_speed(compile_text, mpi_and_nvtx):
    """GCC optimises what follows a call of a cold function for size, so no public call is cold."""
    calls = [
        "ranklap::ChannelManager own",
        'static_cast<void>(given.add("runtime-report"))',
        "given.start()",
        "given.stop()",
        "given.flush()",
        "given.collective_flush()",
        "static_cast<void>(given.profile())",
        "ranklap::environment()",
        'ranklap::metadata("key", 1)',
        "ranklap::bind_communicator(comm)",
        "ranklap::MpiChannelManager own{comm}",
        'RANKLAP_SCOPE("loop")',
    ]
    text = "#include <ranklap/mpi.hpp>\n" + "".join(
        f"void f{i}(ranklap::MpiChannelManager& given, MPI_Comm comm, float* a) {{ {call}; "
        f"for (int i = 0; i < 4096; ++i) a[i] += {i + 1}; }}\n"
        for i, call in enumerate(calls)
    )
    result = compile_text(text, "-O2", "-S", "-fopt-info-vec-optimized", *mpi_and_nvtx)
    lines = {int(line) for line in re.findall(r"case.cpp:(\d+):.*loop vectorized", result.stderr)}
    assert [call for i, call in enumerate(calls) if i + 2 not in lines] == []


@pytest.mark.parametrize(
    "owners, pattern",
    [
        ("descriptors.hpp", r"(?<!\w)::(open|close|write|mko?stemp)\(|\bfopen\("),
        ("streams.hpp", r"\bwrite_all\((stream|STD)|\bf(puts|printf)\("),
        (
            "borrowed_signal.hpp process_copy.hpp signals.hpp",
            r"SignalActions::(set|replace)\(|\bsigaction\(|::signal\(",
        ),
        ("mutex.hpp", r"#include <mutex>|std::(recursive_)?mutex"),
    ],
)
def test_what_ranklap_shares_with_the_program_has_its_owner(owners, pattern):
    folders = INCLUDE, harness.SOURCE / "src", harness.SOURCE / "tools/preload"
    files = [file for folder in folders for file in folder.rglob("*.[ch]pp")]
    users = [file.name for file in files if re.search(pattern, file.read_text())]
    assert sorted(users) == owners.split()
