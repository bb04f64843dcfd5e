"""The examples and the link lines of commit 7a45e51 work unchanged with today's ranklap."""

import json
import re

import pytest

import harness
from compat.reports import calls
from package.user_builds import HERE, INCLUDE, PROFILE, part_calls

JOB_TIMEOUT = 30

# These are from that commit's docs/install.md and ranklap.pc.
EXPORT_FLAG = "-Wl,--export-dynamic-symbol=ranklap_*_v1"
VERSION_SCRIPT = "{ global: work; ranklap_*_v1; local: *; };"
PULL_RUNTIME = "-Wl,-u,ranklap_attach_v1"


@pytest.mark.one_mpi
def test_the_examples_build_unchanged_and_run(prefix, builder, run, mpirun, tmp_path):
    harness.require("gfortran")
    builder.configure(
        HERE / "earlier_examples",
        EXAMPLES=harness.earlier_files(tmp_path, "examples"),
        CMAKE_PREFIX_PATH=prefix,
        RANKLAP_PREBUILT="ON",
        **({} if harness.FULL else {"CMAKE_CUDA_COMPILER": "NOTFOUND"}),  # nvcc is slow.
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


def test_the_link_flags_and_the_version_script_join_a_host_and_its_plugins(
    build, builder, run, tmp_path
):
    (tmp_path / "plugin.map").write_text(VERSION_SCRIPT)
    run("ar", "rc", "runtime.a", *build.runtime_objects)
    runtime = PULL_RUNTIME, "runtime.a"
    part = builder.compile(HERE / "part.cpp", "part.o", f"-I{INCLUDE}")
    host = builder.compile(HERE / "host.cpp", "host.o", f"-I{INCLUDE}")
    script = "-shared", "-Wl,--version-script=plugin.map"
    plugins = [builder.link("light.so", *script, part)]
    plugins.append(builder.link("with_runtime.so", *script, part, *runtime))

    run(builder.link("host", host, *runtime, EXPORT_FLAG), *plugins, config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1, **part_calls("host/work", 2)}
    run(builder.link("without_flag", host, *runtime), plugins[0], config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"host": 1}


@pytest.mark.parametrize(
    "part, user",
    [("pmpi", "mpi_calls"), ("caliper", "caliper_cases"), ("kokkos", "kokkos_diffusion")],
)
def test_the_symbol_by_which_a_link_line_pulls_in_a_part_is_still_defined(part, user, program, run):
    """The linker takes -u of a symbol that nobody defines, and leaves the part out in silence."""
    assert f"ranklap_{part}_v1" in run("nm", "--defined-only", program(user)).stdout.split()


def test_a_prebuilt_program_of_that_release_does_not_load_todays_library(build, run):
    """The runtime would refuse it, and the other ranks would wait for it in set-up."""
    dynamic = run("readelf", "-d", build.folder / "lib/libranklap.so", env={"LC_ALL": "C"}).stdout
    assert "soname: [libranklap.so.2]" in dynamic
