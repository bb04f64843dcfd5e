"""Heat spreads along a ring-shaped rod. Python drives the model, and solver.cpp computes.

    c++ -std=c++17 -O2 -shared -fPIC -I ~/ranklap/include solver.cpp -o libsolver.so
    export PYTHONPATH=~/ranklap/lib/python
    RANKLAP_CONFIG=runtime-report mpirun -n 2 python3 rod.py ./libsolver.so
"""

from __future__ import annotations

import argparse
import ctypes
from array import array

import ranklap
from mpi4py import MPI

CELLS = 200_000  # on each rank
STEPS = 200


@ranklap.function
def exchange_halo(comm: MPI.Intracomm, heat: array[float]) -> None:
    left, right = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    heat[0] = comm.sendrecv(heat[-2], dest=right, source=left)
    heat[-1] = comm.sendrecv(heat[1], dest=left, source=right)


def main() -> None:
    parser = argparse.ArgumentParser(description="Heat spreads along a ring-shaped rod.")
    parser.add_argument("solver", help="the library that was built from solver.cpp")
    solver = ctypes.CDLL(parser.parse_args().solver)
    solver.diffuse.argtypes = ctypes.c_void_p, ctypes.c_size_t
    solver.diffuse.restype = None

    comm = MPI.COMM_WORLD
    ranklap.bind_communicator(comm, "rod")
    ranklap.metadata("cells", CELLS * comm.size)

    heat = array("d", [1.0 if comm.rank == 0 else 0.0]) * (CELLS + 2)
    for step in range(STEPS):
        with ranklap.iteration("timestep", step):
            exchange_halo(comm, heat)
            solver.diffuse(*heat.buffer_info())
            ranklap.count("cells", CELLS)

    with ranklap.region("total"):
        total = comm.allreduce(sum(heat[1:-1]))
    if comm.rank == 0:
        print(f"The rod began with {CELLS} units of heat, and now has {total:.0f}.")


if __name__ == "__main__":
    main()
