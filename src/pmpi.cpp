// Puts the MPI wrappers into the program. The pkg-config files for Fortran and Caliper list this
// file, and also serve programs without MPI.
#if !defined(RANKLAP_NO_MPI) && __has_include(<mpi.h>)
#include "pmpi/wrappers.hpp"

RANKLAP_DETAIL_LINK_ANCHOR(ranklap_pmpi_v1)
#endif
