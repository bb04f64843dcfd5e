// Supports programs that hold the runtime of ranklap 0.1. That runtime always starts, so this
// library's runtime writes no report, and the MPI wrappers and the tools record their regions into
// the older one. It finds them by the symbols at the end of this file.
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

// Hands the process over to the older runtime on the first call, and returns whether that was done.
// It is not done if another part of the program has this release's runtime, and may need it.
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

// Tells a source what the older runtime's channels ask for. It leaves out message counts and
// pending calls, which only this release's runtime can record.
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

// If the program links ranklap::kokkos, its ranklap_kokkos_v1 hides the one below, but Kokkos still
// calls this library. So the Kokkos tool gets its demand together with the NVTX tool.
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
