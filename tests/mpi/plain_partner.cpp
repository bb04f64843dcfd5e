// A program of a coupled job that knows nothing of ranklap.
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 1, 0, &own);
  MPI_Finalize();
}
