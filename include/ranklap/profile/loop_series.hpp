// Joins the blocks of a loop's series.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/loops.hpp>

namespace ranklap::detail {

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

}  // namespace ranklap::detail
