// Says which causes of lost time differ between two sets of runs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/profile/efficiency.hpp>

#include "findings/finding.hpp"
#include "input/host_times.hpp"

namespace ranklap::command {

enum class Cause {
  shared_core,
  slow_host,
  work,
  imbalance,
  waiting,
  communication,
  starting_mpi,
  off_cpu,
  io_time,
  io_bytes,
  memory,
};

// What each cause cost in one run. A cause is missing if the run's data cannot tell it.
struct CauseAmounts {
  struct Amount {
    double value = 0;
    std::string place{};  // the region or host that has most of it, if any
  };

  double wall_ns = 0;
  std::optional<detail::Efficiency> efficiency;
  std::map<Cause, Amount> amounts;
};

CauseAmounts amounts_of_causes(const Profile& profile, const HostTimes& host_times);

// Each side needs at least one run.
std::vector<Finding> changed_causes(const std::vector<CauseAmounts>& a,
                                    const std::vector<CauseAmounts>& b);

}  // namespace ranklap::command
