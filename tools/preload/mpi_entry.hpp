// Adapts the MPI wrappers to a preloaded library. They find an MPI that a plugin has loaded
// privately, and they only forward the calls of an MPI that they were not built for.
#pragma once

#include <ranklap/runtime/client/process.hpp>

#include "late_mpi.hpp"

#define RANKLAP_DETAIL_PRELOAD
#include <dlfcn.h>

#include <string>
#include <string_view>
#include <vector>

#include "../../src/pmpi/wrappers.hpp"
#include "mpi_family.hpp"
#include "wrapper_symbols.hpp"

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
  // A serial program has no MPI calls that the watchdog would miss.
  if (find_get_version() == nullptr && !state.needed) return;
  constexpr std::string_view outcome =
      "its MPI wrappers stand aside, so profile.mpi and comm= have no effect. Build ranklap with "
      "the program's MPI.";
  const std::string message = concat({this_library, " was built for ", built_for,
                                      ", and this program uses ", family, "; ", outcome});
  client::announce_problem(problem::mpi_mismatch, message);
}

// The wrappers look MPI's symbols up by name, which finds none that a plugin has loaded privately.
inline void make_global(const void* address) {
  if (dlopen(file_holding(address), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr)
    dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
}

// Finds a function among the libraries of a plugin. A stand-in for MPI stays private, since it
// would otherwise get the calls of every plugin that follows.
inline AnyFunction find_in_plugin(const char* file, const char* symbol) {
  const OpenLibrary plugin{file};
  void* const found = plugin.find(symbol);
  if (found == nullptr || own_object().holds(found)) return nullptr;
  pin_module_of(found);
  if (const void* mpi = plugin.find("PMPI_Init")) {
    make_global(found);
    make_global(mpi);
  }
  return reinterpret_cast<AnyFunction>(found);
}

// After a tail call, the caller's address is not in the plugin that made the call.
inline AnyFunction find_in_plugins(const void* caller, const char* symbol) {
  std::vector<std::string> files{file_holding(caller)};
  for_each_loaded_object([&](const LoadedObject& object) { files.emplace_back(object.name()); });
  for (const std::string& file : files) {
    if (const AnyFunction found = find_in_plugin(file.c_str(), symbol)) return found;
  }
  return nullptr;
}

// NOLINTNEXTLINE(misc-definitions-in-headers): one file of each library includes this
AnyFunction find_next(const char* symbol, AnyFunction /*linked*/, const void* caller) noexcept {
  AnyFunction next = next_definition(symbol);
  if (next == nullptr) guarded([&] { next = find_in_plugins(caller, symbol); });
  [[maybe_unused]] static const bool checked = guarded([] {
    stand_aside_if_foreign();
    state.is_disabled ? hide_all_calls() : hide_missing_calls();
  });
  return next;
}

// Checks the MPI at load time, since a Fortran program of another MPI may never call a wrapper.
inline void check_mpi_on_load() {
  if (find_get_version() != nullptr) stand_aside_if_foreign();
}

#ifndef RANKLAP_DETAIL_LIBCALIPER
[[gnu::constructor]] static void hide_calls_before_main() noexcept { guarded(hide_calls_on_load); }
#endif

}  // namespace ranklap::detail::pmpi
