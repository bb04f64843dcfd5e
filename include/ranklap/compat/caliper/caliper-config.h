// Programs test these macros before they use a part of Caliper. The version is that of the Caliper
// interface which these headers follow.
#pragma once

#define RANKLAP_CALIPER 1

#define CALIPER_MAJOR_VERSION 2
#define CALIPER_MINOR_VERSION 14
#define CALIPER_PATCH_VERSION 0
#define CALIPER_VERSION "2.14.0"

// A libcaliper that was built without MPI is installed without cali-mpi.h.
#if !defined(RANKLAP_NO_MPI) && __has_include(<mpi.h>) && __has_include("cali-mpi.h")
#define CALIPER_HAVE_MPI
#endif
