// Finds the hosts whose ranks are slow together.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/efficiency.hpp>

#include "findings/run_facts.hpp"
#include "input/host_times.hpp"

namespace ranklap::command {

struct SlowHosts {
  std::vector<std::string> hosts;  // slowest first
  HostTime slowest;
  double typical_ns = 0;   // the mean on the median host
  int region = no_parent;  // no_parent stands for all the time outside MPI

  double loss() const { return slowest.mean() - typical_ns; }
};

// Returns each host's time outside MPI, or none if MPI calls were not timed.
inline TimeByHost time_outside_mpi_by_host(const Profile& profile) {
  if (!detail::has_efficiency(profile)) return {};
  const auto& values = profile.measures.at(detail::time_outside_mpi_metric).per_rank;
  TimeByHost times;
  for (const auto& [host, ranks] : profile.hosts) {
    for (const int rank : ranks) {
      const auto place = std::lower_bound(profile.ranks.begin(), profile.ranks.end(), rank);
      times[host].add(values[static_cast<std::size_t>(place - profile.ranks.begin())].second);
    }
  }
  return times;
}

// One slow rank says nothing about its host. Nor does work that rises with the rank's number, so
// the step from the median host must be larger than the differences within either host.
inline bool is_slow_together(const HostTime& host, const HostTime& typical) {
  const float step = host.min - typical.max;
  return host.rank_count > 1 && step > host.max - host.min && step > typical.max - typical.min &&
         host.mean() >= 1.1 * typical.mean();
}

inline std::optional<SlowHosts> find_slow_hosts(const Profile& profile, const TimeByHost& times,
                                                int region) {
  if (times.size() < 2 || ranks_changed_hosts(profile)) return std::nullopt;
  std::vector<std::pair<std::string, HostTime>> hosts{times.begin(), times.end()};
  std::stable_sort(hosts.begin(), hosts.end(),
                   [](const auto& a, const auto& b) { return a.second.mean() > b.second.mean(); });
  const HostTime& typical = hosts[hosts.size() / 2].second;  // of two, the quicker
  SlowHosts found{{}, {}, typical.mean(), region};
  for (const auto& [host, time] : hosts) {
    if (!is_slow_together(time, typical) || !is_significant(profile, time.mean() - typical.mean()))
      continue;
    if (found.hosts.empty()) found.slowest = time;
    found.hosts.push_back(host);
  }
  if (found.hosts.empty()) return std::nullopt;
  return found;
}

}  // namespace ranklap::command
