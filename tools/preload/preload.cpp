// The library that `ranklap run` preloads: the runtime, the MPI wrappers, a Kokkos tool and an NVTX
// tool. It is one file, so that the runtime is compiled once.
#ifdef RANKLAP_PRELOAD_HAS_MPI
#include "mpi_entry.hpp"
#endif

#include "kokkos_entry.hpp"
#include "nvtx_entry.hpp"
