// Adds up the segments of a run that was stopped and restarted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/thin_samples.hpp>

#include "input/add.hpp"
#include "input/match_paths.hpp"

namespace ranklap::command {

inline bool add_segment_regions(std::vector<Region>& into, const std::vector<Region>& from,
                                int ranks) {
  // Paths that only the later segment has were first visited after all of the earlier segment's.
  int visits = 0;
  for (const Region& region : into) visits = std::max(visits, region.first_visit + 1);
  const std::size_t known = into.size();
  const std::vector<std::size_t> places = match_paths(into, from);
  bool exact = true;
  for (std::size_t i = 0; i < from.size(); ++i) {
    Region& region = into[places[i]];
    if (places[i] < known) {
      exact = add_region(region, from[i], ranks) && exact;
    } else {
      const int parent = region.parent;
      region = from[i];
      region.parent = parent;
      region.first_visit += visits;
    }
  }
  return exact;
}

// The later segment's series follows the earlier one's, with the larger of their block sizes.
inline void append_series(Loop& into, const Loop& later, Nanoseconds segment_start) {
  if (later.block_size == 0) return;
  const std::int64_t size = std::max(into.block_size, later.block_size);
  const auto at_size = [size](const Loop& loop) -> std::optional<detail::Series> {
    if (loop.block_size == 0) return detail::Series{};
    std::size_t level = 0;
    std::int64_t own = loop.block_size;
    for (; own > 0 && own <= size / 2; own *= 2) ++level;
    if (own != size || own < 0) return std::nullopt;
    const std::vector<detail::Series> sizes = detail::all_sizes(loop);
    return sizes[std::min(level, sizes.size() - 1)];
  };
  const std::optional<detail::Series> first = at_size(into);
  const std::optional<detail::Series> second = at_size(later);
  const bool fit =
      first && second && (into.block_size == 0 || into.blocks_by_time == later.blocks_by_time);
  into.block_size = fit ? size : detail::unmergeable_series;
  into.blocks_by_time = fit && later.blocks_by_time;
  into.blocks = fit ? *first : detail::Series{};
  into.coarser.clear();
  if (!fit) return;
  const std::uint64_t offset = first->empty() ? 0 : first->back().number + 1;
  for (LoopBlock block : *second) {
    block.number += offset;
    add_amount(block.start_ns, segment_start);
    into.blocks.push_back(block);
  }
}

inline void add_segment_loops(std::vector<Loop>& into, const std::vector<Loop>& from, int ranks,
                              Nanoseconds segment_start) {
  for (const Loop& loop : from) {
    Loop* const place = detail::find_or_insert(into, loop);
    if (place == nullptr) continue;
    const Coverage covers = coverage_of(place->rank_count, loop.rank_count, ranks);
    place->rank_count = std::max(place->rank_count, loop.rank_count);
    add_to(place->iterations, loop.iterations, covers);
    add_to(place->before_ns, loop.before_ns, covers);
    add_to(place->time_ns, loop.time_ns, covers);
    append_series(*place, loop, segment_start);
  }
}

// Adds a later segment. Returns whether the min and max of its regions and metrics are exact.
inline bool add_segment(Profile& into, const Profile& segment) {
  if (into.ranks.empty()) {
    into = segment;
    return true;
  }
  const auto earlier_ranks = static_cast<int>(into.ranks.size());
  detail::merge_ranks(into.ranks, segment.ranks);
  detail::merge_ranks(into.missing_ranks, segment.missing_ranks);
  std::vector<int>& missing = into.missing_ranks;
  missing.erase(std::remove_if(missing.begin(), missing.end(),
                               [&](int rank) { return detail::has_rank(into.ranks, rank); }),
                missing.end());
  // A rank of the sum may have had several hosts, and which of them used what would be a guess.
  const auto is_same = [](const NetworkUse& a, const NetworkUse& b) {
    return detail::key_of(a, detail::Key{}) == detail::key_of(b, detail::Key{}) &&
           a.ranks == b.ranks;
  };
  if (into.hosts == segment.hosts ||
      std::equal(into.network.begin(), into.network.end(), segment.network.begin(),
                 segment.network.end(), is_same)) {
    detail::combine(into.network, segment.network);
  } else {
    into.network.clear();
  }
  detail::merge_value(into.hosts, segment.hosts, detail::by::parts);
  if (into.programs != segment.programs) into.programs.clear();
  if (into.placement != segment.placement) into.placement.clear();  // Neither holds for the sum.

  const auto ranks = static_cast<int>(into.ranks.size());
  const Coverage covers = coverage_of(earlier_ranks, static_cast<int>(segment.ranks.size()), ranks);
  add_segment_loops(into.loops, segment.loops, ranks, into.wall_ns.max);
  add_to(into.wall_ns, segment.wall_ns, covers);
  if (into.outside_ns && segment.outside_ns) {
    add_to(*into.outside_ns, *segment.outside_ns, covers);
  } else {
    into.outside_ns.reset();
  }
  add_to(into.overhead_ns, segment.overhead_ns, covers);
  add_plain_fields(into, segment);
  // The sum gets a new id, so that it is never taken for a later version of one of its segments.
  into.run_id += "+" + segment.run_id;
  into.reason = segment.reason;
  into.flush = segment.flush;
  into.taken_unix_ns = segment.taken_unix_ns;
  into.metadata = segment.metadata;
  into.metadata_varies = segment.metadata_varies;
  into.stacks = segment.stacks;
  if (into.nan.events.empty()) into.nan = segment.nan;
  detail::combine(into.code, segment.code);
  detail::combine(into.problems, segment.problems);

  add_metrics(into.rank_usage, segment.rank_usage, ranks);
  const bool measures_are_exact = add_metrics(into.measures, segment.measures, ranks);
  const bool regions_are_exact = add_segment_regions(into.regions, segment.regions, ranks);
  detail::thin_samples(into);
  return regions_are_exact && measures_are_exact;
}

}  // namespace ranklap::command
