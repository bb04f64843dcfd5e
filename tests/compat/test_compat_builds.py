"""Users' projects in C and Fortran, and what must and must not compile."""

from pathlib import Path

import pytest

import harness
from package.user_builds import INCLUDE, NO_MPI, Builder
from reports import calls

HERE = Path(__file__).parent
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]


@pytest.fixture
def builder(build, tmp_path):
    return Builder(build, tmp_path)


@pytest.fixture
def configure(builder):
    return lambda project, **options: builder.configure(HERE / project, **options)


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """A package that was made with neither Fortran nor MPI, and moved after it was installed."""
    builder = Builder(build, tmp_path_factory.mktemp("package"))
    builder.configure(harness.SOURCE, RANKLAP_BUILD_TOOLS="OFF", **NO_MPI)
    return builder.install("out")


@pytest.mark.full
def test_a_c_project_is_told_the_line_to_add_and_then_works_without_mpi(
    configure, builder, run, tmp_path
):
    stopped = configure("c_only", check=False, RANKLAP_SOURCE=harness.SOURCE)
    assert stopped.returncode != 0 and "enable_language(CXX)" in stopped.stderr
    configured = configure("c_only", ADD_THE_LINE="ON", **NO_MPI)
    assert "no ranklap::fortran in this build: Fortran is not enabled" in configured.stdout
    builder.make()
    assert builder.objects().count("ranklap.cpp.o") == 1  # The two libraries share it.

    assert "\nfrom C " in run("out/native", config="runtime-report").stderr
    result = run("out/migrated", env={"CALI_CONFIG": "runtime-profile,profile.mpi"})
    assert "profile.mpi needs the MPI wrappers" in result.stderr
    for name in "own.json", "migrated.profile.json":
        assert calls(tmp_path / name) == {"main": 1, "main/annotated": 1}


@pytest.mark.one_mpi
def test_a_fortran_project_is_told_the_line_to_add_and_then_works_from_the_package(
    configure, prefix, builder, run, mpirun, tmp_path
):
    stopped = configure("fortran_only", check=False, CMAKE_PREFIX_PATH=prefix)
    assert stopped.returncode != 0 and "enable_language(CXX)" in stopped.stderr
    assert "is not the one" not in configure("fortran_only", ADD_THE_LINE="ON").stderr
    builder.make()
    assert len(list(tmp_path.glob("out/**/ranklap.mod"))) == 1
    assert builder.objects().count("ranklap.cpp.o") == 1

    mpirun(2, tmp_path / "out/model", config="runtime-profile,profile.mpi,comm=world")
    counted = calls(tmp_path / "model.profile.json")
    assert counted["model/physics"] == counted["model/MPI_Barrier"] == 2
    run("out/migrated", "runtime-profile")
    assert calls(tmp_path / "default.json")["main/steps/solve"] == 3


def test_a_project_with_two_mpis_is_told_how_to_have_one(configure, prefix):
    compilers = {
        "MPI_Fortran_COMPILER": harness.require("mpif90.mpich"),
        "MPI_CXX_COMPILER": harness.require("mpicxx.openmpi"),
    }
    result = configure("fortran_only", ADD_THE_LINE="ON", CMAKE_PREFIX_PATH=prefix, **compilers)
    assert "Set MPI_CXX_COMPILER to the same MPI's mpicxx" in result.stderr


@pytest.fixture
def compile_text(run, tmp_path):
    def compile_text(compiler, standard, text, *flags, check=True):
        source = tmp_path / ("source.cpp" if "++" in standard else "source.c")
        source.write_text(text + "\n")
        folders = [f"-I{INCLUDE}", f"-I{INCLUDE}/ranklap/compat"]
        command = [harness.require(compiler), f"-std={standard}", *folders, *flags, source]
        return run(*command, check=check)

    return compile_text


COMPILERS = [("gcc", "c99"), ("clang", "c99"), ("g++", "c++11"), ("clang++", "c++20")]


@pytest.mark.parametrize("compiler, standard", COMPILERS)
def test_each_header_stands_alone_and_the_macros_draw_no_warning(compile_text, compiler, standard):
    body = """
        void annotated(unsigned long count);
        void annotated(unsigned long count) {
          CALI_MARK_LOOP_BEGIN(plain, "with no iterations");
          CALI_MARK_LOOP_END(plain);
          CALI_MARK_LOOP_BEGIN(steps, "steps");
          CALI_MARK_ITERATION_BEGIN(steps, count);
          CALI_MARK_ITERATION_END(steps);
          CALI_MARK_LOOP_END(steps);
        #ifdef __cplusplus
          CALI_CXX_MARK_FUNCTION;
          CALI_CXX_MARK_LOOP_BEGIN(sweeps, "sweeps");
          { CALI_CXX_MARK_LOOP_ITERATION(sweeps, count); CALI_CXX_MARK_SCOPE("one line"); }
          cali::Annotation::Guard guard(cali::Annotation("count").begin(count));
          std::cerr << count << std::endl;
        #endif
        }
    """
    flags = ["-fsyntax-only", *WARNINGS]
    for header in "caliper/cali.h", "caliper/cali_macros.h":
        assert compile_text(compiler, standard, f"#include <{header}>\n{body}", *flags).stderr == ""
    headers = ["caliper/cali-manager.h", "caliper/cali_datatracker.h", "ranklap/ranklap.h"]
    if "++" in standard:
        headers += ["caliper/Caliper.h", "caliper/RegionProfile.h", "caliper/common/Attribute.h"]
    for header in headers:
        assert compile_text(compiler, standard, f"#include <{header}>\n", *flags).stderr == ""


@pytest.mark.parametrize("compiler, standard", COMPILERS)
def test_a_function_that_ranklap_lacks_does_not_compile_and_says_why(
    compile_text, compiler, standard
):
    text = "#include <caliper/cali.h>\nvoid f(void) { cali_channel_flush(0, 0); }"
    result = compile_text(compiler, standard, text, "-fsyntax-only", check=False)
    assert result.returncode != 0 and "ranklap lacks this" in result.stderr


@pytest.mark.parametrize(
    "absent, present",
    [
        ("cali::Caliper().get_all_channels();", 'cali::Caliper().get_attribute("a");'),
        ('manager.get_channel("a");', 'manager.add("");'),
        ('cali::Annotation("a").set(&manager);', 'cali::Annotation("a").set(1.0f);'),
    ],
)
def test_a_member_that_ranklap_lacks_does_not_compile(compile_text, absent, present):
    frame = "#include <caliper/Caliper.h>\n#include <caliper/cali-manager.h>\n"
    frame += "void f(cali::ConfigManager& manager) { %s }"
    compile_text("g++", "c++11", frame % present, "-fsyntax-only")
    assert compile_text("g++", "c++11", frame % absent, "-fsyntax-only", check=False).returncode


def test_disabled_c_annotations_evaluate_nothing_and_need_no_library(compile_text, run):
    text = """
        #include <ranklap/ranklap.h>
        static int evaluated;
        const char* name(void);
        int main(void) {
          RANKLAP_FUNCTION();
          RANKLAP_SCOPE(name());
          RANKLAP_ITERATION("step", ++evaluated);
          ranklap_begin_region("region");
          ranklap_end_region(name());
          return evaluated;
        }
    """
    compile_text("gcc", "c99", text, "-DRANKLAP_DISABLE", *WARNINGS, "-o", "disabled")
    assert run("./disabled", check=False).returncode == 0
