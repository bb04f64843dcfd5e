// Joins the blocks of a loop's series, on one rank and across ranks.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/loops.hpp>

namespace ranklap::detail {

// Adds without undefined overflow, because numbers from a file may be anything.
template <class Integer>
void add_wrapping(Integer& into, Integer amount) {
  static_cast<void>(__builtin_add_overflow(into, amount, &into));
}

// Computes iteration_ns. It is exact for one rank; for several, min and max are bounds.
inline void set_iteration_time(LoopBlock& block) {
  const auto each = [](std::int64_t time, std::uint64_t count) {
    return time / static_cast<std::int64_t>(std::clamp<std::uint64_t>(count, 1, INT64_MAX));
  };
  block.iteration_ns = block.time_ns;
  Spread& result = block.iteration_ns;
  result.min = each(result.min, block.iterations.max);
  result.max = each(result.max, block.iterations.min);
  const double count = std::max(static_cast<double>(block.iterations.sum), 1.0);
  result.sum = block.rank_count == 1 ? static_cast<double>(result.max)
                                     : result.sum / count * block.rank_count;
}

// Returns the series with blocks of twice the size. The result is exact for one rank.
inline Series doubled(const Series& series) {
  Series result;
  for (const LoopBlock& block : series) {
    if (result.empty() || result.back().number != block.number / 2) {
      result.push_back(block);
      result.back().number /= 2;
      continue;
    }
    LoopBlock& both = result.back();
    both.last_index = block.last_index;
    both.rank_count = std::max(both.rank_count, block.rank_count);
    both.iterations.min += block.iterations.min;
    both.iterations.max += block.iterations.max;
    both.iterations.sum += block.iterations.sum;
    add_wrapping(both.time_ns.min, block.time_ns.min);
    add_wrapping(both.time_ns.max, block.time_ns.max);
    both.time_ns.sum += block.time_ns.sum;
    set_iteration_time(both);
  }
  return result;
}

// Merges two series of one block size, from different ranks.
inline Series merged_series(const Series& a, const Series& b) {
  Series result;
  std::size_t next = 0;
  for (const LoopBlock& block : a) {
    while (next < b.size() && b[next].number < block.number) result.push_back(b[next++]);
    result.push_back(block);
    if (next == b.size() || b[next].number != block.number) continue;
    LoopBlock& both = result.back();
    const LoopBlock& other = b[next++];
    both.first_index = std::min(both.first_index, other.first_index);
    both.last_index = std::max(both.last_index, other.last_index);
    both.start_ns = std::min(both.start_ns, other.start_ns);
    add_wrapping(both.rank_count, other.rank_count);
    combine(both.iterations, other.iterations);
    combine(both.time_ns, other.time_ns);
    combine(both.iteration_ns, other.iteration_ns);
  }
  while (next < b.size()) result.push_back(b[next++]);
  return result;
}

}  // namespace ranklap::detail
