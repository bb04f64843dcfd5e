// Starts MPI from C, and goes on as Fortran code would through direct_binding.c.
#include <mpi.h>

extern MPI_Fint status_ignore[];
void mpi_sendrecv_replace_(void*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*,
                           MPI_Fint*, MPI_Fint*, MPI_Fint*);
void mpi_finalize_(MPI_Fint*);

int main(void) {
  MPI_Init(0, 0);
  int data[3] = {0};
  MPI_Fint count = 3, type = MPI_Type_c2f(MPI_INT), zero = 0, comm = MPI_Comm_c2f(MPI_COMM_SELF),
           error = 0;
  mpi_sendrecv_replace_(data, &count, &type, &zero, &zero, &zero, &zero, &comm, status_ignore,
                        &error);
  mpi_finalize_(&error);
  return error;
}
