// Hangs on purpose: in step 5 the last rank never finishes a write, and the others wait for it.
// docs/hangs.md shows what `ranklap where` says about it.
//
//   RANKLAP_CONFIG='watchdog(stall=2s)' timeout 5 mpirun -n 4 ./hang
#include <unistd.h>

#include <ranklap/mpi.hpp>

namespace {

void write_restart(bool file_system_is_stuck) {
  RANKLAP_FUNCTION();
  if (!file_system_is_stuck) return;
  for (;;) pause();
}

double global_sum(double value) {
  RANKLAP_FUNCTION();
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  ranklap::bind_communicator(MPI_COMM_WORLD, "model");
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  for (int step = 0; step < 10; ++step) {
    RANKLAP_ITERATION("timestep", step);
    write_restart(step == 5 && rank == size - 1);
    global_sum(1);
  }
  MPI_Finalize();
}
