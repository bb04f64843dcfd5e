// Other ways to look at a saved profile: through a filter, cut at a depth, or flat. Each returns
// whether min and max are still exact; they always are for one rank, so apply them before merging.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/filter.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

#include "analysis/add.hpp"

namespace ranklap::command {

// With no children shown, self time is inclusive time, whatever bounds adding up had given.
inline void make_leaf(Region& region) {
  region.self_ns = region.inclusive_ns;
  for (RankTime& row : region.per_rank) row.self_ns = row.inclusive_ns;
}

// Hides what the filter rejects, and what then lies more than `most_levels` deep.
inline bool hide_regions(Profile& profile, const detail::Filter& filter, std::size_t most_levels) {
  struct Fate {
    int shown_as = no_parent;  // the shown region that holds its self time
    bool in_branch = false;
  };
  struct Shown {
    std::size_t level = 0;
    int most_ranks = 0;  // that can have entered it; once added to, its rank_count is the least
    bool has_children = false;
    bool took_hidden_time = false;
    bool self_is_exact = true;
  };
  std::vector<Region> shown;
  std::vector<Shown> facts;
  std::vector<Fate> fates;
  detail::PathIndex index{shown};
  bool exact = true;
  for (Region& region : profile.regions) {
    const Fate above =
        region.parent == no_parent ? Fate{} : fates[static_cast<std::size_t>(region.parent)];
    Fate& fate = fates.emplace_back(above);
    fate.in_branch = filter.in_branch(region.name, above.in_branch);
    const bool is_root = above.shown_as == no_parent;
    const auto parent = static_cast<std::size_t>(above.shown_as);
    const std::size_t level = is_root ? 1 : facts[parent].level + 1;
    const int ranks = is_root ? static_cast<int>(profile.ranks.size()) : facts[parent].most_ranks;

    if (!fate.in_branch || level > most_levels || !filter.shows(region.name, region.kind)) {
      if (is_root) continue;
      facts[parent].took_hidden_time = true;
      if (!add_times(shown[parent], region, ranks, {false, false})) {
        facts[parent].self_is_exact = false;
      }
      continue;
    }
    if (!is_root) facts[parent].has_children = true;
    fate.shown_as = index.find_or_reserve(above.shown_as, region.name);
    if (const auto place = static_cast<std::size_t>(fate.shown_as); place < shown.size()) {
      int& most_ranks = facts[place].most_ranks;
      most_ranks = std::min(ranks, most_ranks + region.rank_count);
      exact = add_region(shown[place], region, most_ranks) && exact;
    } else {
      region.parent = above.shown_as;
      facts.push_back({level, region.rank_count});
      shown.push_back(std::move(region));
    }
  }
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (facts[i].took_hidden_time && !facts[i].has_children) {
      make_leaf(shown[i]);
    } else {
      exact = exact && facts[i].self_is_exact;
    }
  }
  profile.regions = std::move(shown);
  return exact;
}

// One root for each name. A name within itself adds nothing more to its inclusive time.
inline bool flatten(Profile& profile) {
  std::vector<Region> flat;
  detail::PathIndex index{flat};
  std::vector<std::size_t> enclosing;  // the places in `flat` of the current path's names
  std::vector<int> times_enclosing;    // how often each place is among those
  // With no tree to tell by, a self time that rests on an estimate must bear the mark itself.
  const std::vector<double> errors = detail::self_errors(profile.regions);
  bool exact = true;
  for (const detail::TreeRow row :
       detail::depth_first(profile.regions, detail::SiblingOrder::as_visited)) {
    for (; enclosing.size() > row.depth; enclosing.pop_back()) --times_enclosing[enclosing.back()];
    Region& region = profile.regions[row.region];
    region.estimated = errors[row.region] >= 0;
    if (region.estimated)
      region.error_ns = static_cast<Nanoseconds>(std::min(errors[row.region], 9e18));
    const auto place = static_cast<std::size_t>(index.find_or_reserve(no_parent, region.name));
    if (place < flat.size()) {
      const Terms terms{true, times_enclosing[place] == 0};
      exact =
          add_region(flat[place], region, static_cast<int>(profile.ranks.size()), terms) && exact;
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

// For a flat profile, once merged: the name with the most self time on all ranks comes first.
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
