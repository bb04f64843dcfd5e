"""Projects outside the checkout get ranklap in each way that docs/install.md describes."""

import shlex
import shutil
from pathlib import Path

import pytest

import harness

HERE = Path(__file__).parent
BUILD_TIMEOUT = 600


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """An installed package, moved after it was installed."""
    folder = tmp_path_factory.mktemp("package")
    run = harness.Runner(build, folder)
    run(build.cmake, "--install", build.main_folder, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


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
def configure(build, run, tmp_path):
    def configure(check=True, env=None, **variables):
        definitions = [f"-D{name}={value}" for name, value in variables.items()]
        command = [build.cmake, "-S", "project", "-B", "out", "-G", "Ninja", *definitions]
        result = run(*command, check=check, env=env, timeout=BUILD_TIMEOUT)
        result.stderr = " ".join(result.stderr.split())  # CMake wraps its messages.
        return result

    (tmp_path / "project").mkdir()
    return configure


@pytest.fixture
def run_main_job(build, configure, run, mpirun, tmp_path):
    def run_main_job(**variables):
        for folder in harness.SOURCE / "examples" / "coupled", HERE / "coupled":
            shutil.copytree(folder, tmp_path / "project", dirs_exist_ok=True)
        configure(MPI_CXX_COMPILER=build.mpicxx, **variables)
        run(build.cmake, "--build", "out", "-j1", timeout=BUILD_TIMEOUT)
        job = (2, tmp_path / "out" / "ocean", 2, 50), (1, "atmosphere")
        result = mpirun(*job, config="runtime-report")
        assert "the answer is right" in result.stdout
        assert result.stderr.startswith("ocean: 2 ranks") and "apply_stencil" in result.stderr

    return run_main_job


def write_project(tmp_path, *lines, languages="CXX"):
    head = ["cmake_minimum_required(VERSION 3.21)", f"project(user LANGUAGES {languages})"]
    (tmp_path / "project" / "CMakeLists.txt").write_text("\n".join([*head, *lines, ""]))


def test_the_main_job_runs_from_a_moved_installation(run_main_job, prefix):
    run_main_job(CMAKE_PREFIX_PATH=prefix)


@pytest.mark.one_mpi
def test_the_main_job_runs_from_an_archive_through_a_static_library(
    run_main_job, build, run, tmp_path
):
    cpack = Path(build.cmake).with_name("cpack")
    run(cpack, "--config", build.folder / "CPackConfig.cmake", "-B", tmp_path / "packed")
    (archive,) = tmp_path.glob("packed/ranklap-*.tar.gz")
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    (root,) = (tmp_path / "unpacked").iterdir()
    run_main_job(CMAKE_PREFIX_PATH=root, THROUGH_STATIC_LIBRARY="ON")


@pytest.mark.one_mpi
def test_the_main_job_runs_through_fetchcontent_which_adds_nothing_else(
    run_main_job, git_url, build, run, tmp_path
):
    run_main_job(GIT_URL=git_url, HAS_RUNTIME="ON")
    assert {file.name for file in tmp_path.glob("out/**/*.o")} == {"ocean.cpp.o", "heat.cpp.o"}
    run(build.cmake, "--install", "out", "--prefix", "installed")
    assert not (tmp_path / "installed").exists()


# Hides every header from CMake's searches.
NO_HEADERS = {"CMAKE_FIND_ROOT_PATH": "nowhere", "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY"}


def test_with_neither_mpi_nor_nvtx_the_build_says_so_and_timers_work(
    configure, prefix, build, run, tmp_path
):
    shutil.copy(HERE / "serial" / "CMakeLists.txt", tmp_path / "project")
    shutil.copy(HERE / "part.cpp", tmp_path / "project")
    result = configure(CMAKE_PREFIX_PATH=prefix, CMAKE_DISABLE_FIND_PACKAGE_MPI="ON", **NO_HEADERS)
    assert result.stdout.count("NVTX was not found") == 1
    run(build.cmake, "--build", "out", "-j1", timeout=BUILD_TIMEOUT)
    assert "run-time name" in run("out/serial", config="runtime-report").stderr
    assert "NVTX" in run("out/serial", config="nvtx").stderr


def test_pkg_config_builds_a_host_that_shares_its_state_with_a_plugin(
    prefix, build, program, run, tmp_path
):
    def pkg_config(*words):
        env = {"PKG_CONFIG_PATH": prefix / "share" / "pkgconfig"}
        return run("pkg-config", *words, env=env).stdout

    # Split as a shell splits $(pkg-config ...), which leaves any backslash in place.
    flags = pkg_config("--cflags", "--libs", "ranklap-mpi").split()
    sources = shlex.split(pkg_config("--variable=sources", "ranklap-mpi"))
    command = [build.cxx, "-std=c++17", HERE / "host.cpp", *sources, *flags, "-o", "host"]
    run(*command, timeout=BUILD_TIMEOUT)
    run("./host", program("light_plugin"), config="runtime-profile")
    assert ("host", "work") in harness.regions_by_path(tmp_path / "host.profile.json")


def test_the_package_has_the_version_of_the_headers(prefix, run):
    version = run("pkg-config", "--modversion", prefix / "share/pkgconfig/ranklap.pc").stdout
    headers = "".join(header.read_text() for header in prefix.glob("include/ranklap/**/*.hpp"))
    for part, number in zip(("MAJOR", "MINOR", "PATCH"), version.strip().split("."), strict=True):
        assert f"#define RANKLAP_VERSION_{part} {number}\n" in headers


def test_nvtx_is_found_where_the_user_of_the_package_has_it(configure, prefix, tmp_path):
    write_project(tmp_path, "find_package(ranklap REQUIRED)")
    common = {"CMAKE_PREFIX_PATH": prefix, "CMAKE_DISABLE_FIND_PACKAGE_MPI": "ON"}
    conda = harness.conda_prefix()
    no_toolkit = dict.fromkeys(["CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH"])
    found = configure(env={"CONDA_PREFIX": conda, **no_toolkit}, **common)
    assert f"NVTX from {conda}/targets/" in found.stdout

    shutil.copytree(next(conda.glob("targets/*/include/nvtx3")), tmp_path / "mine" / "nvtx3")
    assert f"NVTX from {tmp_path}/mine" in configure(RANKLAP_NVTX_ROOT=tmp_path / "mine").stdout

    wrong = configure(check=False, RANKLAP_NVTX_ROOT=tmp_path / "project")
    assert wrong.returncode != 0 and "which has no nvtx3/nvToolsExt.h" in wrong.stderr
    assert "NVTX is off" in configure(RANKLAP_USE_NVTX="OFF").stdout


def test_a_component_that_cannot_be_had_says_why(configure, prefix, tmp_path):
    write_project(tmp_path, "find_package(ranklap REQUIRED COMPONENTS mpi mip)")
    result = configure(check=False, CMAKE_PREFIX_PATH=prefix, CMAKE_DISABLE_FIND_PACKAGE_MPI="ON")
    assert result.returncode != 0
    assert "No ranklap::mpi: MPI was not found" in result.stderr
    assert "No ranklap::mip: the components are annotate, ranklap, mpi" in result.stderr


@pytest.mark.parametrize(
    "line",
    ["find_package(ranklap REQUIRED)", f'add_subdirectory("{harness.SOURCE}" ranklap)'],
    ids=["find_package", "add_subdirectory"],
)
def test_a_project_without_cxx_is_told_the_line_to_add(configure, prefix, tmp_path, line):
    write_project(tmp_path, line, languages="C")
    result = configure(check=False, CMAKE_PREFIX_PATH=prefix)
    assert result.returncode != 0 and "enable_language(CXX)" in result.stderr
