"""Projects outside the checkout get ranklap in each way that docs/install.md describes."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import harness
from compat.reports import calls
from package.user_builds import HERE, INCLUDE, NO_HEADERS, NO_MPI, PROFILE
from package.user_builds import holds_runtime, part_calls, write_project


@pytest.fixture(scope="module")
def git_url(build, tmp_path_factory):
    """A repository that holds the working tree as it is now."""
    folder = tmp_path_factory.mktemp("repository")
    run = harness.Runner(build, folder)
    run("git", "init", "--initial-branch=main")
    run("git", f"--work-tree={harness.SOURCE}", "add", "--all")
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "--message=Snapshot")
    return folder.as_uri()


@pytest.fixture
def run_main_job(builder, mpirun, tmp_path):
    def run_main_job(**variables):
        builder.configure(
            HERE / "coupled", EXAMPLE=harness.SOURCE / "examples/coupled", **variables
        )
        builder.make()
        job = (2, tmp_path / "out" / "ocean", 2, 50), (1, "atmosphere")
        result = mpirun(*job, config="runtime-report")
        assert "the answer is right" in result.stdout
        assert result.stderr.startswith("ocean: 2 ranks") and "apply_stencil" in result.stderr

    return run_main_job


@pytest.mark.only_on("main", "mpich")  # It compiles a runtime for each MPI.
@pytest.mark.full("mpich")
def test_the_main_job_runs_from_a_moved_installation_and_compiles_the_runtime_once(
    run_main_job, prefix, builder, tmp_path
):
    run_main_job(CMAKE_PREFIX_PATH=prefix, MORE_SOURCES=HERE / "declares_classes.cpp")
    assert {"ocean.cpp.o", "declares_classes.cpp.o"} < set(builder.objects())  # They use mpi.hpp.
    with_runtime = filter(holds_runtime, tmp_path.glob("out/**/*.o"))
    assert [file.name for file in with_runtime] == ["ranklap.cpp.o"]


@pytest.mark.one_mpi
def test_the_main_job_runs_prebuilt_from_an_archive_through_a_static_library(
    run_main_job, build, run, tmp_path
):
    cpack = Path(build.cmake).with_name("cpack")
    run(cpack, "--config", build.folder / "CPackConfig.cmake", "-B", tmp_path / "packed")
    (archive,) = tmp_path.glob("packed/ranklap-*.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    (root,) = (tmp_path / "unpacked").iterdir()
    run_main_job(CMAKE_PREFIX_PATH=root, THROUGH_STATIC_LIBRARY="ON", RANKLAP_PREBUILT="ON")


@pytest.mark.one_mpi
@pytest.mark.full
def test_the_main_job_runs_through_fetchcontent_which_adds_nothing_else(
    run_main_job, git_url, build, builder, run, tmp_path
):
    run_main_job(GIT_URL=git_url, HAS_RUNTIME="ON")
    assert builder.objects() == ["heat.cpp.o", "ocean.cpp.o"]
    run(build.cmake, "--install", "out", "--prefix", "installed")
    assert not (tmp_path / "installed").exists()


def test_with_neither_mpi_nor_nvtx_the_build_says_so_and_timers_work(builder, prefix, run):
    result = builder.configure(HERE / "serial", CMAKE_PREFIX_PATH=prefix, **NO_MPI, **NO_HEADERS)
    assert result.stdout.count("NVTX was not found") == 1
    builder.make()
    assert "run-time name" in run("out/serial", config="runtime-report").stderr
    assert "NVTX" in run("out/serial", config="nvtx").stderr


def test_all_targets_of_a_build_tree_share_one_compiled_runtime(builder, prefix, run, tmp_path):
    builder.configure(HERE / "serial", CMAKE_PREFIX_PATH=prefix, **NO_MPI, **NO_HEADERS)
    builder.make()
    assert (
        builder.objects().count("ranklap.cpp.o") == builder.objects().count("hot_code.cpp.o") == 1
    )
    assert all(
        holds_runtime(tmp_path / "out" / file) for file in ("serial", "host", "libplugin.so")
    )
    run("out/host", tmp_path / "out/libplugin.so", config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work")}


def test_a_configure_check_can_link_the_targets(builder, prefix, tmp_path):
    project = write_project(
        tmp_path,
        "find_package(ranklap REQUIRED)",
        "include(CheckCXXSymbolExists)",
        "set(CMAKE_REQUIRED_LIBRARIES ranklap::ranklap)",
        "check_cxx_symbol_exists(RANKLAP_COUNT ranklap/annotate.hpp has_counts)",
    )
    result = builder.configure(project, CMAKE_PREFIX_PATH=prefix, **NO_MPI)
    assert "Looking for RANKLAP_COUNT - found" in result.stdout


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_the_linker_keeps_the_hot_functions_that_have_the_users_optimisation(
    linker, builder, prefix, run, tmp_path
):
    def sizes(pattern):
        (file,) = tmp_path.glob(f"out/**/{pattern}")
        listed = run("nm", "--demangle", "--print-size", file).stdout
        return {name: size for size, name in re.findall(r"^\w+ (\w+) [WTt] (.*)", listed, re.M)}

    harness.require(f"ld.{linker}")
    flags = {f"CMAKE_{kind}_LINKER_FLAGS": f"-fuse-ld={linker}" for kind in ("EXE", "MODULE")}
    builder.configure(HERE / "serial", CMAKE_PREFIX_PATH=prefix, **flags, **NO_MPI, **NO_HEADERS)
    builder.make()
    hot, cold = sizes("hot_code.cpp.o"), sizes("ranklap.cpp.o")
    entry = r"::detail::(Recorder::call_\w+|\w+Sink::(begin|end)|add_to_metrics|find_call_site)[<(]"
    entries = [name for name in cold if re.search(entry, name) and "lambda" not in name]
    assert len(entries) >= 15 and set(entries) <= set(hot)
    assert any(hot[name] != cold[name] for name in entries)
    # A sort that the program may have too would replace its copy with a slower one.
    assert [name for name in cold if "__introsort_loop" in name and "ranklap" not in name] == []
    for file in "serial", "host", "libplugin.so":
        linked = sizes(file)
        assert {name: linked[name] for name in entries} == {name: hot[name] for name in entries}


@pytest.mark.parametrize("how", ["find_package", *harness.only_in_full("add_subdirectory")])
def test_a_project_exports_a_library_that_links_ranklap(how, builder, prefix, run, tmp_path):
    options = {"CMAKE_PREFIX_PATH": prefix, **NO_MPI, **NO_HEADERS}
    has_ranklap = f'set(RANKLAP_INSTALL ON)\nadd_subdirectory("{harness.SOURCE}" ranklap)'
    project = write_project(
        tmp_path,
        "find_package(ranklap REQUIRED)" if how == "find_package" else has_ranklap,
        f'add_library(part STATIC "{HERE}/part.cpp")',
        "target_link_libraries(part PRIVATE ranklap::ranklap)",
        "install(TARGETS part EXPORT part)",
        "install(EXPORT part DESTINATION share/part)",
    )
    builder.configure(project, **options)
    builder.make()
    exported = builder.install("out")
    shutil.rmtree(tmp_path / "out")

    write_project(
        tmp_path,
        "find_package(ranklap REQUIRED)",
        f'include("{exported}/share/part/part.cmake")',
        "add_executable(user main.cpp)",
        "target_link_libraries(user PRIVATE part)",
    )
    (project / "main.cpp").write_text('extern "C" void work(); int main() { work(); }')
    options["CMAKE_PREFIX_PATH"] = prefix if how == "find_package" else exported
    builder.configure(project, **options)
    builder.make()
    run("out/user", config=PROFILE)
    assert calls(tmp_path / "profile.json") == part_calls("work")


@pytest.mark.full
def test_pkg_config_builds_a_host_that_shares_its_state_with_a_plugin(
    prefix, builder, program, run, tmp_path
):
    # They are split as a shell splits $(pkg-config ...), which leaves any backslash in place.
    flags = builder.pkg_config(prefix, "--cflags", "ranklap-mpi").split()
    libraries = builder.pkg_config(prefix, "--libs", "ranklap-mpi").split()
    sources = shlex.split(builder.pkg_config(prefix, "--variable=sources", "ranklap-mpi"))
    objects = [
        builder.compile(source, f"{number}.o", *flags)
        for number, source in enumerate([HERE / "host.cpp", *sources])
    ]
    run(builder.link("host", *objects, *libraries), program("light_plugin"), config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work")}


@pytest.mark.one_mpi
@pytest.mark.full  # test_added_field.py builds its program in the same way.
def test_the_include_folder_alone_builds_an_mpi_program(build, builder, mpirun, tmp_path):
    mpicxx = {"compiler": build.mpicxx}
    rank = builder.compile(HERE / "mpi_rank.cpp", "rank.o", f"-I{INCLUDE}", **mpicxx)
    mpirun(2, builder.link("rank", rank, **mpicxx), config=PROFILE)
    common = dict.fromkeys(["every rank", "step", "step/solve"], 4)
    own_regions = {"every rank/rank 0": 2, "every rank/rank 1": 2}
    assert calls(tmp_path / "profile.json") == {**common, **own_regions}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_program_may_declare_the_managers_and_profile_by_itself(compiler, build, run):
    flags = "-std=c++17", "-c", "-Wall", "-Werror", "-DRANKLAP_PREBUILT", f"-I{INCLUDE}"
    env = dict.fromkeys(["OMPI_CXX", "MPICH_CXX"], harness.require(compiler))
    run(build.mpicxx, *flags, "-DOMPI_SKIP_MPICXX", HERE / "declares_classes.cpp", env=env)


def test_the_package_has_the_version_of_the_headers(prefix, run):
    version = run("pkg-config", "--modversion", prefix / "share/pkgconfig/ranklap.pc").stdout
    headers = "".join(header.read_text() for header in prefix.glob("include/ranklap/**/*.hpp"))
    for part, number in zip(("MAJOR", "MINOR", "PATCH"), version.strip().split("."), strict=True):
        assert f"#define RANKLAP_VERSION_{part} {number}\n" in headers


def test_nvtx_is_found_where_the_user_of_the_package_has_it(builder, prefix, tmp_path):
    project = write_project(tmp_path, "find_package(ranklap REQUIRED)")
    conda = harness.conda_prefix()
    env = {"CONDA_PREFIX": conda, **dict.fromkeys(["CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH"])}
    found = builder.configure(project, env=env, CMAKE_PREFIX_PATH=prefix, **NO_MPI)
    assert f"NVTX from {conda}/targets/" in found.stdout

    mine = tmp_path / "mine"
    shutil.copytree(next(conda.glob("targets/*/include/nvtx3")), mine / "nvtx3")
    assert f"NVTX from {mine}" in builder.configure(project, RANKLAP_NVTX_ROOT=mine).stdout

    wrong = builder.configure(project, check=False, RANKLAP_NVTX_ROOT=project)
    assert wrong.returncode != 0 and "which has no nvtx3/nvToolsExt.h" in wrong.stderr
    assert "NVTX is off" in builder.configure(project, RANKLAP_USE_NVTX="OFF").stdout


def test_a_component_that_cannot_be_had_says_why(builder, prefix, tmp_path):
    project = write_project(tmp_path, "find_package(ranklap REQUIRED COMPONENTS mpi mip)")
    result = builder.configure(project, check=False, CMAKE_PREFIX_PATH=prefix, **NO_MPI)
    assert result.returncode != 0
    assert "No ranklap::mpi: MPI was not found" in result.stderr
    assert "No ranklap::mip: the components are annotate, ranklap, mpi" in result.stderr


@pytest.mark.parametrize(
    "line",
    ["find_package(ranklap REQUIRED)", f'add_subdirectory("{harness.SOURCE}" ranklap)'],
    ids=["find_package", "add_subdirectory"],
)
def test_a_project_without_cxx_is_told_the_line_to_add(builder, prefix, tmp_path, line):
    project = write_project(tmp_path, line, languages="C")
    result = builder.configure(project, check=False, CMAKE_PREFIX_PATH=prefix)
    assert result.returncode != 0 and "enable_language(CXX)" in result.stderr
