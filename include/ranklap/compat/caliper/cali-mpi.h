// What Caliper's MPI programs call first.
#pragma once

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

// The same as cali_init: linking has put the MPI wrappers in place. It never communicates.
__attribute__((visibility("default"))) void cali_mpi_init(void);

#ifdef __cplusplus
}
#endif
