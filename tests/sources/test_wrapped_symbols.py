"""The wrappers have every symbol by which this MPI lets a program make a wrapped call."""

import re
from pathlib import Path

import pytest

from harness import SOURCE

# No binding calls Open MPI's MPI_Send_f and MPI_Send_f08, and mpi_comm_dup_fn_ is a callback.
NO_CALL = re.compile(r"MPI_\w+_f(08)?|\w+_fn_")


def call_of(symbol):
    """Strips whatever a binding may add to a call's name, in any order."""
    return re.sub(r"(_(c|cptr|large|f|f08|f08ts|fts))*_?$", "", symbol.lower())


@pytest.mark.parametrize("wrappers", ["mpi_calls", "ranklap-preload"])
def test_no_binding_has_a_name_for_a_wrapped_call_that_the_wrappers_lack(
    mpirun, run, program, wrappers
):
    def symbols(*options):
        return set(run("nm", "--defined-only", *options).stdout.split())

    library = re.search(r"=> (\S+/libmpi(ch)?\.so\S*)", run("ldd", program("mpi_calls")).stdout)
    is_mpich = mpirun.name == "mpich"
    pattern = Path(library[1]).name.split(".")[0] + ("fort.so" if is_mpich else "_*mpi*.so")
    bindings = list(Path(library[1]).parent.glob(pattern))
    calls = (SOURCE / "include/ranklap/sources/mpi_calls.hpp").read_text()
    wrapped = {f"mpi_{name}" for name in re.findall(r"^  \w+\(\w+, (\w+),", calls, re.M)}
    exported = symbols("--dynamic", library[1], *bindings)
    # Fortran's names are wrapped as today's compilers spell them: mpi_send_, and not MPI_SEND.
    spelt = {name for name in exported if re.fullmatch(r"MPI_[A-Z][a-z]\w*|mpi_\w*[^_]_", name)}
    spelt = {name for name in spelt if not NO_CALL.fullmatch(name)}
    wanted = {name for name in spelt if call_of(name) in wrapped}
    assert {"MPI_Send", "mpi_send_", "mpi_barrier_f08_"} <= wanted
    assert wanted - symbols(program(wrappers)) == set()

    # An ending that call_of does not know would hide a name from the comparison above.
    in_c = {name.lower() for name in exported if name.startswith("MPI_")}
    unknown = {name for name in spelt if call_of(name) not in in_c}
    assert {name for name in unknown if name.lower().startswith(tuple(wrapped))} == set()
