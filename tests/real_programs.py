"""Inputs for programs that others wrote. Each function fills a folder, and returns the command.

All run on four ranks for longer than any test waits.
"""

import sysconfig
from pathlib import Path

import harness

SILICON = """
&control prefix='si', pseudo_dir='/usr/share/espresso/pseudo', {control} /
&system ibrav=2, celldm(1)=10.3, nat=2, ntyp=1, ecutwfc=25, nosym={moves} /
&electrons conv_thr=1d-9 /
&ions /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0.00 0.00 0.00
Si 0.26 0.25 0.25
K_POINTS automatic
4 4 4 1 1 1
"""


def lammps(folder, mpi):
    script = (harness.SOURCE / "tests/tools/preload/melt.lammps").read_text()
    (folder / "melt.in").write_text(script.replace("run 50", "run 100000000"))
    return [harness.require("lmp"), "-log", "none", "-in", "melt.in"]


def hpcc(folder, mpi):
    program = harness.require("hpcc")
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[4:6] = ["20", " ".join(["1000"] * 20)]  # so many problems, of these sizes
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    return [program]


def espresso(folder, mpi):
    control = "calculation='md', nstep=100000"
    (folder / "si.in").write_text(SILICON.format(control=control, moves=".true."))
    return [harness.require("pw.x"), "-in", "si.in"]


def scalapack(folder, mpi):
    """ScaLAPACK's test of its LU solver is in Fortran, and Debian builds it on both MPIs."""
    sizes, blocks = [300] * 20, range(8, 28)
    lists = [[20], sizes, sizes, [20], blocks, [1], [3], [1], [3], [2], [2, 1], [2, 4]]
    numbers = [" ".join(map(str, values)) for values in lists]
    (folder / "LU.dat").write_text("\n".join(["''", "''", "'LU.out'", "6", *numbers, "1.0", "F\n"]))
    libraries = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
    return [harness.require(libraries / f"scalapack/{mpi}-tests/xdlu")]
