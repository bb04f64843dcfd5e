"""Real coupled jobs show who waits. Their loads differ more than a busy machine can hide."""

import pytest

from esmf_programs import build_esmf_program, needs_esmf
from findings import report_findings
from profiles import load_valid
from wrapped import Profile, ranklap_run

OWN_CALLS = "MPI_Comm_dup", "MPI_Barrier", "MPI_Ibarrier", "MPI_Wait"


@pytest.mark.parametrize("more", ["", pytest.param(",watchdog", marks=pytest.mark.one_mpi)])
def test_two_programs_of_one_executable_are_told_apart(mpirun, run, tmp_path, more):
    config = f"runtime-profile(output=job.json,per_rank),profile.mpi,comm=0-{more}"
    mpirun((2, "coupled_job", "0", "200"), (2, "coupled_job", "1", "0"), config=config)
    profile = load_valid(tmp_path / "job.json")
    assert profile["programs"] == {"0:coupled_job": [0, 1], "1:coupled_job": [2, 3]}
    regions = Profile(tmp_path / "job.json").regions
    own = {key: time["sum"] for key, time in profile["rank_usage"].items() if "mpi" in key}
    assert own.keys() == {"mpi.ranks.0-1", "mpi.ranks.2-3"}
    expected = sum(regions[call]["self_ns"]["sum"] for call in OWN_CALLS)
    assert sum(own.values()) == pytest.approx(expected, rel=0.01)
    text = report_findings(run, "job.json")["Coupling"]
    assert "coupled_job (ranks 2-3) waits for coupled_job (ranks 0-1) for" in text
    assert "With 3 + 1 ranks" in text


@needs_esmf
def test_esmf_components_are_the_parts_of_their_program(mpirun, run, program):
    model = build_esmf_program(run, "esmf_coupled")
    config = "runtime-profile(output=job.json),profile.esmf,comm=world"
    mpirun(4, *ranklap_run(program, config, model, "2", "2", "300", "2", "4"))
    found = report_findings(run, "job.json")
    assert "OCN waits for ATM for" in found["Coupling"]
    assert "With 3 + 1 ranks for ATM + OCN" in found["Coupling"]
    assert "Few ranks" not in found
