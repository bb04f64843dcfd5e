// Adds up a profile's times by the regions' names, for cali::RegionProfile.
#pragma once

#include <ranklap/compat/caliper/RegionProfile.h>

#include <map>
#include <string>
#include <string_view>

#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Returns whether a region is of that type of Caliper's. An empty type stands for all.
inline bool has_region_type(const Region& region, std::string_view type) {
  const bool is_loop = region.kind == RegionKind::iteration && type == "loop";
  return type.empty() || is_loop || type == name_of(region.kind);
}

// A region's exclusive time is all the time in which it is the innermost one of the type. Its
// inclusive time counts once where a name lies inside itself.
inline cali::RegionProfile::region_profile_t times_by_name(const Profile& profile,
                                                           std::string_view type,
                                                           bool is_inclusive) {
  const auto seconds = [](const Spread& time) { return static_cast<double>(time.max) / 1e9; };
  const auto parent_of = [&](const Region* region) {
    return region->parent == no_parent ? nullptr
                                       : &profile.regions[static_cast<std::size_t>(region->parent)];
  };
  std::map<std::string, double> times;
  double total = 0;
  for (const Region& region : profile.regions) {
    const Region* innermost = nullptr;
    bool is_inside_itself = false;
    for (const Region* at = &region; at != nullptr; at = parent_of(at)) {
      if (!has_region_type(*at, type)) continue;
      if (innermost == nullptr) innermost = at;
      is_inside_itself |= at != &region && at->short_name() == region.short_name();
    }
    if (innermost == nullptr) continue;
    total += seconds(region.self_ns);
    if (!is_inclusive) {
      times[innermost->short_name()] += seconds(region.self_ns);
    } else if (innermost == &region && !is_inside_itself) {
      times[region.short_name()] += seconds(region.inclusive_ns);
    }
  }
  return {std::move(times), total, seconds(profile.wall_ns)};
}

}  // namespace ranklap::detail
