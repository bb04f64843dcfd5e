"""The Python package comes from an archive or from pip, as docs/other-languages.md describes."""

import shutil
import sys
from pathlib import Path

import pytest

import harness
from compat.reports import calls
from package.user_builds import BUILD_TIMEOUT, PROFILE

EXAMPLE = harness.SOURCE / "examples" / "python"


@pytest.mark.one_mpi
def test_the_example_runs_from_a_moved_archive(build, builder, run, mpirun, tmp_path):
    cpack = Path(build.cmake).with_name("cpack")
    run(cpack, "--config", build.folder / "CPackConfig.cmake", "-B", "packed")
    shutil.unpack_archive(next(tmp_path.glob("packed/*.tar.gz")), tmp_path / "unpacked")
    prefix = next(tmp_path.glob("unpacked/*")).rename(tmp_path / "moved here")
    solver = builder.compile(EXAMPLE / "solver.cpp", "solver.o", f"-I{prefix}/include")
    job = sys.executable, EXAMPLE / "rod.py", builder.link("libsolver.so", "-shared", solver)
    result = mpirun(2, *job, config=PROFILE, env={"PYTHONPATH": prefix / "lib/python"})
    assert result.stdout == "The rod began with 200000 units of heat, and now has 200000.\n"
    steps = "", "/exchange_halo", "/diffuse", "/diffuse/apply_stencil"
    expected = {"total": 2, **{f"timestep{step}": 400 for step in steps}}
    assert calls(tmp_path / "profile.json") == expected


USER_SCRIPT = """
import ranklap
from mpi4py import MPI

@ranklap.function
def solve(cells: int) -> None: ...

ranklap.bind_communicator(MPI.COMM_WORLD)
solve("many")
"""


@pytest.fixture
def pip_install(run, tmp_path):
    """Installs the checkout into venv/. The backend is conda-forge's, so no network is needed."""
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    packages = next(harness.conda_prefix().glob("lib/python3*/site-packages"))
    pip = tmp_path / "venv/bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation"

    def pip_install(env, check=True):
        env = {"PYTHONPATH": packages, **env}
        return run(*pip, harness.SOURCE, env=env, check=check, timeout=BUILD_TIMEOUT)

    return pip_install


def test_a_build_without_pythons_headers_names_their_package(pip_install):
    result = pip_install({"CMAKE_ARGS": "-DCMAKE_DISABLE_FIND_PACKAGE_Python3=ON"}, check=False)
    assert result.returncode == 1 and "(Debian: python3-dev)" in " ".join(result.stderr.split())
    assert "Traceback" not in result.stderr


def launcher_that_reuses_the_runtime(build, folder):
    """The runtime takes most of the build's time, so its object file comes from this build."""
    runtime = build.folder / "CMakeFiles/ranklap_runtime_object.dir/src/ranklap.cpp.o"
    launcher = folder / "launcher"
    launcher.write_text(
        "#!/bin/bash\n"
        f'[[ ${{@: -1}} == */src/ranklap.cpp ]] && exec cp "{runtime}" "${{@: -3:1}}"\n'
        'exec "$@"\n'
    )
    launcher.chmod(0o755)
    return launcher


@pytest.mark.one_mpi
@pytest.mark.parametrize("compiles_runtime", [False, *harness.only_in_full(True)])
def test_pip_installs_a_typed_package(build, pip_install, run, mpirun, tmp_path, compiles_runtime):
    python = tmp_path / "venv/bin/python"
    options = f"-DMPI_CXX_COMPILER={build.mpicxx}"
    if not compiles_runtime:
        launcher = launcher_that_reuses_the_runtime(build, tmp_path)
        options += f" -DCMAKE_CXX_COMPILER_LAUNCHER={launcher}"
    pip_install({"CMAKE_ARGS": options})
    (installed,) = tmp_path.glob("venv/lib/*/site-packages/ranklap")
    of_cmake = build.folder / "lib/python/ranklap"
    assert {file.name for file in installed.glob("*.*")} == {f.name for f in of_cmake.glob("*.*")}

    (tmp_path / "script.py").write_text(USER_SCRIPT)
    mpirun(2, python, "script.py", config=PROFILE)
    assert calls(tmp_path / "profile.json") == {"solve": 2}
    checked = run(python, "-m", "mypy", "--strict", "script.py", check=False).stdout
    assert 'Argument 1 to "solve" has incompatible type "str"' in checked
    assert "Found 1 error" in checked
