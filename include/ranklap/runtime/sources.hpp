// Finds the sources that the program was linked with or has had preloaded. Each is one weak symbol,
// so the runtime knows of it even before its static constructors have run.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include <ranklap/features/list.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail {

extern "C" {
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_mpi_source_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_kokkos_source_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_nvtx_source_v1;
[[gnu::weak, gnu::visibility("default")]] extern const Source ranklap_caliper_source_v1;
}

// Returns null if the source is absent or of another version. The warning about another version is
// printed when the source first tries to attach.
inline const Source* find_source(const Source* linked, const char* name) {
  const Source* source = optional_symbol(linked, name);
  return source != nullptr && source->version == table_version ? source : nullptr;
}

struct Sources {
  const Source* mpi = find_source(&ranklap_mpi_source_v1, "ranklap_mpi_source_v1");
  const Source* kokkos = find_source(&ranklap_kokkos_source_v1, "ranklap_kokkos_source_v1");
  const Source* nvtx = find_source(&ranklap_nvtx_source_v1, "ranklap_nvtx_source_v1");
  const Source* caliper = find_source(&ranklap_caliper_source_v1, "ranklap_caliper_source_v1");

  std::array<const Source*, 4> all() const { return {mpi, kokkos, nvtx, caliper}; }

  // Returns the channels and features that this process has.
  Vocabulary vocabulary() const {
    const auto bit = [](Feature feature, bool present) {
      return present ? 1U << static_cast<unsigned>(feature) : 0U;
    };
    Vocabulary result = full_vocabulary();
    result.features = bit(Feature::nvtx, find_nvtx() != nullptr) |
                      bit(Feature::pmpi, mpi != nullptr) | bit(Feature::kokkos, kokkos != nullptr) |
                      bit(Feature::nvtx_tool, nvtx != nullptr);
    if (caliper == nullptr) return result;
    result.explain_unsupported = [](std::string_view word) {
      static const Source* const source = Sources{}.caliper;
      std::string reason;
      source->explain_word(to_text(word), sink_into(reason));
      return reason;
    };
    return result;
  }

  // Returns the name of the variable that configures this process.
  const char* config_variable() const {
    return caliper != nullptr && env_variable("RANKLAP_CONFIG").empty() ? "CALI_CONFIG"
                                                                        : "RANKLAP_CONFIG";
  }
};

// Adds what a channel with those settings asks of the sources.
inline void add_demand(Demand& demand, const Settings& settings) {
  demand.mpi_calls |= settings.shows_mpi_calls();
  demand.mpi_counts |= settings.mpi_message_size || settings.mpi_message_count;
  demand.mpi_sizes |= settings.mpi_message_size;
  demand.mpi_sites |= settings.mpi_sites;
  demand.comm_option |= !settings.comm.empty();
  demand.kokkos |= settings.profile_kokkos;
  demand.kokkos_fence |= settings.kokkos_fence;
  demand.nvtx |= settings.profile_nvtx;
}

// A report is one rank's profile for one channel, while the sources add to it.
struct Report {
  Profile& profile;
  const View& view;
  std::optional<PathIndex> index{};
  std::uint64_t left_out = 0;  // This counts the regions since memory ran out.

  int rank() const { return profile.ranks.front(); }

  void add_if_memory_allows(const RootRegion& totals) {
    if (left_out > 0 || !has_memory_for([&] { add(totals); })) ++left_out;
  }

  // Adds a region with no parent. If a call tree has a root of the same name, the two are merged as
  // those of two threads would be.
  void add(const RootRegion& totals) {
    const auto kind = static_cast<RegionKind>(totals.kind);
    const RegionNames names{Label{totals.name.data, totals.name.size, kind}};
    if (!view.filter.in_branch(names.short_name, names.full_name, false) ||
        !view.filter.shows(names.short_name, names.full_name, kind))
      return;
    const Nanoseconds left = std::max<Nanoseconds>(profile.wall_ns.max - totals.busy_ns, 0);
    if (profile.outside_ns && left < profile.outside_ns->max)
      profile.outside_ns = spread_of(left, rank());
    if (!index) index.emplace(profile.regions);
    const int place = index->find_or_reserve(no_parent, names.key());
    if (static_cast<std::size_t>(place) == profile.regions.size()) {
      Region& added = profile.regions.emplace_back();
      set_names(added, names);
      added.kind = kind;
      added.rank_count = 1;
      added.first_rank = rank();
      added.first_visit = place;
      added.call_min_ns = INT64_MAX;
    }
    Region& region = profile.regions[static_cast<std::size_t>(place)];
    region.open = region.open || totals.is_open;
    region.calls = count_of(region.calls.sum + totals.calls);
    region.inclusive_ns = spread_of(std::max(region.inclusive_ns.max, totals.busy_ns), rank());
    region.self_ns = spread_of(std::max(region.self_ns.max, totals.busy_ns), rank());
    region.call_min_ns = std::min(region.call_min_ns, totals.shortest_ns);
    region.call_max_ns = std::max(region.call_max_ns, totals.longest_ns);
    region.call_sum_ns += totals.sum_ns;
    if (view.per_rank)
      region.per_rank = {{rank(), region.calls.sum, region.inclusive_ns.max, region.self_ns.max}};
  }
};

}  // namespace ranklap::detail
