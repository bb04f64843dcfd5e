// A Fortran binding for MPICH that goes straight to PMPI. Like MPICH's own, it sets the marker of
// MPI_STATUS_IGNORE only inside the first call.
#include <mpi.h>

MPI_Fint status_ignore[sizeof(MPI_Status) / sizeof(MPI_Fint)];

void mpirinitf_(void) { MPI_F_STATUS_IGNORE = status_ignore; }

void mpi_sendrecv_replace_(void* data, MPI_Fint* count, MPI_Fint* type, MPI_Fint* to,
                           MPI_Fint* sent_tag, MPI_Fint* from, MPI_Fint* received_tag,
                           MPI_Fint* comm, MPI_Fint* status, MPI_Fint* error) {
  mpirinitf_();
  *error = PMPI_Sendrecv_replace(data, *count, MPI_Type_f2c(*type), *to, *sent_tag, *from,
                                 *received_tag, MPI_Comm_f2c(*comm),
                                 status == status_ignore ? MPI_STATUS_IGNORE : (MPI_Status*)status);
}

void mpi_finalize_(MPI_Fint* error) { *error = PMPI_Finalize(); }
