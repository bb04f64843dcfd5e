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
#include "mpi_family.hpp"

namespace ranklap::detail::pmpi {

#ifdef RANKLAP_DETAIL_LIBCALIPER
inline constexpr std::string_view this_library = "libcaliper";
#else
inline constexpr std::string_view this_library = "the preload library";
#endif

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
  const std::string message = concat({this_library, " was built for ", built_for,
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

// NOLINTNEXTLINE(misc-definitions-in-headers): one file of each library includes this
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
