// Merges the loops of different ranks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/loop_series.hpp>
#include <ranklap/profile/loops.hpp>

namespace ranklap::detail {

// Returns a loop's series at every size, from its own up to a single block.
inline std::vector<Series> all_sizes(const Loop& loop) {
  std::vector<Series> sizes{loop.blocks};
  sizes.insert(sizes.end(), loop.coarser.begin(), loop.coarser.end());
  while (!sizes.back().empty() && sizes.back().back().number > 0) {
    sizes.push_back(doubled(sizes.back()));
  }
  return sizes;
}

// A rank that ran longer has doubled its block size more often; the merge has the larger size.
inline void merge_series(Loop& into, const Loop& from) {
  if (from.block_size == 0) return;
  if (into.block_size == 0) {
    into.blocks = from.blocks;
    into.block_size = from.block_size;
    into.blocks_by_time = from.blocks_by_time;
    into.coarser = from.coarser;
    return;
  }
  const std::int64_t size = std::max(into.block_size, from.block_size);
  const auto doublings = [size](std::int64_t own) {
    std::size_t count = 0;
    for (; own > 0 && own <= size / 2; own *= 2) ++count;
    return own == size && own > 0 ? count : SIZE_MAX;
  };
  const std::size_t skip_mine = doublings(into.block_size);
  const std::size_t skip_theirs = doublings(from.block_size);
  const std::vector<Series> mine = all_sizes(into);
  const std::vector<Series> theirs = all_sizes(from);
  into.blocks.clear();
  into.coarser.clear();
  if (std::max(skip_mine, skip_theirs) == SIZE_MAX || into.blocks_by_time != from.blocks_by_time) {
    into.block_size = unmergeable_series;
    into.blocks_by_time = false;
    return;
  }
  into.block_size = size;
  const auto merged_at = [&](std::size_t level) {  // Past its last size, a series is one block.
    Series series = mine[std::min(skip_mine + level, mine.size() - 1)];
    combine(series, theirs[std::min(skip_theirs + level, theirs.size() - 1)]);
    return series;
  };
  into.blocks = merged_at(0);
  for (std::size_t level = 1;
       skip_mine + level < mine.size() || skip_theirs + level < theirs.size(); ++level) {
    into.coarser.push_back(merged_at(level));
  }
}

// Returns the loop of that name in a sorted list, or inserts `loop` and returns null.
inline Loop* find_or_insert(std::vector<Loop>& loops, const Loop& loop) {
  const auto found = std::find_if(loops.begin(), loops.end(),
                                  [&](const Loop& mine) { return mine.name >= loop.name; });
  if (found != loops.end() && found->name == loop.name) return &*found;
  loops.insert(found, loop);
  return nullptr;
}

// Both lists are sorted by name, and come from different ranks. Order and grouping do not matter.
inline void merge_loops(std::vector<Loop>& into, const std::vector<Loop>& from) {
  for (const Loop& loop : from) {
    Loop* const found = find_or_insert(into, loop);
    if (found == nullptr) continue;
    merge_fields(*found, loop);
    merge_series(*found, loop);
  }
}

}  // namespace ranklap::detail
