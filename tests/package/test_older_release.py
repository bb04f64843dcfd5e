"""Programs, libraries and ranks that were made for ranklap 0.1 meet today's ranklap."""

import io
import json
import re
import subprocess
import tarfile

import pytest

import harness
from compat.reports import calls
from package.user_builds import HERE, INCLUDE, PROFILE, Builder, part_calls

RELEASE_COMMIT = "732fd14"
JOB_TIMEOUT = 30

# With these, a second report would neither replace the first nor go unseen.
TWO_CHANNELS = "runtime-report,runtime-profile(output=profile.%pid%.json)"


# The runtime of 0.1 has to be compiled again for each MPI.
pytestmark = [pytest.mark.only_on("main", "mpich"), pytest.mark.full("mpich")]


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """The files of ranklap 0.1."""
    command = [harness.require("git"), "-C", harness.SOURCE, "archive", RELEASE_COMMIT]
    archive = subprocess.run([*command, "include", "examples", "docs"], capture_output=True)
    if archive.returncode != 0:
        pytest.skip(f"git does not have commit {RELEASE_COMMIT}, which is ranklap 0.1")
    folder = tmp_path_factory.mktemp("older")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def link_flag(older):
    """The flag that the docs of 0.1 give to an executable that loads plugins."""
    return re.search(r"`'(-Wl,.*?)'`", (older / "docs/install.md").read_text())[1]


@pytest.fixture(scope="module")
def older_objects(older, build, tmp_path_factory):
    """Object files made with the headers of 0.1. The one that uses a manager has its runtime."""
    builder = Builder(build, tmp_path_factory.mktemp("older_objects"))
    sources = {"host": "host.cpp", "part": "part.cpp", "runtime": "manager_part.cpp"}
    flag = f"-I{older}/include"
    return {name: builder.compile(HERE / file, f"{name}.o", flag) for name, file in sources.items()}


@pytest.fixture(scope="module")
def older_rank(older, build, tmp_path_factory):
    builder = Builder(build, tmp_path_factory.mktemp("older_rank"))
    flags = f"-I{older}/include", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"
    rank = builder.compile(HERE / "any_release_rank.cpp", "rank.o", *flags, compiler=build.mpicxx)
    return builder.link("older_rank", rank, compiler=build.mpicxx)


@pytest.fixture(scope="module")
def runtime_object(build):
    """Today's runtime, as the build under test has compiled it."""
    return next(build.main_folder.glob("CMakeFiles/ranklap_runtime_object.dir/**/*.o"))


@pytest.mark.one_mpi
def test_the_examples_of_the_older_release_build_unchanged_and_run(
    older, prefix, builder, run, mpirun, tmp_path
):
    harness.require("gfortran")
    builder.configure(
        HERE / "older_examples",
        EXAMPLES=older / "examples",
        CMAKE_PREFIX_PATH=prefix,
        RANKLAP_PREBUILT="ON",
    )
    builder.make()
    programs = tmp_path / "out" / "bin"

    def reports(*job):
        job = [(ranks, programs / name, *arguments) for ranks, name, *arguments in job]
        result = mpirun(*job, config="runtime-report", timeout=JOB_TIMEOUT)
        return dict(re.findall(r"^(\S+): (\d+ ranks|rank \d+) o", result.stderr, re.MULTILINE))

    assert reports((2, "ocean", 2, 50), (1, "atmosphere")) == {"ocean": "2 ranks"}
    assert reports((1, "ocean_disabled", 2, 50)) == {}
    assert reports((2, "environment")) == {"pi": "2 ranks"}
    three = reports((2, "river"), (1, "glacier"), (1, "cloud"))
    assert three == {"river": "2 ranks", "glacier": "rank 2", "cloud": "rank 3"}
    halves = "runtime-profile(output=halves/%name%.json)"
    mpirun(4, programs / "subcommunicator", halves, timeout=JOB_TIMEOUT)
    ranks = [json.loads(file.read_text())["ranks"] for file in tmp_path.glob("halves/*")]
    assert len(ranks) == 2 and sorted(sum(ranks, [])) == [0, 1, 2, 3]

    run(programs / "annotate", config=PROFILE)
    assert calls(tmp_path / "profile.json")["main"] == 1
    run(programs / "kokkos_diffusion", config=f"{PROFILE},profile.kokkos")
    regions = harness.regions_by_path(tmp_path / "profile.json").values()
    assert "kokkos" in {region["kind"] for region in regions}
    hang = run.start(programs / "hang", config="watchdog(stall=200ms)", env=mpirun.env)
    hang.wait_until(lambda: "write_restart" in hang.stderr, timeout=JOB_TIMEOUT)


