// Serves a program that holds the runtime of ranklap 0.1. That runtime cannot be kept from
// starting, so this library's gives way to it, and the wrappers and tools record their regions into
// it. The older runtime finds them by the symbols at the end of this file.
#pragma once

#include <dlfcn.h>

#include <ranklap/runtime/client/calls.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): only preload.cpp includes this
namespace ranklap::detail {

// These two are laid out as ranklap 0.1's Demand and Extension.
struct OlderDemand {
  bool mpi_calls;
  bool mpi_counts;
  bool kokkos;
  bool kokkos_fence;
  bool nvtx;
};

struct OlderSource {
  void (*on_demand)(void* process, const OlderDemand* demand);
  void* unused[2];
};

// It does not give way if another part of the program has this release's runtime and may need it.
inline bool yields_to_older_runtime() {
  static const bool yields = [] {
    const bool has_own_runtime = file_holding(find_runtime()) != file_holding(&attachment) ||
                                 dlsym(RTLD_NEXT, "ranklap_runtime_v1") != nullptr;
    dlerror();
    if (has_own_runtime || !client::call(&RuntimeTable::yield_to_older_runtime)) return false;
    release<Recording*>(attachment.recording, nullptr);
    release(attachment.gate, &gate_unattached);
    return true;
  }();
  return yields;
}

// Counts and pending calls need this release's runtime, so only regions are asked for.
template <void (*on_demand)(const Demand*) noexcept>
void pass_on_demand(void* /*process*/, const OlderDemand* older) {
  if (!yields_to_older_runtime()) return;
  Demand demand{};
  demand.mpi_calls = older->mpi_calls;
  demand.kokkos = older->kokkos;
  demand.kokkos_fence = older->kokkos_fence;
  demand.nvtx = older->nvtx;
  on_demand(&demand);
}

// A program's own Kokkos tool hides ranklap_kokkos_v1 below, yet Kokkos calls this library.
inline void on_nvtx_and_kokkos_demand(const Demand* demand) noexcept {
  nvtx_tool::on_demand(demand);
  kokkos::on_preloaded_demand(demand);
}

extern "C" {
#ifdef RANKLAP_PRELOAD_HAS_MPI
extern const OlderSource ranklap_pmpi_v1{pass_on_demand<pmpi::on_demand>, {}};
#endif
extern const OlderSource ranklap_kokkos_v1{nullptr, {}};
extern const OlderSource ranklap_nvtx_tool_v1{pass_on_demand<on_nvtx_and_kokkos_demand>, {}};
}

}  // namespace ranklap::detail
// NOLINTEND(misc-definitions-in-headers)
