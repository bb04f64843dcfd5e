// A program that knows nothing of ranklap. It splits off from the world, and then joins the
// others at a barrier with a wildcard receive pending, which no stray message may complete.
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 99, 0, &own);

  char stray[4096];
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(stray, sizeof stray, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Cancel(&request);
  MPI_Status status;
  MPI_Wait(&request, &status);
  int undisturbed = 0;
  MPI_Test_cancelled(&status, &undisturbed);

  MPI_Comm_free(&own);
  MPI_Finalize();
  return undisturbed ? 0 : 1;
}
