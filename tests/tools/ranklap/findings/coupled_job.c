// One program of a coupled job. The arguments are its colour, and all its ranks' milliseconds of
// work in each of four steps. MPI_Barrier and MPI_Wait serve only its own communicators.
#include <mpi.h>
#include <poll.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int size = 0;
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, atoi(argv[1]), 0, &own);
  MPI_Comm_size(own, &size);
  for (int step = 0; step < 4; ++step) {
    poll(NULL, 0, atoi(argv[2]) / size);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(own, &copy);
    MPI_Barrier(copy);
    MPI_Ibarrier(copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Comm_free(&copy);
    // MPI gives these the handles that were just freed.
    MPI_Status status;
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &copy);
    MPI_Iallreduce(MPI_IN_PLACE, &step, 1, MPI_INT, MPI_MAX, copy, &request);
    MPI_Waitall(1, &request, &status);
    MPI_Comm_free(&copy);
  }
  MPI_Finalize();
  return 0;
}
