// This is the library that `ranklap run` preloads. It holds the MPI wrappers, a Kokkos tool, an
// NVTX tool and the hooks of profile.samples, and is linked with the compiled runtime.
#ifdef RANKLAP_PRELOAD_HAS_MPI
#include "mpi_entry.hpp"
#endif

#include <ranklap/runtime/client/process.hpp>

#include "kokkos_entry.hpp"
#include "nvtx_entry.hpp"
#include "thread_entry.hpp"

namespace ranklap::detail {

// The runtime's constructor calls this. Under a site's `RANKLAP_CONFIG=watchdog` it starts nothing.
RANKLAP_DETAIL_LOCAL void start_preloaded() noexcept {
  client::call(&RuntimeTable::start_unless_asleep);
  thread_entry::is_loaded = true;
  if (!client::call(&RuntimeTable::is_started)) return;
  const std::optional<ProcessInfo> process = client::process_info();
  if (!process) return;
  thread_entry::start();
#ifdef RANKLAP_PRELOAD_HAS_MPI
  guarded(pmpi::check_mpi_on_load);
#endif
  // Every child of a wrapper script loads this library too, and would repeat the warnings about
  // the configuration. The runtime prints none for a configuration that it finds in this variable.
  if (process->rank == 0)
    ::setenv("RANKLAP_CONFIG_SEEN", env_variable(process->config_variable).data(), 1);
}

}  // namespace ranklap::detail
