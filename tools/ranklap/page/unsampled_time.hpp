// Finds how much of a region's time its samples do not cover. Samples follow CPU time, so shares of
// the samples alone would hide a region that mostly sleeps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "input/functions.hpp"

namespace ranklap::command {

class UnsampledTime {
 public:
  explicit UnsampledTime(const Profile& profile) {
    const AddressSamples all = detail::total_samples(profile);
    period_ns_ = static_cast<double>(all.cpu_ns) / std::max(static_cast<double>(all.count), 1.0);
    const auto is_about_signal = [](const Problem& problem) {
      return problem.kind == detail::problem::sample_signal;
    };
    is_off_cpu_ = notes_on_unsampled_time(profile).empty() &&
                  std::none_of(profile.problems.begin(), profile.problems.end(), is_about_signal);
  }

  const char* name() const {
    return is_off_cpu_ ? "(off the CPU)" : "(off the CPU, or not sampled)";
  }

  // Returns 0 where the lack is small, or where so few samples could be chance.
  double in(double time_ns, std::uint64_t sampled_ns) const {
    const double lack = time_ns - static_cast<double>(sampled_ns);
    const bool is_clear = lack > std::max(time_ns / 10, 3 * std::sqrt(time_ns * period_ns_));
    return period_ns_ > 0 && is_clear ? lack : 0;
  }

 private:
  double period_ns_;
  bool is_off_cpu_;
};

}  // namespace ranklap::command
