// Stands for an MPI that opens a fabric's device as it starts.
#include <fcntl.h>
#include <mpi.h>

extern "C" int MPI_Init(int* argc, char*** argv) {
  open("/dev/infiniband/uverbs0", O_RDONLY);
  return PMPI_Init(argc, argv);
}
