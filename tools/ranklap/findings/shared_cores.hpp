// Finds the ranks of one host that have fewer cores between them than threads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

struct SharedCores {
  std::string host;
  std::vector<int> ranks;
  std::vector<int> cores;
  std::int64_t threads = 0;

  double threads_per_core() const {
    return static_cast<double>(threads) / static_cast<double>(cores.size());
  }
};

// Returns the groups that hold a rank of `profile`, the most crowded first. `others` are the other
// components of its launch.
std::vector<SharedCores> find_shared_cores(const Profile& profile,
                                           std::vector<const Profile*> others);

// Returns null if the rank has a core for each of its threads.
const SharedCores* group_of(const std::vector<SharedCores>& groups, int rank);

}  // namespace ranklap::command
