"""ranklap builds and runs with the tools of RHEL 8."""

import re
import shlex

import pytest

import harness
from compat.reports import calls
from package.user_builds import HERE, PROFILE, part_calls, write_project
from toolchains.projects import Project, rhel8

EXAMPLES = "annotate", "ocean", "atmosphere", "river", "glacier", "cloud", "ocean_disabled"


@pytest.fixture(scope="module")
def ranklap(build, tmp_path_factory):
    """One unoptimised build serves every test here, so the runtime is compiled only once."""
    folder = tmp_path_factory.mktemp("rhel8")
    project = Project(build, rhel8(build, folder), folder)
    project.configure_ranklap(
        CMAKE_BUILD_TYPE="None", CMAKE_DISABLE_FIND_PACKAGE_CLI11="ON", RANKLAP_BUILD_PYTHON="OFF"
    )
    project.make("ranklap_preload", *EXAMPLES)
    return project


@pytest.fixture(scope="module")
def installed(ranklap):
    prefix = ranklap.folder / "installed here"
    options = "--prefix", prefix, "--component", "Unspecified"  # This leaves out as-caliper/.
    ranklap.run(ranklap.tools.cmake, "--install", ranklap.out, *options)
    return prefix


@pytest.fixture
def user(build, ranklap, tmp_path):
    return Project(build, ranklap.tools, tmp_path)


def test_the_examples_run(ranklap, user):
    examples = ranklap.out / "bin"
    config = "runtime-report,profile.samples,profile.cpu,event-trace,watchdog"
    assert "timestep" in user.run(examples / "annotate", config=config).stderr

    job = examples / "ocean", 2, 50, ":", "-n", 1, examples / "atmosphere"
    result = user.mpirun(2, *job, config="runtime-report")
    assert "the answer is right" in result.stdout and "ocean: 2 ranks" in result.stderr

    job = examples / "river", ":", "-n", 1, examples / "glacier", ":", "-n", 1, examples / "cloud"
    user.mpirun(1, *job, config="runtime-profile")
    for name in "river", "glacier", "cloud":
        assert calls(user.folder / f"{name}.profile.json")["day/couple"] == 10


def test_the_preloaded_library_sees_mpis_calls(ranklap, user):
    preload = f"LD_PRELOAD={ranklap.out}/lib/libranklap-preload.so"
    config = "runtime-report,profile.mpi,comm=world,watchdog"
    result = user.mpirun(
        2, "env", preload, ranklap.out / "bin/ocean_disabled", 2, 50, config=config
    )
    assert "2 ranks" in result.stderr and "MPI_Allreduce" in result.stderr


@pytest.mark.parametrize("prebuilt", ["ON", *harness.only_in_full("OFF")])
def test_the_readmes_example_prints_its_report_on_two_ranks(installed, user, tmp_path, prebuilt):
    readme = (harness.SOURCE / "README.md").read_text()
    cpp, cmake = (re.search(rf"```{kind}\n(.*?)```", readme, re.S)[1] for kind in ("cpp", "cmake"))
    source = write_project(tmp_path, "add_executable(ocean ocean.cpp)", cmake)
    (source / "ocean.cpp").write_text(cpp)
    user.configure(source, CMAKE_PREFIX_PATH=installed, RANKLAP_PREBUILT=prebuilt)
    user.make()
    report = user.mpirun(2, user.out / "ocean", config="runtime-report").stderr
    assert report.startswith("ocean: 2 ranks")
    assert re.search(r"^step .*\n  solve .*\n  wait ", report, re.M)


# The executable replaces a function of its library, which a wrong flag in the library's link stops.
PARTS = {
    "library.cpp": """
        int answer() { return 1; }
        extern "C" void check_answer() { if (answer() != 2) __builtin_trap(); }""",
    "replacement.cpp": """
        int answer() { return 2; }
        extern "C" void check_answer();
        [[gnu::constructor]] static void check() { check_answer(); }""",
}


@pytest.fixture
def host_files(ranklap, tmp_path):
    """The sources of an executable that holds the runtime and loads plugins."""
    for name, text in PARTS.items():
        (tmp_path / name).write_text(text)
    (runtime,) = ranklap.out.glob("CMakeFiles/ranklap_runtime_object.dir/**/*.o")
    return [HERE / "host.cpp", tmp_path / "replacement.cpp", runtime]


def test_a_plugin_finds_the_runtime_of_an_executable_from_cmake(installed, user, host_files):
    source = write_project(
        user.folder,
        "find_package(ranklap REQUIRED)",
        f"add_library(plugin MODULE {HERE}/part.cpp)",
        "add_library(library SHARED ../library.cpp)",
        f"add_library(between STATIC {HERE}/part.cpp)",
        "foreach(part plugin library between)",
        "  target_link_libraries(${part} PRIVATE ranklap::annotate)",
        "endforeach()",
        f"add_executable(host {' '.join(map(str, host_files))})",
        f'target_include_directories(host PRIVATE "{installed}/include")',
        "target_link_libraries(host PRIVATE between library -pthread)",
    )
    user.configure(source, CMAKE_PREFIX_PATH=installed, CMAKE_CXX_STANDARD=17)
    user.make()
    user.run(user.out / "host", user.out / "libplugin.so", config=PROFILE)
    assert calls(user.folder / "profile.json") == {"host": 1, **part_calls("host/work")}


def test_a_plugin_finds_the_runtime_of_an_executable_from_pkg_config(installed, user, host_files):
    def flags(name):
        env = {"PKG_CONFIG_PATH": installed / "share/pkgconfig"}
        return shlex.split(user.run("pkg-config", "--cflags", "--libs", name, env=env).stdout)

    shared = "-shared", "-fPIC", *flags("ranklap-annotate")
    user.compile(HERE / "part.cpp", *shared, "-o", "plugin.so")
    user.compile("library.cpp", *shared, "-o", "library.so")
    user.compile(*host_files, "./library.so", *flags("ranklap"), "-o", "host")
    user.run("./host", "./plugin.so", config=PROFILE)
    assert calls(user.folder / "profile.json") == {"host": 1, **part_calls("host/work")}
