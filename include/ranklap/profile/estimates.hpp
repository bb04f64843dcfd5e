// Computes the standard errors of the times that the option overhead estimates.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr double exact_time = -1;

// Returns the standard error of a region's inclusive time, in nanoseconds, or exact_time.
inline double inclusive_error(const Region& region) {
  return region.estimated ? static_cast<double>(region.error_ns) : exact_time;
}

// Returns the same for each region's self time. Self time is the inclusive time less that of the
// children, so it is an estimate as soon as one of those is.
inline std::vector<double> self_errors(const std::vector<Region>& regions) {
  std::vector<double> errors(regions.size());
  for (std::size_t i = 0; i < regions.size(); ++i) {
    errors[i] = inclusive_error(regions[i]);
    if (!regions[i].estimated || regions[i].parent == no_parent) continue;
    double& above = errors[static_cast<std::size_t>(regions[i].parent)];
    above = above < 0 ? errors[i] : std::hypot(above, errors[i]);
  }
  return errors;
}

}  // namespace ranklap::detail
