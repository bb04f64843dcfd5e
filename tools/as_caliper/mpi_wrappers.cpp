// Gives libcaliper the MPI wrappers. Like the preload library's, they need no symbol of MPI's, so
// the library also serves programs with no MPI, or with another.

// Each wrapper has a symbol version that is not the default. The linker ignores such a symbol, so a
// program links with MPI exactly as it would without libcaliper, even under --as-needed. The
// dynamic linker still binds the program's calls to it, since it has the library's first version.
#define RANKLAP_DETAIL_SET_VERSION(symbol) \
  __asm__(".symver " #symbol ", " #symbol "@RANKLAP_CALIPER_1");

#include "../preload/mpi_entry.hpp"

#include "../../src/caliper/program_mpi.hpp"

namespace ranklap::detail {

const char* why_mpi_does_not_fit() {
  const pmpi::GetLibraryVersion get_version = pmpi::find_get_version();
  if (get_version == nullptr) return "the program has no MPI library";
  static const bool fits = pmpi::family_of(get_version) == pmpi::built_for;
  return fits ? nullptr : "libcaliper was built for another MPI";
}

[[gnu::constructor]] static void check_mpi_if_configured() noexcept {
  guarded([] {
    // A plugin may have brought MPI along with this library, out of sight of the rest of the
    // process.
    const void* mpi = dlsym(RTLD_DEFAULT, "PMPI_Init");
    dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
    if (mpi != nullptr && pmpi::find_get_version() == nullptr) pmpi::make_global(mpi);
    pmpi::hide_calls_on_load();
    if (env_variable("CALI_CONFIG").empty() && env_variable("RANKLAP_CONFIG").empty()) return;
    recording();
    pmpi::check_mpi_on_load();
  });
}

}  // namespace ranklap::detail
