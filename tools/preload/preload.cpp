// This is the library that `ranklap run` preloads. It holds the MPI wrappers, a Kokkos tool and an
// NVTX tool, and is linked with the compiled runtime.
#ifdef RANKLAP_PRELOAD_HAS_MPI
#include "mpi_entry.hpp"
#endif

#include <ranklap/runtime/client/process.hpp>

#include "kokkos_entry.hpp"
#include "nvtx_entry.hpp"
#include "older_runtime.hpp"

namespace ranklap::detail {

[[gnu::constructor]] static void start_on_load() noexcept {
  if (env_variable("RANKLAP_CONFIG").empty() && !client::call(&RuntimeTable::is_started)) return;
  const std::optional<ProcessInfo> process = client::process_info();
  if (!process) return;
#ifdef RANKLAP_PRELOAD_HAS_MPI
  guarded(pmpi::check_mpi_on_load);
#endif
  // Every child of a wrapper script loads this library too, and would repeat the warnings about
  // the configuration. The runtime prints none for a configuration that it finds in this variable.
  if (process->rank == 0)
    ::setenv("RANKLAP_CONFIG_SEEN", env_variable(process->config_variable).data(), 1);
}

}  // namespace ranklap::detail
