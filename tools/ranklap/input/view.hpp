// The views of a saved profile: filtered, cut at a depth, or flat. Each function returns whether
// min and max are still exact. They always are for one rank, so apply a view before merging.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/filter.hpp>
#include <ranklap/profile/outside.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

#include "input/add.hpp"

namespace ranklap::command {

// A region with no shown children has a self time equal to its inclusive time, which is exact.
inline void make_leaf(Region& region) {
  region.self_ns = region.inclusive_ns;
  for (RankTime& row : region.per_rank) row.self_ns = row.inclusive_ns;
}

// Hides what the filter rejects, and what then lies more than `max_levels` deep. The self time, the
// metrics and the samples of a hidden region go to its nearest shown ancestor.
inline bool hide_regions(Profile& profile, const detail::Filter& filter, std::size_t max_levels) {
  struct Placement {
    int shown_as = no_parent;  // the shown region that holds its self time
    bool in_branch = false;
  };
  struct ShownState {
    std::size_t level = 0;
    int max_ranks = 0;  // an upper bound; after an addition, rank_count is a lower bound
    bool has_children = false;
    bool took_hidden_time = false;
    bool self_is_exact = true;
  };
  std::vector<Region> shown;
  std::vector<ShownState> states;
  std::vector<Placement> placements;
  detail::PathIndex index{shown};
  bool exact = true;
  bool hides_root = false;
  for (Region& region : profile.regions) {
    const Placement above = region.parent == no_parent
                                ? Placement{}
                                : placements[static_cast<std::size_t>(region.parent)];
    Placement& placement = placements.emplace_back(above);
    placement.in_branch =
        filter.in_branch(region.short_name(), region.full_name(), above.in_branch);
    const bool is_root = above.shown_as == no_parent;
    const auto parent = static_cast<std::size_t>(above.shown_as);
    const std::size_t level = is_root ? 1 : states[parent].level + 1;
    const int ranks = is_root ? static_cast<int>(profile.ranks.size()) : states[parent].max_ranks;

    if (!placement.in_branch || level > max_levels ||
        !filter.shows(region.short_name(), region.full_name(), region.kind)) {
      hides_root = hides_root || is_root;
      detail::combine(is_root ? profile.code.outside_samples : shown[parent].samples,
                      region.samples);
      detail::combine(is_root ? profile.code.outside_stacks : shown[parent].stacks, region.stacks);
      if (is_root) continue;
      states[parent].took_hidden_time = true;
      // These two describe the threads of the hidden path alone.
      region.counters.erase(detail::thread_count_metric);
      region.counters.erase(detail::thread_imbalance_metric);
      exact = add_metrics(shown[parent].counters, region.counters, ranks) && exact;
      if (!add_times(shown[parent], region, ranks, {false, false})) {
        states[parent].self_is_exact = false;
      }
      continue;
    }
    if (!is_root) states[parent].has_children = true;
    placement.shown_as = index.find_or_reserve(above.shown_as, region.full_name());
    if (const auto place = static_cast<std::size_t>(placement.shown_as); place < shown.size()) {
      int& max_ranks = states[place].max_ranks;
      max_ranks = std::min(ranks, max_ranks + region.rank_count);
      exact = add_region(shown[place], region, max_ranks) && exact;
    } else {
      region.parent = above.shown_as;
      states.push_back({level, region.rank_count});
      shown.push_back(std::move(region));
    }
  }
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (states[i].took_hidden_time && !states[i].has_children) {
      make_leaf(shown[i]);
    } else {
      exact = exact && states[i].self_is_exact;
    }
  }
  profile.regions = std::move(shown);
  if (hides_root) detail::recompute_outside(profile);
  return exact;
}

// Makes one root for each name. A recursive call adds nothing to the name's inclusive time.
inline bool flatten(Profile& profile) {
  std::vector<Region> flat;
  detail::PathIndex index{flat};
  std::vector<std::size_t> enclosing;  // the places in `flat` of the current path's names
  std::vector<int> times_enclosing;    // how often each place is among those
  // A flat profile has no children to show that a self time depends on an estimate, so the region
  // itself is marked as estimated.
  const std::vector<double> errors = detail::self_errors(profile.regions);
  bool exact = true;
  for (const detail::TreeRow row :
       detail::depth_first(profile.regions, detail::SiblingOrder::as_visited)) {
    for (; enclosing.size() > row.depth; enclosing.pop_back()) --times_enclosing[enclosing.back()];
    Region& region = profile.regions[row.region];
    region.estimated = errors[row.region] >= 0;
    if (region.estimated)
      region.error_ns = static_cast<Nanoseconds>(std::min(errors[row.region], 9e18));
    const auto place =
        static_cast<std::size_t>(index.find_or_reserve(no_parent, region.full_name()));
    if (place < flat.size()) {
      const AddedFields fields{true, times_enclosing[place] == 0};
      exact =
          add_region(flat[place], region, static_cast<int>(profile.ranks.size()), fields) && exact;
    } else {
      region.parent = no_parent;
      flat.push_back(std::move(region));
      times_enclosing.push_back(0);
    }
    enclosing.push_back(place);
    ++times_enclosing[place];
  }
  profile.regions = std::move(flat);
  return exact;
}

// Sorts a flat, merged profile so that the name with the most self time on all ranks is first.
inline void order_by_self_time(Profile& profile) {
  std::vector<Region>& regions = profile.regions;
  std::stable_sort(regions.begin(), regions.end(),
                   [](const Region& a, const Region& b) { return a.self_ns.sum > b.self_ns.sum; });
  for (std::size_t i = 0; i < regions.size(); ++i) {
    regions[i].first_rank = profile.ranks.front();
    regions[i].first_visit = static_cast<int>(i);
  }
}

}  // namespace ranklap::command
