// Tells the regions whose times are uneven because ranks wait there from those with uneven work.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "findings/imbalance.hpp"

namespace ranklap::command {

// Returns for each region whether its inclusive time, or its self time, looks like waiting.
inline std::vector<bool> waiting_regions(const Profile& profile, Spread Region::*times) {
  const ImbalanceSearch search{profile};
  const std::optional<Imbalance> imbalance = search.find();
  // Without the times of MPI calls, a wait is known only as the mirror image of an imbalance.
  const bool has_cause = imbalance && !imbalance->is_slight && !detail::has_efficiency(profile);
  const int mirror = has_cause ? find_waiting_for(profile, *imbalance) : no_parent;
  const auto waits = [&](const Region& region, int index) {
    const Spread& time = region.*times;
    if (share_of_run(profile, static_cast<double>(time.max - time.min)) < 0.01) return false;
    if (region.kind == RegionKind::mpi) return is_communication(region);
    if (region.outside_mpi_ns && times == &Region::inclusive_ns) return differs_in_mpi(region);
    const bool is_mirror = index == mirror && time.min_rank == region.self_ns.min_rank;
    return has_cause && index != imbalance->region &&
           (is_mirror || search.is_waiting(region, time));
  };
  std::vector<bool> waiting;
  waiting.reserve(profile.regions.size());
  for (const Region& region : profile.regions)
    waiting.push_back(waits(region, static_cast<int>(waiting.size())));
  return waiting;
}

}  // namespace ranklap::command