def test_the_older_link_flag_and_version_script_still_join_a_host_and_its_plugin(
    older, link_flag, runtime_object, builder, run, tmp_path
):
    docs = (older / "docs/install.md").read_text()
    pattern = re.search(r"`local: \*` must list `(.*?)` under `global`", docs)[1]
    (tmp_path / "plugin.map").write_text(f"{{ global: work; {pattern}; local: *; }};")
    part = builder.compile(HERE / "part.cpp", "part.o", f"-I{INCLUDE}")
    host = builder.compile(HERE / "host.cpp", "host.o", f"-I{INCLUDE}")
    script = "-shared", "-Wl,--version-script=plugin.map"
    plugins = [builder.link("light.so", *script, part)]
    plugins.append(builder.link("with_runtime.so", *script, part, runtime_object))

    run(builder.link("host", host, runtime_object, link_flag), *plugins, config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work", 2)}
    run(builder.link("without_flag", host, runtime_object), plugins[0], config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1}


@pytest.mark.parametrize("runtime", ["compiled_in", "prebuilt"])
def test_a_library_and_a_plugin_with_the_older_annotations_are_recorded(
    runtime, older, older_objects, link_flag, runtime_object, prefix, builder, run, tmp_path
):
    flags = f"-I{older}/include", "-DPART=in_library"
    library = builder.link(
        "library.so", "-shared", builder.compile(HERE / "part.cpp", "l.o", *flags)
    )
    plugin = builder.link("plugin.so", "-shared", older_objects["part"])
    host = builder.compile(HERE / "host.cpp", "host.o", f"-I{INCLUDE}", "-DWITH_LIBRARY")
    prebuilt = builder.pkg_config(prefix, "--libs", "ranklap-prebuilt").split()
    linked = prebuilt if runtime == "prebuilt" else [runtime_object, link_flag]

    result = run(builder.link("host", host, library, *linked), plugin, config=PROFILE)
    assert result.stderr == ""
    expected = {"host": 1, **part_calls("host/in_library"), **part_calls("host/work")}
    assert calls(tmp_path / "profile.json") == expected


@pytest.mark.parametrize("linked", [False, True], ids=["plugin", "library"])
def test_a_shared_object_with_the_older_runtime_is_named_in_one_line(
    linked, older_objects, link_flag, runtime_object, builder, run, tmp_path
):
    shared = builder.link("older.so", "-shared", older_objects["runtime"])
    host = builder.compile(HERE / "host.cpp", "host.o", f"-I{INCLUDE}")
    library = ["-Wl,--no-as-needed", shared] if linked else []
    host = builder.link("host", host, runtime_object, link_flag, *library)

    result = run(host, shared, config=PROFILE)
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"ranklap: {shared} holds the runtime of ranklap 0.1")
    # Both runtimes were given one file name, so the second keeps the first's file as a backup.
    profiles = [calls(file) for file in tmp_path.glob("profile*")]
    assert sorted(profiles, key=len) == [{"host": 1}, part_calls("work")]
    assert calls(tmp_path / "work.json") == part_calls("work")


def test_an_older_runtime_that_comes_after_older_annotations_is_recorded_and_named_in_one_line(
    older_objects, builder, run, tmp_path
):
    first = builder.link("annotations.so", "-shared", older_objects["part"])
    second = builder.link("runtime.so", "-shared", older_objects["runtime"])
    result = run("runtime_host", first, second, config=PROFILE)
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"ranklap: {second} ") and "managers and metadata do nothing" in line
    assert calls(tmp_path / "profile.json").items() >= part_calls("host/work", 2).items()
    assert not (tmp_path / "work.json").exists()


