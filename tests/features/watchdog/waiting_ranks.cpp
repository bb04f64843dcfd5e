// An MPI program with no annotations. Rank 3 sleeps, rank 1 does so in a function that MPI has
// called, and the others wait for them.
#include <mpi.h>
#include <unistd.h>

namespace {

void add(void* /*in*/, void* /*out*/, int* /*count*/, MPI_Datatype* /*type*/) {
  for (;;) pause();
}

void reduce() {
  MPI_Op operation = MPI_OP_NULL;
  MPI_Op_create(add, 1, &operation);
  const int in = 1;
  int out = 1;
  MPI_Reduce_local(&in, &out, 1, MPI_INT, operation);
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) reduce();
  if (rank == 3) pause();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
