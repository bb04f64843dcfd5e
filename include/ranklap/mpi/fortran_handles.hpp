// Converts Fortran's handles to C's. The standard ABI of MPI 5 has no MPI_Fint and no f2c
// functions: there a Fortran handle is the C handle converted to an int.
#pragma once

#include <mpi.h>

#include <cstring>

#include <ranklap/base/release.hpp>

#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0
#define RANKLAP_DETAIL_STANDARD_ABI
#endif

namespace ranklap::detail::mpi {

#ifdef RANKLAP_DETAIL_STANDARD_ABI

using FortranInt = int;

inline MPI_Comm comm_from_fortran(FortranInt comm) { return PMPI_Comm_fromint(comm); }
inline MPI_Group group_from_fortran(FortranInt group) { return PMPI_Group_fromint(group); }
inline MPI_Message message_from_fortran(FortranInt message) {
  return PMPI_Message_fromint(message);
}
inline MPI_File file_from_fortran(FortranInt file) { return PMPI_File_fromint(file); }
inline MPI_Win window_from_fortran(FortranInt window) { return PMPI_Win_fromint(window); }
inline MPI_Datatype type_from_fortran(FortranInt type) { return PMPI_Type_fromint(type); }
inline MPI_Op op_from_fortran(FortranInt op) { return PMPI_Op_fromint(op); }
inline MPI_Request request_from_fortran(FortranInt request) {
  return PMPI_Request_fromint(request);
}
inline void status_from_fortran(FortranInt* from, MPI_Status* to) {
  std::memcpy(to, from, sizeof *to);
}

#else

using FortranInt = MPI_Fint;

inline MPI_Comm comm_from_fortran(FortranInt comm) { return PMPI_Comm_f2c(comm); }
inline MPI_Group group_from_fortran(FortranInt group) { return PMPI_Group_f2c(group); }
inline MPI_Message message_from_fortran(FortranInt message) { return PMPI_Message_f2c(message); }
inline MPI_File file_from_fortran(FortranInt file) { return PMPI_File_f2c(file); }
inline MPI_Win window_from_fortran(FortranInt window) { return PMPI_Win_f2c(window); }
inline MPI_Datatype type_from_fortran(FortranInt type) { return PMPI_Type_f2c(type); }
inline MPI_Op op_from_fortran(FortranInt op) { return PMPI_Op_f2c(op); }
inline MPI_Request request_from_fortran(FortranInt request) { return PMPI_Request_f2c(request); }
inline void status_from_fortran(FortranInt* from, MPI_Status* to) { PMPI_Status_f2c(from, to); }

#endif

}  // namespace ranklap::detail::mpi
