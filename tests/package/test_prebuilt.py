"""With RANKLAP_PREBUILT, a program links libranklap and compiles none of the runtime."""

import pytest

import harness
from compat.reports import calls
from package.user_builds import HERE, NO_HEADERS, NO_MPI, PROFILE
from package.user_builds import holds_runtime, part_calls, write_project

FIND_PREBUILT = "set(RANKLAP_PREBUILT ON)", "find_package(ranklap REQUIRED)"


@pytest.mark.parametrize(
    "how", ["find_package", *harness.only_in_full("add_subdirectory", "FetchContent")]
)
def test_programs_that_include_only_the_annotations_record_under_as_needed(
    how, prefix, builder, program, run, tmp_path
):
    places = {"CMAKE_PREFIX_PATH": prefix, "RANKLAP_SOURCE": harness.SOURCE}
    builder.configure(HERE / "prebuilt", HOW=how, **places, **NO_MPI)
    builder.make()
    assert builder.objects().count("ranklap.cpp.o") == (0 if how == "find_package" else 1)

    for name in "through_static_library", "through_shared_library":
        assert not holds_runtime(tmp_path / "out" / name)
        run(f"out/{name}", config=f"runtime-profile,output={name}.json")
        assert calls(tmp_path / f"{name}.json") == part_calls("work")
    run("out/annotated", program("light_plugin"), config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work")}


# test_earlier_programs.py builds programs with the targets kokkos, c and fortran in this way.
@pytest.mark.full("openmpi5", "mpich5")
def test_the_targets_for_mpi_and_caliper_work_with_the_installed_library(
    prefix, builder, mpirun, run, tmp_path
):
    migrated = [harness.SOURCE / "tests/compat/c_only" / f for f in ("migrated.c", "annotated.c")]
    project = write_project(
        tmp_path,
        *FIND_PREBUILT,
        f'add_library(rank STATIC "{HERE}/mpi_rank.cpp")',
        "target_link_libraries(rank PRIVATE ranklap::mpi)",
        'file(WRITE ${PROJECT_BINARY_DIR}/empty.cpp "")',
        "add_executable(plain ${PROJECT_BINARY_DIR}/empty.cpp)",
        "target_link_libraries(plain PRIVATE rank)",
        "add_library(wrappers STATIC ${PROJECT_BINARY_DIR}/empty.cpp)",
        "set_target_properties(wrappers PROPERTIES POSITION_INDEPENDENT_CODE ON)",
        "target_link_libraries(wrappers PRIVATE ranklap::pmpi)",
        "add_executable(wrapped ${PROJECT_BINARY_DIR}/empty.cpp)",
        "target_link_libraries(wrapped PRIVATE rank wrappers)",
        'add_executable(migrated "{}" "{}")'.format(*migrated),
        "target_link_libraries(migrated PRIVATE ranklap::caliper)",
        languages="C CXX",
    )
    builder.configure(project, CMAKE_PREFIX_PATH=prefix)
    builder.make()
    assert not any(map(holds_runtime, tmp_path.glob("out/**/*.o")))

    mpirun(2, tmp_path / "out/plain", config=PROFILE)
    assert calls(tmp_path / "profile.json")["every rank"] == 4
    mpirun(2, tmp_path / "out/wrapped", config=f"{PROFILE},profile.mpi")
    assert calls(tmp_path / "profile.json")["MPI_Barrier"] == 4
    run("out/migrated", env={"CALI_CONFIG": "runtime-profile"})
    assert calls(tmp_path / "migrated.profile.json") == {"main": 1, "main/annotated": 1}


def test_pkg_config_links_the_library_into_a_program_that_has_only_annotations(
    prefix, builder, program, run, tmp_path
):
    assert builder.pkg_config(prefix, "--variable=sources", "ranklap-prebuilt").split() == []
    flags = builder.pkg_config(prefix, "--cflags", "ranklap-prebuilt").split()
    libraries = builder.pkg_config(prefix, "--libs", "ranklap-prebuilt").split()
    host = builder.compile(HERE / "host.cpp", "host.o", "-O2", *flags)
    host = builder.link("host", "-Wl,--as-needed", host, *libraries)
    run(host, program("light_plugin"), config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work")}


def test_the_macro_alone_keeps_the_library_under_as_needed_and_forbids_a_link_without_it(
    prefix, build, builder, run, tmp_path
):
    flags = "-O2", "-DRANKLAP_PREBUILT", f"-I{prefix}/include"
    host = builder.compile(HERE / "host.cpp", "host.o", *flags)
    folder = next(prefix.glob("**/libranklap.so")).parent
    libraries = f"-L{folder}", f"-Wl,-rpath,{folder}", "-lranklap"
    run(builder.link("host", "-Wl,--as-needed", host, *libraries), config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1}
    unlinked = run(build.cxx, host, check=False)
    assert unlinked.returncode != 0 and "ranklap_runtime_v1" in unlinked.stderr


def test_configuring_says_if_the_library_is_missing_or_lacks_the_projects_nvtx(
    build, builder, tmp_path
):
    nvtx = build.nvtx_include
    builder.configure(harness.SOURCE, RANKLAP_BUILD_TOOLS="OFF", RANKLAP_USE_NVTX="OFF", **NO_MPI)
    prefix = builder.install("out")  # Nothing was built, so it has no library.
    (tmp_path / "out").rename(tmp_path / "ranklap")
    project = write_project(tmp_path, *FIND_PREBUILT)
    missing = builder.configure(project, check=False, CMAKE_PREFIX_PATH=prefix, **NO_MPI)
    assert missing.returncode != 0 and "this installation of ranklap has no" in missing.stderr

    folder = prefix / builder.pkg_config(prefix, "--variable=libdir", "ranklap-prebuilt").strip()
    folder.resolve().mkdir(parents=True, exist_ok=True)
    (folder / "libranklap.so.2").touch()  # Configuring does not look inside it.
    quiet = builder.configure(project, **NO_HEADERS)
    assert quiet.stderr == "" and "the prebuilt libranklap has no NVTX" in quiet.stdout
    warned = builder.configure(project, RANKLAP_NVTX_ROOT=nvtx)
    assert "CMake Warning" in warned.stderr and "libranklap was built without it" in warned.stderr


def test_configuring_says_that_the_librarys_nvtx_cannot_be_left_out(
    build, builder, prefix, tmp_path
):
    build.require_nvtx()
    project = write_project(tmp_path, *FIND_PREBUILT)
    quiet = builder.configure(project, CMAKE_PREFIX_PATH=prefix, **NO_MPI)
    assert quiet.stderr == "" and "NVTX from the prebuilt libranklap" in quiet.stdout
    warned = builder.configure(project, RANKLAP_USE_NVTX="OFF")
    assert "the prebuilt libranklap has NVTX" in warned.stderr
