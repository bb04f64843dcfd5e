// Finds the ranks of one host that have fewer cores between them than threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/profile.hpp>

#include "findings/run_facts.hpp"
#include "input/core_lists.hpp"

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

// Assigns the cores of one host to its placements.
//
// Comparing equal lists of cores is not enough: ranks on "0", "0-1" and "1" have two cores for
// three threads, while ranks on "0", "0-1" and "0-2" each have one. So this gives as many threads
// as it can a core of their own, which is a bipartite matching. A thread that gets none competes
// with the threads on its cores, with the threads on theirs, and so on.
class CoreAssignment {
 public:
  explicit CoreAssignment(const std::vector<Placement>& placements) : placements_(placements) {
    for (const Placement& placement : placements) cores_.push_back(parse_cores(placement.cores));
    for (std::size_t i = 0; i < placements.size(); ++i) {
      std::int64_t left = threads_of(i);
      while (left > 0 && give_a_core_to(i)) --left;
      if (left > 0) short_of_cores_.push_back(i);
    }
  }

  // Returns the groups that compete for cores. No two have a core in common.
  std::vector<SharedCores> groups(const std::string& host) const {
    std::vector<std::set<std::size_t>> groups;
    for (const std::size_t first : short_of_cores_) {
      std::set<std::size_t> group = rivals_of(first);
      const auto is_apart = [&](const std::set<std::size_t>& other) {
        return std::none_of(other.begin(), other.end(),
                            [&](std::size_t i) { return group.count(i) != 0; });
      };
      const auto joined = std::stable_partition(groups.begin(), groups.end(), is_apart);
      for (auto other = joined; other != groups.end(); ++other) group.merge(*other);
      groups.erase(joined, groups.end());
      groups.push_back(std::move(group));
    }
    std::vector<SharedCores> found;
    for (const std::set<std::size_t>& group : groups) {
      SharedCores shared{host, {}, {}, 0};
      std::set<int> cores;
      for (const std::size_t i : group) {
        detail::merge_ranks(shared.ranks, placements_[i].ranks);
        cores.insert(cores_[i].begin(), cores_[i].end());
        shared.threads += threads_of(i);
      }
      shared.cores.assign(cores.begin(), cores.end());
      if (!cores.empty()) found.push_back(std::move(shared));
    }
    return found;
  }

 private:
  std::int64_t threads_of(std::size_t i) const {
    return placements_[i].threads * static_cast<std::int64_t>(placements_[i].ranks.size());
  }

  // Looks for a free core, breadth first. A placement gives up a core if it can have another.
  bool give_a_core_to(std::size_t first) {
    struct Step {
      std::size_t placement;
      std::size_t wanted_by;  // the step whose placement wants one of this one's cores
      int wanted_core;
    };
    std::vector<Step> steps{{first, 0, 0}};
    std::set<std::size_t> seen{first};
    for (std::size_t at = 0; at < steps.size(); ++at) {
      for (const int core : cores_[steps[at].placement]) {
        if (const auto owner = owners_.find(core); owner != owners_.end()) {
          if (seen.insert(owner->second).second) steps.push_back({owner->second, at, core});
          continue;
        }
        owners_[core] = steps[at].placement;
        for (; at != 0; at = steps[at].wanted_by)
          owners_[steps[at].wanted_core] = steps[steps[at].wanted_by].placement;
        return true;
      }
    }
    return false;
  }

  // All cores of these placements are taken, or `first` would have got another.
  std::set<std::size_t> rivals_of(std::size_t first) const {
    std::set<std::size_t> rivals{first};
    for (std::vector<std::size_t> to_visit{first}; !to_visit.empty();) {
      const std::size_t next = to_visit.back();
      to_visit.pop_back();
      for (const int core : cores_[next]) {
        if (rivals.insert(owners_.at(core)).second) to_visit.push_back(owners_.at(core));
      }
    }
    return rivals;
  }

  const std::vector<Placement>& placements_;
  std::vector<std::vector<int>> cores_;  // one list for each placement
  std::map<int, std::size_t> owners_;    // the placement that has each core
  std::vector<std::size_t> short_of_cores_;
};

// Returns the placements on each host. The profiles are components of one launch, and two of them
// may hold the same rank.
inline std::map<std::string, std::vector<Placement>> placements_by_host(
    const std::vector<const Profile*>& profiles) {
  std::map<std::string, std::vector<Placement>> by_host;
  std::set<int> placed;
  for (const Profile* profile : profiles) {
    if (ranks_changed_hosts(*profile)) continue;
    std::map<int, const Placement*> of_rank;
    for (const Placement& placement : profile->placement) {
      for (const int rank : placement.ranks) of_rank[rank] = &placement;
    }
    for (const auto& [host, ranks] : profile->hosts) {
      for (const int rank : ranks) {
        const auto own = of_rank.find(rank);
        if (own == of_rank.end() || !placed.insert(rank).second) continue;
        detail::combine(by_host[host],
                        {Placement{own->second->cores, own->second->threads, {rank}}});
      }
    }
  }
  return by_host;
}

// Returns the groups that hold a rank of `profile`, the most crowded first. `others` are the other
// components of its launch.
inline std::vector<SharedCores> find_shared_cores(const Profile& profile,
                                                  std::vector<const Profile*> others) {
  others.insert(others.begin(), &profile);
  const auto is_own = [&](int rank) { return detail::has_rank(profile.ranks, rank); };
  std::vector<SharedCores> found;
  for (const auto& [host, placements] : placements_by_host(others)) {
    for (SharedCores& group : CoreAssignment{placements}.groups(host)) {
      if (std::any_of(group.ranks.begin(), group.ranks.end(), is_own))
        found.push_back(std::move(group));
    }
  }
  std::sort(found.begin(), found.end(), [](const SharedCores& a, const SharedCores& b) {
    return std::pair{-a.threads_per_core(), a.ranks.front()} <
           std::pair{-b.threads_per_core(), b.ranks.front()};
  });
  return found;
}

// Returns null if the rank has a core for each of its threads.
inline const SharedCores* group_of(const std::vector<SharedCores>& groups, int rank) {
  const auto found = std::find_if(groups.begin(), groups.end(), [&](const SharedCores& group) {
    return detail::has_rank(group.ranks, rank);
  });
  return found == groups.end() ? nullptr : &*found;
}

}  // namespace ranklap::command
