// Adapts the MPI wrappers to a preloaded library. They find an MPI that a plugin has loaded
// privately, and they only forward the calls of an MPI that they were not built for.
#pragma once

#include <ranklap/runtime/client/process.hpp>

#include "late_mpi.hpp"

#define RANKLAP_DETAIL_PRELOAD
#include <dlfcn.h>

#include <string>
#include <string_view>

#include "../../src/pmpi/wrappers.hpp"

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

inline void stand_aside_if_foreign() {
  if (state.is_disabled) return;
  const std::string_view family = family_of(find_get_version());
  if (family == built_for) return;
  state.is_disabled = true;
  set_relaxed(state.wanted, 0U);
  if (!state.chosen) return;  // the program has wrappers of its own
  constexpr std::string_view outcome =
      "its MPI wrappers stand aside, so profile.mpi and comm= have no effect. Build ranklap with "
      "the program's MPI.";
  const std::string message = concat({"the preload library was built for ", built_for,
                                      ", and this program uses ", family, "; ", outcome});
  client::announce_problem(problem::mpi_mismatch, message);
}

// Makes the symbols of a plugin's MPI global, since RTLD_NEXT cannot find them otherwise.
inline void reveal_mpi_of(const void* caller, const char* symbol) {
  Dl_info module{};
  if (dladdr(caller, &module) == 0) return;
  void* plugin = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  for (const char* name : {symbol, "PMPI_Init"}) {
    void* found = plugin == nullptr ? nullptr : dlsym(plugin, name);
    if (found != nullptr && dladdr(found, &module) != 0)
      dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  }
  if (plugin != nullptr) dlclose(plugin);
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
}

// NOLINTNEXTLINE(misc-definitions-in-headers): only preload.cpp includes this
AnyFunction find_next(const char* symbol, AnyFunction /*linked*/, const void* caller) noexcept {
  AnyFunction next = next_definition(symbol);
  if (next == nullptr) {
    reveal_mpi_of(caller, symbol);
    next = next_definition(symbol);
  }
  if (next == nullptr) next = next_definition(concat({"P", symbol}).c_str());
  [[maybe_unused]] static const bool checked = guarded(stand_aside_if_foreign);
  return next;
}

// Checks the MPI at load time, since a Fortran program of another MPI may never call a wrapper.
inline void check_mpi_on_load() {
  if (find_get_version() != nullptr) stand_aside_if_foreign();
}

}  // namespace ranklap::detail::pmpi
