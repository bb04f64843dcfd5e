// Gives the time that ranks spent outside all of a profile's regions, which tables show as a row.
#pragma once

#include <algorithm>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr std::string_view outside_name = "(outside regions)";

// Returns the wall time that the roots leave, summed over the ranks. The roots of several threads
// overlap in time, so this is only a lower bound for a program that annotates more than one.
inline double time_left_by_roots(const Profile& profile, bool is_flat = false) {
  double left = profile.wall_ns.sum;
  for (const Region& region : profile.regions) {
    if (region.parent == no_parent) left -= (is_flat ? region.self_ns : region.inclusive_ns).sum;
  }
  return std::max(left, 0.0);
}

// Returns the time outside the regions, summed over the ranks.
inline double outside_sum(const Profile& profile, bool is_flat = false) {
  return profile.outside_ns ? profile.outside_ns->sum : time_left_by_roots(profile, is_flat);
}

// Brings outside_ns up to date after roots were hidden, or for a file that lacks it. A merged
// profile does not have each rank's times, so there it is dropped and only the mean is known.
inline void recompute_outside(Profile& profile) {
  if (profile.ranks.size() != 1) return profile.outside_ns.reset();
  const double time = std::max(outside_sum(profile), time_left_by_roots(profile));
  profile.outside_ns = spread_of(rounded(time), profile.ranks.front());
}

}  // namespace ranklap::detail
