// The entry point of the MPI tests. Every rank runs every case, and a failure on any fails the job.
#include <doctest/doctest.h>
#include <mpi.h>

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  doctest::Context context(argc, argv);
  context.setOption("minimal", rank != 0);  // The other ranks speak only of failures.
  const int status = context.run();

  MPI_Finalize();
  return status;
}
