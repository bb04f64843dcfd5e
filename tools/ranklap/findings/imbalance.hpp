// Finds the region in which ranks differ most, and the one in which the others wait as a result.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <ranklap/profile/efficiency.hpp>
#include <ranklap/profile/profile.hpp>

#include "findings/run_facts.hpp"

namespace ranklap::command {

// Returns the time that would be saved if the slowest rank took only the mean.
inline double lost_to_imbalance(const Spread& time, int rank_count) {
  return std::max(0.0, static_cast<double>(time.max) - time.sum / rank_count);
}

struct Imbalance {
  int region = no_parent;  // no_parent stands for all the time outside MPI
  bool in_self = false;    // or else in the inclusive time, less any MPI calls inside
  Spread time;
  int rank_count = 1;
  bool is_slight = false;

  double mean() const { return time.sum / rank_count; }
  double loss() const { return lost_to_imbalance(time, rank_count); }
};

// Returns (max - mean) / (max - min). It is near 1 where one rank lags and the rest are quick, as
// with uneven work. It is near 0 where most ranks are slow and one is quick, as where they wait for
// it.
inline double skew_of(const Spread& time, int rank_count) {
  return lost_to_imbalance(time, rank_count) /
         std::max(1.0, static_cast<double>(time.max - time.min));
}

// A skew above this means that few ranks lag. An even split has a skew of 1/2, and one slow rank in
// three has 2/3.
inline constexpr double lagging_skew = 0.6;

class ImbalanceSearch {
 public:
  explicit ImbalanceSearch(const Profile& profile) : profile_(profile) {}

  std::optional<Imbalance> find() const {
    const std::optional<Imbalance> of_region = in_regions();
    if ((of_region && !of_region->is_slight) || !detail::has_efficiency(profile_)) return of_region;
    // In a program with few annotations or none, the time outside MPI is all there is to compare.
    const Measure& outside = profile_.measures.at(detail::time_outside_mpi_metric);
    const Imbalance of_run{no_parent, false, outside.value, outside.rank_count};
    return is_significant(profile_, of_run.loss()) ? of_run : of_region;
  }

  // Time spent waiting is uneven too, but it shows the delayed ranks and not the cause.
  bool is_waiting(const Region& region, const Spread& time) const {
    if (region.kind == RegionKind::mpi) return true;
    if (time.max_rank == straggler_) return false;
    const double skew = skew_of(time, region.rank_count);
    const double if_one_rank_lags = 1 - 1.0 / region.rank_count;
    return skew < lagging_skew || (time.min_rank == straggler_ && skew < 0.9 * if_one_rank_lags);
  }

 private:
  static constexpr int no_rank = -1;

  // Returns the rank that is furthest behind, over all the regions in which it is the slowest. With
  // two ranks, or an even slope, work and waiting mirror each other. What tells them apart then is
  // that every rank has some of the work, while the last to arrive hardly waits.
  int find_straggler() const {
    std::map<int, double> behind;
    for (const Region& region : profile_.regions) {
      const Spread& time = region.self_ns;
      if (region.kind == RegionKind::mpi || time.min == time.max) continue;
      const double common = static_cast<double>(time.min) / static_cast<double>(time.max);
      behind[time.max_rank] += lost_to_imbalance(time, region.rank_count) *
                               skew_of(time, region.rank_count) * (1 + common);
    }
    const auto furthest =
        std::max_element(behind.begin(), behind.end(),
                         [](const auto& a, const auto& b) { return a.second < b.second; });
    return furthest == behind.end() ? no_rank : furthest->first;
  }

  // Ranks are not started at the same moment, so these regions are uneven in any run.
  std::set<const Region*> find_regions_that_start_or_end_mpi() const {
    std::set<const Region*> found;
    for (const Region& call : profile_.regions) {
      if (!starts_or_ends_mpi(call)) continue;
      for (int at = call.parent; at != no_parent; at = region_at(profile_, at).parent)
        found.insert(&region_at(profile_, at));
    }
    return found;
  }

