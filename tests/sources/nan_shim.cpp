// Stands for a faulty MPI: it turns a number that rank 2 receives into a NaN, in the fourth call of
// the function that PLANT_IN names.
#include <mpi.h>

#include <cmath>
#include <cstdlib>
#include <cstring>

static int plant(const char* call, double* place, int result) {
  static int calls = 0;
  int rank = 0;
  const char* const wanted = std::getenv("PLANT_IN");  // NOLINT(concurrency-mt-unsafe)
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (wanted != nullptr && std::strcmp(wanted, call) == 0 && rank == 2 && ++calls == 4)
    *place = NAN;
  return result;
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  return plant("MPI_Sendrecv", static_cast<double*>(recvbuf) + 3,
               PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount,
                             recvtype, source, recvtag, comm, status));
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return plant("MPI_Allreduce", static_cast<double*>(recvbuf),
               PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm));
}
