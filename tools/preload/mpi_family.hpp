// Tells which family of MPIs a file was compiled for, and which one the process has loaded.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <string>
#include <string_view>

#include <ranklap/mpi/fortran_handles.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail::pmpi {

// The MPIs of one family agree on handles, constants and the layout of a status.
#if defined(RANKLAP_DETAIL_STANDARD_ABI)
inline constexpr std::string_view built_for = "the standard MPI ABI";
#elif defined(OPEN_MPI)
inline constexpr std::string_view built_for = "Open MPI";
#elif defined(MPICH_VERSION)
inline constexpr std::string_view built_for = "MPICH";
#else
inline constexpr std::string_view built_for = "another MPI";
#endif

using GetLibraryVersion = int (*)(char*, int*);

inline GetLibraryVersion find_get_version() {
  return reinterpret_cast<GetLibraryVersion>(global_symbol("PMPI_Get_library_version"));
}

inline std::string_view family_of(GetLibraryVersion get_version) {
  if (get_version == nullptr) return "a stand-in for MPI";  // Serial builds of solvers have one.
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(get_version), &library);
  if (std::string_view{library.dli_fname}.find("libmpi_abi") != std::string_view::npos)
    return "the standard MPI ABI";
  if (global_symbol("ompi_mpi_comm_world") != nullptr) return "Open MPI";
  std::string version(65536, '\0');
  int length = 0;
  get_version(version.data(), &length);
  for (const char* relative : {"MPICH", "MVAPICH", "Intel(R) MPI"}) {
    if (version.find(relative) != std::string::npos) return "MPICH";
  }
  return "another MPI";
}

}  // namespace ranklap::detail::pmpi
