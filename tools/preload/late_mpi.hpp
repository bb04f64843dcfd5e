// Makes the headers reach MPI through dlsym, so that the preload library needs no MPI symbol. It
// can then be loaded into any process: one with no MPI, with another MPI, or with one that comes
// later, as Python's does. Include this before any other header of ranklap's that uses MPI.
#pragma once

#include <mpi.h>

#include <ranklap/system/dynamic_linking.hpp>

// Gives the address of a symbol, which is looked up once, at first use.
#define RANKLAP_LATE_ADDRESS(text)                                            \
  ([] {                                                                       \
    static void* const late_address = ::ranklap::detail::global_symbol(text); \
    return late_address;                                                      \
  }())
#define RANKLAP_LATE(name) reinterpret_cast<decltype(&(name))>(RANKLAP_LATE_ADDRESS(#name))

#include <late_mpi_names.inc>

// Open MPI's predefined handles and callbacks are addresses in its library.
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, name) static_cast<type>(RANKLAP_LATE_ADDRESS(#name))
#undef MPI_COMM_NULL_COPY_FN
#define MPI_COMM_NULL_COPY_FN RANKLAP_LATE(OMPI_C_MPI_COMM_NULL_COPY_FN)
#undef MPI_COMM_NULL_DELETE_FN
#define MPI_COMM_NULL_DELETE_FN RANKLAP_LATE(OMPI_C_MPI_COMM_NULL_DELETE_FN)
#endif