def test_saves_of_the_older_watchdog_open_whole_and_the_verdict_says_what_they_lack(
    older, older_objects, builder, run, tmp_path
):
    (tmp_path / "stuck.cpp").write_text(
        "#include <unistd.h>\n#include <ranklap/annotate.hpp>\n"
        'int main() { RANKLAP_SCOPE("step"); RANKLAP_SCOPE("solve"); pause(); }\n'
    )
    stuck = builder.compile(tmp_path / "stuck.cpp", "stuck.o", f"-I{older}/include")
    job = run.start(
        builder.link("stuck", stuck, older_objects["runtime"]), config="watchdog(stall=200ms)"
    )
    job.wait_until(lambda: "no progress" in job.stderr)
    answer = json.loads(run("ranklap", "where", *tmp_path.glob("ranklap-*"), "-f", "json").stdout)
    assert [frame["name"] for frame in answer["groups"][0]["frames"]] == ["step", "solve"]
    assert answer["verdict"]["kind"] == "unknown" and answer["notes"] == []
    assert "earlier releases" in answer["verdict"]["text"]


def test_a_host_with_the_older_runtime_records_a_plugin_with_todays_annotations(
    older_objects, link_flag, program, builder, run, tmp_path
):
    host = builder.link("host", older_objects["host"], older_objects["runtime"], link_flag)
    assert run(host, program("light_plugin"), config=PROFILE).stderr == ""
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work")}


def test_a_host_with_the_older_runtime_is_named_by_a_plugin_with_todays_runtime(
    older_objects, link_flag, program, builder, run, tmp_path
):
    host = builder.link("host", older_objects["host"], older_objects["runtime"], link_flag)
    (line,) = run(host, program("runtime_plugin"), config=PROFILE).stderr.splitlines()
    assert line.startswith(f"ranklap: {host} holds the runtime of ranklap 0.1")
    profiles = [calls(file) for file in tmp_path.glob("profile*")]
    assert sorted(profiles, key=len) == [{"host": 1}, part_calls("work")]


@pytest.mark.parametrize("exports", [True, False], ids=["with_link_flag", "without_link_flag"])
@pytest.mark.parametrize("parts", [["host"], ["host", "runtime"]], ids=["annotations", "runtime"])
def test_an_older_executable_gives_one_report_under_ranklap_run(
    parts, exports, older_objects, link_flag, builder, run, tmp_path
):
    inputs = [older_objects[part] for part in parts] + [link_flag] * exports
    plugins = [builder.link("plugin.so", "-shared", older_objects["part"])] * exports
    result = run("ranklap", "run", "-c", TWO_CHANNELS, "--", builder.link("app", *inputs), *plugins)
    assert len(re.findall(r"^app: ", result.stderr, re.MULTILINE)) == 1
    assert "ranklap: " not in result.stderr
    (profile,) = tmp_path.glob("*.json")
    assert calls(profile) == {"host": 1, **(part_calls("host/work") if exports else {})}


def test_an_older_mpi_program_gives_one_report_with_its_mpi_calls_under_ranklap_run(
    older_rank, program, mpirun, tmp_path
):
    options = "--library", program("ranklap-preload"), "-c", f"{TWO_CHANNELS},profile.mpi"
    result = mpirun(2, "ranklap", "run", *options, "--", older_rank, timeout=JOB_TIMEOUT)
    assert re.findall(r"^(\S+): (\d+) rank", result.stderr, re.MULTILINE) == [("job", "2")]
    (profile,) = tmp_path.glob("*.json")
    assert calls(profile)["every rank"] == 4 and calls(profile)["MPI_Barrier"] == 4


@pytest.mark.parametrize("releases", ["old new", "new old", "new old new old", "old new old new"])
@pytest.mark.parametrize("way", ["bind_communicator", "collective_flush"])
def test_a_job_with_ranks_of_both_releases_ends_with_every_rank_in_one_report(
    way, releases, older_rank, mpirun, tmp_path
):
    programs = {"old": older_rank, "new": "any_release_rank"}
    arguments, config = ([], PROFILE) if way == "bind_communicator" else ([PROFILE], None)
    job = [(1, programs[release], *arguments) for release in releases.split()]
    result = mpirun(*job, config=config, timeout=JOB_TIMEOUT)
    assert "ranklap: " not in result.stderr
    own_regions = {f"every rank/rank {rank}": 2 for rank in range(len(job))}
    common = dict.fromkeys(["every rank", "step", "step/solve"], 2 * len(job))
    assert calls(tmp_path / "profile.json") == {**common, **own_regions}
