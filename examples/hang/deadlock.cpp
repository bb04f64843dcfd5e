// Deadlocks on purpose. Every rank sends to its neighbour before it receives. That works while MPI
// buffers the messages, and stops when they have grown too large. docs/hangs.md walks through it.
//
//   mpirun -n 4 ranklap run -c 'watchdog(stall=2s)' -- ./deadlock
#include <mpi.h>

#include <cstddef>
#include <vector>

namespace {

void exchange_particles(int neighbour, int count) {
  constexpr int tag = 7;
  const std::vector<double> leaving(static_cast<std::size_t>(count));
  std::vector<double> arriving(leaving.size());
  MPI_Send(leaving.data(), count, MPI_DOUBLE, neighbour, tag, MPI_COMM_WORLD);
  MPI_Recv(arriving.data(), count, MPI_DOUBLE, neighbour, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int neighbour = (rank ^ 1) < size ? rank ^ 1 : MPI_PROC_NULL;

  for (int step = 0; step < 20; ++step) {
    // The particles gather on ranks 0 and 1.
    exchange_particles(neighbour, rank < 2 ? 1 << step : 1);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
