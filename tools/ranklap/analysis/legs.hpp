// Adds up the legs of a run that was stopped and restarted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>
#include "analysis/add.hpp"

namespace ranklap::detail {

inline void unite_ranks(std::vector<int>& into, const std::vector<int>& from) {
  merge_ranks(into, from);
  into.erase(std::unique(into.begin(), into.end()), into.end());
}

inline bool add_leg_regions(std::vector<Region>& into, const std::vector<Region>& from, int ranks) {
  // Paths that only the later leg has were first visited after all of the earlier leg's.
  int visits = 0;
  for (const Region& region : into) visits = std::max(visits, region.first_visit + 1);
  PathIndex index{into};
  std::vector<int> places;
  bool exact = true;
  for (const Region& region : from) {
    const int parent =
        region.parent == no_parent ? no_parent : places[static_cast<std::size_t>(region.parent)];
    places.push_back(index.find_or_reserve(parent, region.name));
    if (const auto place = static_cast<std::size_t>(places.back()); place < into.size()) {
      exact = add_region(into[place], region, ranks) && exact;
    } else {
      into.push_back(region);
      into.back().parent = parent;
      into.back().first_visit += visits;
    }
  }
  return exact;
}

// The later leg's series follows the earlier one's, with the larger of their block sizes.
inline void append_series(Loop& into, const Loop& later, Nanoseconds leg_start) {
  if (later.block_size == 0) return;
  const std::int64_t size = std::max(into.block_size, later.block_size);
  const auto at_size = [size](const Loop& loop) -> std::optional<Series> {
    if (loop.block_size == 0) return Series{};
    std::size_t level = 0;
    std::int64_t own = loop.block_size;
    for (; own > 0 && own <= size / 2; own *= 2) ++level;
    if (own != size || own < 0) return std::nullopt;
    const std::vector<Series> sizes = all_sizes(loop);
    return sizes[std::min(level, sizes.size() - 1)];
  };
  const std::optional<Series> first = at_size(into);
  const std::optional<Series> second = at_size(later);
  const bool fit =
      first && second && (into.block_size == 0 || into.blocks_by_time == later.blocks_by_time);
  into.block_size = fit ? size : unfit_series;
  into.blocks_by_time = fit && later.blocks_by_time;
  into.blocks = fit ? *first : Series{};
  into.coarser.clear();
  if (!fit) return;
  const std::uint64_t offset = first->empty() ? 0 : first->back().number + 1;
  for (LoopBlock block : *second) {
    block.number += offset;
    add_amount(block.start_ns, leg_start);
    into.blocks.push_back(block);
  }
}

inline void add_leg_loops(std::vector<Loop>& into, const std::vector<Loop>& from, int ranks,
                          Nanoseconds leg_start) {
  for (const Loop& loop : from) {
    Loop* const place = find_or_insert(into, loop);
    if (place == nullptr) continue;
    const Coverage covers = coverage_of(place->rank_count, loop.rank_count, ranks);
    place->rank_count = std::max(place->rank_count, loop.rank_count);
    add_to(place->iterations, loop.iterations, covers);
    add_to(place->before_ns, loop.before_ns, covers);
    add_to(place->time_ns, loop.time_ns, covers);
    append_series(*place, loop, leg_start);
  }
}

// Adds a later leg. Returns whether the regions' min and max are exact.
inline bool add_leg(Profile& into, const Profile& leg) {
  if (into.ranks.empty()) {
    into = leg;
    return true;
  }
  const auto earlier_ranks = static_cast<int>(into.ranks.size());
  unite_ranks(into.ranks, leg.ranks);
  unite_ranks(into.missing_ranks, leg.missing_ranks);
  std::vector<int>& missing = into.missing_ranks;
  missing.erase(std::remove_if(missing.begin(), missing.end(),
                               [&](int rank) { return has_rank(into.ranks, rank); }),
                missing.end());
  for (const auto& [host, ranks] : leg.hosts) unite_ranks(into.hosts[host], ranks);

  const auto ranks = static_cast<int>(into.ranks.size());
  const Coverage covers = coverage_of(earlier_ranks, static_cast<int>(leg.ranks.size()), ranks);
  add_leg_loops(into.loops, leg.loops, ranks, into.wall_ns.max);
  add_to(into.wall_ns, leg.wall_ns, covers);
  add_to(into.overhead_ns, leg.overhead_ns, covers);
  // A new id, so that the sum is never taken for a later version of one of its legs.
  into.run_id += "+" + leg.run_id;
  into.reason = leg.reason;
  into.flush = leg.flush;
  into.taken_unix_ns = leg.taken_unix_ns;
  into.world_size = std::max(into.world_size, leg.world_size);
  into.region_cost_ns = std::max(into.region_cost_ns, leg.region_cost_ns);
  into.metadata = leg.metadata;
  into.metadata_varies = leg.metadata_varies;
  into.stacks = leg.stacks;
  // Peaks and shares do not add up: each keeps the leg in which it was highest.
  for (const auto& [name, measure] : leg.measures) {
    Measure& kept = into.measures[name];
    if (kept.rank_count == 0 || measure.value.max > kept.value.max) kept = measure;
  }
  for (const Problem& problem : leg.problems) add_problem(into.problems, problem);

  return add_leg_regions(into.regions, leg.regions, ranks);
}

}  // namespace ranklap::detail
