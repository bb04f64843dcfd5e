// Small questions about a merged profile, which the searches for the causes of a slow run share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>

#include "text.hpp"

namespace ranklap::command {

// A cause must cost this share of the run to be named. Even ranks with the same work differ by a
// few per cent.
inline constexpr double significant_share = 0.05;

inline double share_of_run(const Profile& profile, double ns) {
  return ns / std::max(1.0, static_cast<double>(profile.wall_ns.max));
}

// Less than a millisecond is chance in a run of any length: one interrupt can cost that.
inline bool is_significant(const Profile& profile, double ns) {
  return ns >= 1e6 && share_of_run(profile, ns) >= significant_share;
}

inline const Region& region_at(const Profile& profile, int index) {
  return profile.regions[static_cast<std::size_t>(index)];
}

// Returns the region with the highest score, or no_parent if none is above zero.
template <class Score>
int highest_region(const Profile& profile, Score score) {
  int best = no_parent;
  double best_score = 0;
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    if (const double own = score(profile.regions[i]); own > best_score) {
      best = static_cast<int>(i);
      best_score = own;
    }
  }
  return best;
}

inline bool starts_or_ends_mpi(const Region& region) {
  return region.kind == RegionKind::mpi &&
         detail::is_one_of(region.short_name(),
                           "MPI_Init|MPI_Init_thread|MPI_Finalize|MPI_Session_init|"
                           "MPI_Session_finalize");
}

// Starting and ending MPI is no communication: ranks are not started at the same moment.
inline bool is_communication(const Region& region) {
  return region.kind == RegionKind::mpi && !starts_or_ends_mpi(region);
}

inline bool is_file_call(const Region& region) {
  return region.kind == RegionKind::mpi && starts_with(region.name, "MPI_File_");
}

inline bool has_own_regions(const Profile& profile) {
  return std::any_of(profile.regions.begin(), profile.regions.end(),
                     [](const Region& region) { return region.kind != RegionKind::mpi; });
}

inline bool has_untimed_mpi(const Profile& profile) {
  return (profile.world_size > 1 || profile.metadata.count("mpi.library") != 0) &&
         profile.measures.count(detail::time_in_mpi_metric) == 0;
}

inline bool has_counter(const Profile& profile, const std::string& name) {
  return std::any_of(profile.regions.begin(), profile.regions.end(),
                     [&](const Region& region) { return region.counters.count(name) != 0; });
}

// Returns whether a rank recorded regions on several threads. Then the regions' times overlap.
inline bool has_threads(const Profile& profile) {
  return std::any_of(profile.placement.begin(), profile.placement.end(),
                     [](const Placement& placement) { return placement.threads > 1; });
}

// Returns the rank's host, or "" if it is unknown. In a restarted run, a rank can have several.
inline std::string host_of(const Profile& profile, int rank) {
  std::string names;
  for (const auto& [host, ranks] : profile.hosts) {
    if (detail::has_rank(ranks, rank)) append(names, {names.empty() ? "" : ", ", host});
  }
  return names;
}

// Returns whether a rank ran on several hosts, as it may in the segments of a restarted run. Then
// it is unknown which ranks ran side by side.
inline bool ranks_changed_hosts(const Profile& profile) {
  std::vector<int> all;
  for (const auto& host : profile.hosts)
    all.insert(all.end(), host.second.begin(), host.second.end());
  std::sort(all.begin(), all.end());
  return std::adjacent_find(all.begin(), all.end()) != all.end();
}

inline std::optional<std::string> known_transport(const Profile& profile) {
  const auto found = profile.metadata.find(detail::transport_key);
  if (found == profile.metadata.end() || found->second == "unknown") return std::nullopt;
  return found->second;
}

}  // namespace ranklap::command
