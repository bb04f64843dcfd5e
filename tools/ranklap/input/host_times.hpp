// Collects each region's times host by host while rank files are read, since a merge keeps only the
// extremes over all ranks. That takes far less memory than each rank's times would.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "input/add.hpp"
#include "input/match_paths.hpp"

namespace ranklap::command {

// One time's statistics over the ranks of a host, in nanoseconds.
struct HostTime {
  int rank_count = 0;
  float min = 0;
  float max = 0;
  float sum = 0;

  void add(Nanoseconds ns) {
    const auto time = static_cast<float>(ns);
    min = rank_count++ == 0 ? time : std::min(min, time);
    max = std::max(max, time);
    sum += time;
  }

  double mean() const { return static_cast<double>(sum) / rank_count; }
};

using TimeByHost = std::map<std::string, HostTime>;

class HostTimes {
 public:
  // Adds a profile that has not been merged yet. One without each rank's times ends the collecting.
  void add(const Profile& profile) {
    const bool is_one_rank = profile.ranks.size() == 1;
    if (is_unknown_ || (!is_one_rank && !has_rank_rows(profile))) return give_up();
    const std::vector<std::size_t> places = places_of(profile.regions);
    std::map<int, Times*> of_rank;
    for (const auto& [host, ranks] : profile.hosts) {
      Times& times = hosts_[host];
      if (hosts_.size() * paths_.size() > max_entries) return give_up();
      times.resize(paths_.size());
      for (const int rank : ranks) of_rank[rank] = &times;
    }
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto add_rank = [&](int rank, Nanoseconds inclusive, Nanoseconds self) {
        const auto times = of_rank.find(rank);
        if (times == of_rank.end()) return;
        (*times->second)[places[i]].inclusive.add(inclusive);
        (*times->second)[places[i]].self.add(self);
      };
      const Region& region = profile.regions[i];
      if (is_one_rank) {
        add_rank(profile.ranks.front(), detail::time_outside_mpi(region).max, region.self_ns.max);
      } else {
        for (const RankTime& row : region.per_rank)
          add_rank(row.rank, row.inclusive_ns - row.mpi_ns, row.self_ns);
      }
    }
  }

  // Returns the times of a region of the merged profile, or none if they are unknown.
  TimeByHost of(const Profile& merged, int region, bool self) const {
    std::size_t place = root;
    for (const Region* step : path_to(merged.regions, region)) {
      const auto found = paths_.find({place, step->full_name()});
      if (found == paths_.end()) return {};
      place = found->second;
    }
    TimeByHost result;
    for (const auto& [host, times] : hosts_) {
      if (place < times.size() && times[place].self.rank_count > 0)
        result[host] = self ? times[place].self : times[place].inclusive;
    }
    return result;
  }

 private:
  struct RegionTime {
    HostTime inclusive;  // less the MPI calls inside
    HostTime self;
  };
  using Times = std::vector<RegionTime>;             // by the numbers in paths_
  using Path = std::pair<std::size_t, std::string>;  // the parent's number, and the name

  static constexpr std::size_t max_entries = 1'000'000;  // of hosts times paths
  static constexpr std::size_t root = SIZE_MAX;

  // Ranks mostly have the same regions in the same order, and then need no look-up.
  std::vector<std::size_t> places_of(const std::vector<Region>& regions) {
    std::vector<std::size_t> places;
    places.reserve(regions.size());
    last_paths_.resize(regions.size());
    for (const Region& region : regions) {
      const std::size_t parent =
          region.parent == no_parent ? root : places[static_cast<std::size_t>(region.parent)];
      auto& last = last_paths_[places.size()];
      if (!last || last->first.first != parent || last->first.second != region.full_name())
        last = *paths_.try_emplace({parent, region.full_name()}, paths_.size()).first;
      places.push_back(last->second);
    }
    return places;
  }

  void give_up() {
    is_unknown_ = true;
    last_paths_.clear();
    paths_.clear();
    hosts_.clear();
  }

  std::map<Path, std::size_t> paths_;  // each path's number
  // The entries of paths_ for the last profile, in the order of its regions.
  std::vector<std::optional<std::pair<Path, std::size_t>>> last_paths_;
  std::map<std::string, Times> hosts_;
  bool is_unknown_ = false;
};

}  // namespace ranklap::command
