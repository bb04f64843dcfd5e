// The library that `ranklap run` preloads: the runtime, the MPI wrappers, a Kokkos tool and an NVTX
// tool. It is one file, so that the runtime is compiled once.
#ifdef RANKLAP_PRELOAD_HAS_MPI
#include "mpi_entry.hpp"
#endif

#include "kokkos_entry.hpp"
#include "nvtx_entry.hpp"

namespace ranklap::detail {

// Every child of a wrapper script loads this library too, and would repeat what is wrong with the
// string. The runtime keeps quiet about one that it finds in this variable.
[[gnu::constructor]] static void spare_children_the_messages() noexcept {
  guarded([] {
    on_load();
    const Runtime* process = existing_runtime();
    if (process == nullptr || !process->is_first_rank()) return;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): before main
    ::setenv("RANKLAP_CONFIG_SEEN", process->config_text.c_str(), 1);
  });
}

}  // namespace ranklap::detail
