// Seems to hang, but does not. Rank 0 writes a restart file while the others wait for it. Pauses
// stand in for a slow file system, and the argument gives the megabytes to write.
//
//   mpirun -n 4 ranklap run -c 'watchdog(stall=2s)' -- ./slow_write
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace {

bool write_restart(long megabytes) {
  const std::vector<char> block(10'000);
  std::ofstream file{"restart.dat", std::ios::binary};
  for (long written = 0; written < 100 * megabytes; ++written) {
    file.write(block.data(), static_cast<std::streamsize>(block.size()));
    usleep(10'000);
  }
  return file.flush().good();
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && write_restart(argc > 1 ? std::strtol(argv[1], nullptr, 10) : 10))
    std::puts("The restart file is complete.");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
