// What a profile says about the program's loops (RANKLAP_ITERATION), and how that merges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {

// A run of consecutive iterations.
struct LoopBlock {
  std::int64_t first_index = 0;  // as the program numbered them
  std::int64_t last_index = 0;
  int rank_count = 0;
  Count iterations;
  Spread time_ns;
};

struct Loop {
  std::string name;
  int rank_count = 0;
  Count iterations;
  Spread before_ns;               // from the start of recording to the first iteration
  Spread time_ns;                 // inside the iterations
  std::vector<LoopBlock> blocks;  // the series over the run; only with loop-report
};

namespace detail {

template <class Archive>
void fields(Archive& archive, LoopBlock& block) {
  archive(block.first_index, block.last_index, block.rank_count, block.iterations, block.time_ns);
}

template <class Archive>
void fields(Archive& archive, Loop& loop) {
  archive(loop.name, loop.rank_count, loop.iterations, loop.before_ns, loop.time_ns, loop.blocks);
}

// Both lists are sorted by name, and come from different ranks.
inline void merge_loops(std::vector<Loop>& into, const std::vector<Loop>& from) {
  for (const Loop& loop : from) {
    const auto place = std::find_if(into.begin(), into.end(),
                                    [&](const Loop& mine) { return mine.name >= loop.name; });
    if (place == into.end() || place->name != loop.name) {
      into.insert(place, loop);
      continue;
    }
    place->rank_count += loop.rank_count;
    combine(place->iterations, loop.iterations);
    combine(place->before_ns, loop.before_ns);
    combine(place->time_ns, loop.time_ns);
  }
}

}  // namespace detail
}  // namespace ranklap
