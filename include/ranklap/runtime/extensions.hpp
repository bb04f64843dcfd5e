// The optional parts that live outside the headers. Each is one weak symbol, so that the runtime
// knows of it even before its static constructors have run, or when it is preloaded.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include <ranklap/channels/table.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

// What the running channels ask for, taken together.
struct Demand {
  bool mpi = false;
  bool mpi_counters = false;
  bool kokkos = false;
  bool kokkos_fence = false;
  bool nvtx = false;
  bool watchdog = false;
};

// Constant-initialised. Any member may be null. The functions run under the runtime's lock, and
// perhaps during start-up, so they must not annotate or call runtime().
struct Extension {
  // After each start and stop of a manager.
  void (*on_demand)(Process& process, const Demand& demand);
  // Adds to this rank's profile for a channel with those options.
  void (*add_to)(Profile& profile, const Settings& settings);
  // As Vocabulary::explain_foreign.
  std::string (*explain_foreign)(std::string_view word);
};

extern "C" {
[[gnu::weak, gnu::visibility("default")]] extern const Extension ranklap_pmpi_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Extension ranklap_kokkos_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Extension ranklap_nvtx_tool_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Extension ranklap_caliper_v1;
}

struct Extensions {
  const Extension* pmpi = optional_symbol(&ranklap_pmpi_v1, "ranklap_pmpi_v1");
  const Extension* kokkos = optional_symbol(&ranklap_kokkos_v1, "ranklap_kokkos_v1");
  const Extension* nvtx_tool = optional_symbol(&ranklap_nvtx_tool_v1, "ranklap_nvtx_tool_v1");
  const Extension* caliper = optional_symbol(&ranklap_caliper_v1, "ranklap_caliper_v1");

  std::array<const Extension*, 4> all() const { return {pmpi, kokkos, nvtx_tool, caliper}; }

  Vocabulary vocabulary() const {
    const auto bit = [](Feature feature, bool present) {
      return present ? 1U << static_cast<unsigned>(feature) : 0U;
    };
    Vocabulary words = full_vocabulary();
    words.features = bit(Feature::nvtx, nvtx_factory() != nullptr) |
                     bit(Feature::pmpi, pmpi != nullptr) | bit(Feature::kokkos, kokkos != nullptr) |
                     bit(Feature::nvtx_tool, nvtx_tool != nullptr);
    if (caliper != nullptr) words.explain_foreign = caliper->explain_foreign;
    return words;
  }

  // The variable that configures this process.
  const char* config_variable() const {
    return caliper != nullptr && variable("RANKLAP_CONFIG").empty() ? "CALI_CONFIG"
                                                                    : "RANKLAP_CONFIG";
  }
};

}  // namespace ranklap::detail
