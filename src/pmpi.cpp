// Puts the MPI wrappers into the program.
#include "pmpi/wrappers.hpp"

RANKLAP_DETAIL_LINK_ANCHOR(ranklap_pmpi_v1)
