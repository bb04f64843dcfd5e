// Puts the MPI wrappers into the program.
#include <ranklap/sources/mpi/wrappers.hpp>

RANKLAP_DETAIL_LINK_ANCHOR(ranklap_pmpi_v1)
