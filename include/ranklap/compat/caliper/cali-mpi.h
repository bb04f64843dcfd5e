// Declares cali_mpi_init, which MPI programs that use Caliper call first.
#pragma once

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

// This only calls cali_init, since the MPI wrappers are linked in. It never communicates.
__attribute__((visibility("default"))) void cali_mpi_init(void);

#ifdef __cplusplus
}
#endif
