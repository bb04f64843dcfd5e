// A RegionProfile gives a program the times of its own regions, by name.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "ChannelController.h"

#pragma GCC visibility push(default)
namespace cali {

// It counts what runs between its starts and stops, and writes no report.
class RegionProfile : public ChannelController {
 public:
  // These are seconds: for each name, in all the chosen regions, and between the starts and stops.
  using region_profile_t = std::tuple<std::map<std::string, double>, double, double>;

  RegionProfile() noexcept;

  // `region_type` is "region", "loop" or "phase", or empty for all. Any other chooses nothing.
  region_profile_t exclusive_region_times(const std::string& region_type = "") noexcept;
  region_profile_t inclusive_region_times(const std::string& region_type = "") noexcept;

  // Forgets all times so far.
  void clear() noexcept;
};

}  // namespace cali
#pragma GCC visibility pop
