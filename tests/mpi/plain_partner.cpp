// A program of a coupled job that knows nothing of ranklap. With an argument, it hangs.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc > 1) pause();
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 1, 0, &own);
  MPI_Finalize();
}