  double inclusive_loss_in(const Region& region) const {
    if (around_mpi_init_.count(&region) != 0) return 0;
    const bool waits = !region.outside_mpi_ns && is_waiting(region, region.inclusive_ns);
    return waits ? 0 : lost_to_imbalance(detail::time_outside_mpi(region), region.rank_count);
  }

  double self_loss_in(const Region& region) const {
    const bool waits = is_waiting(region, region.self_ns);
    return waits ? 0 : lost_to_imbalance(region.self_ns, region.rank_count);
  }

  double loss_in(const Region& region) const {
    return std::max(inclusive_loss_in(region), self_loss_in(region));
  }

  // A parent inherits the imbalance of its children, so this names the deepest region that
  // accounts for most of the greatest loss.
  int most_imbalanced() const {
    int worst = highest_region(profile_, [&](const Region& region) { return loss_in(region); });
    if (worst == no_parent) return worst;
    const double most_of_it = 0.8 * loss_in(region_at(profile_, worst));
    for (int i = worst + 1; static_cast<std::size_t>(i) < profile_.regions.size(); ++i) {
      const Region& region = region_at(profile_, i);
      if (region.parent == worst && loss_in(region) >= most_of_it) worst = i;
    }
    return worst;
  }

  // The losses of threads that run side by side do not add up, so for them only MPI can tell.
  bool is_behind_in_all(int rank) const {
    if (has_threads(profile_)) {
      const auto run = detail::efficiency_of(profile_);
      if (!run || !is_significant(profile_, run->max_outside_ns - run->mean_outside_ns))
        return false;
    }
    double loss = 0;
    for (const Region& region : profile_.regions)
      loss += region.self_ns.max_rank == rank ? self_loss_in(region) : 0;
    return is_significant(profile_, loss);
  }

  std::optional<Imbalance> in_regions() const {
    const int worst = most_imbalanced();
    if (worst == no_parent) return std::nullopt;
    const Region& region = region_at(profile_, worst);
    const bool in_self = self_loss_in(region) > 1.25 * inclusive_loss_in(region);
    Imbalance found{worst, in_self, in_self ? region.self_ns : detail::time_outside_mpi(region),
                    region.rank_count};
    // A rank that is a little behind in each of many regions holds the others up just as much.
    const bool adds_up = share_of_run(profile_, found.loss()) >= significant_share / 5 &&
                         is_behind_in_all(found.time.max_rank);
    found.is_slight = !is_significant(profile_, found.loss()) && !adds_up;
    return found;
  }

  const Profile& profile_;
  const int straggler_ = find_straggler();
  const std::set<const Region*> around_mpi_init_ = find_regions_that_start_or_end_mpi();
};

// Returns how long the average rank stays in a region after the quickest has left.
inline double wait_in(const Region& region) {
  if (starts_or_ends_mpi(region)) return 0;
  return region.self_ns.sum / region.rank_count - static_cast<double>(region.self_ns.min);
}

// Returns nothing if all ranks took the same time.
inline std::optional<Imbalance> find_imbalance(const Profile& profile) {
  return ImbalanceSearch{profile}.find();
}

// Returns whether the ranks' times in a region differ mostly by MPI calls, shown or hidden.
inline bool differs_in_mpi(const Region& region) {
  if (region.kind == RegionKind::mpi) return true;
  const Spread outside = detail::time_outside_mpi(region);
  return 2 * (outside.max - outside.min) < region.inclusive_ns.max - region.inclusive_ns.min;
}

// Returns whether the ranks are known to be idle for far less time than uneven work in one region
// would leave them. Then the quick ranks have more to do elsewhere. A rank is idle in MPI, also
// while it waits in MPI_Init, and once it has finished.
inline bool is_made_up_for(const Profile& profile, double loss) {
  const std::optional<detail::Efficiency> efficiency = detail::efficiency_of(profile);
  if (!efficiency) return false;
  const auto ranks = static_cast<int>(profile.ranks.size());
  double idle = efficiency->elapsed_ns - efficiency->mean_outside_ns;
  if (is_significant(profile, idle)) return false;
  idle += lost_to_imbalance(profile.wall_ns, ranks);
  for (const Region& region : profile.regions) {
    if (starts_or_ends_mpi(region))
      idle += region.self_ns.sum / region.rank_count - static_cast<double>(region.self_ns.min);
  }
  return idle < loss / 4;
}

// Returns the region in which the others seem to wait for the slowest rank, or no_parent. Times
// alone cannot prove which of two regions works and which waits; an MPI call settles it.
inline int find_waiting_for(const Profile& profile, const Imbalance& imbalance) {
  const int mirror = highest_region(profile, [&](const Region& region) {
    return region.self_ns.min_rank == imbalance.time.max_rank ? wait_in(region) : 0;
  });
  const bool is_long =
      mirror != no_parent && wait_in(region_at(profile, mirror)) >= imbalance.loss() / 2;
  return is_long ? mirror : no_parent;
}

// Returns how much longer the other ranks are in MPI than this one, on average, or 0 if unknown.
inline double others_extra_time_in_mpi(const Profile& profile, int rank) {
  if (!detail::has_efficiency(profile)) return 0;
  const Measure& inside = profile.measures.at(detail::time_in_mpi_metric);
  const auto own = std::find_if(inside.per_rank.begin(), inside.per_rank.end(),
                                [&](const auto& entry) { return entry.first == rank; });
  if (own == inside.per_rank.end() || inside.rank_count < 2) return 0;
  const auto own_ns = static_cast<double>(own->second);
  return (inside.value.sum - own_ns) / (inside.rank_count - 1) - own_ns;
}

// Returns the call in which the ranks spend the most time beyond the quickest's, or no_parent. A
// rank that never makes the call is the quickest.
inline int find_longest_wait_in_mpi(const Profile& profile) {
  const auto ranks = static_cast<int>(profile.ranks.size());
  return highest_region(profile, [&](const Region& region) {
    if (!is_communication(region)) return 0.0;
    return region.rank_count < ranks ? region.self_ns.sum / ranks : wait_in(region);
  });
}

// Returns an MPI call in which most ranks wait for one, or no_parent.
inline int find_waiting_without_cause(const Profile& profile) {
  const int call = highest_region(profile, [](const Region& region) {
    const bool many_wait = skew_of(region.self_ns, region.rank_count) < lagging_skew;
    return region.kind == RegionKind::mpi && many_wait ? wait_in(region) : 0;
  });
  const bool is_long =
      call != no_parent && is_significant(profile, wait_in(region_at(profile, call)));
  return is_long ? call : no_parent;
}

// Returns for each region whether its inclusive time, or its self time, looks like waiting.
inline std::vector<bool> waiting_regions(const Profile& profile, Spread Region::*times) {
  const ImbalanceSearch search{profile};
  const std::optional<Imbalance> imbalance = search.find();
  // Without the times of MPI calls, a wait is known only as the mirror image of an imbalance.
  const bool has_cause = imbalance && !imbalance->is_slight && !detail::has_efficiency(profile);
  const int mirror = has_cause ? find_waiting_for(profile, *imbalance) : no_parent;
  const auto waits = [&](const Region& region, int index) {
    const Spread& time = region.*times;
    if (share_of_run(profile, static_cast<double>(time.max - time.min)) < 0.01) return false;
    if (region.kind == RegionKind::mpi) return is_communication(region);
    if (region.outside_mpi_ns && times == &Region::inclusive_ns) return differs_in_mpi(region);
    const bool is_mirror = index == mirror && time.min_rank == region.self_ns.min_rank;
    return has_cause && index != imbalance->region &&
           (is_mirror || search.is_waiting(region, time));
  };
  std::vector<bool> waiting;
  waiting.reserve(profile.regions.size());
  for (const Region& region : profile.regions)
    waiting.push_back(waits(region, static_cast<int>(waiting.size())));
  return waiting;
}

}  // namespace ranklap::command
