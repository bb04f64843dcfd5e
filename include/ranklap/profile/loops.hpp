// Defines a profile's data about loops (RANKLAP_ITERATION).
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A LoopBlock sums a run of consecutive iterations.
struct LoopBlock {
  std::int64_t first_index = 0;  // Indices are as the program numbered them.
  std::int64_t last_index = 0;
  int rank_count = 0;
  Count iterations;
  Spread time_ns;
  Spread iteration_ns;       // This is each rank's mean time per iteration in the block.
  std::uint64_t number = 0;  // The block begins this many block sizes after the first iteration.
  Nanoseconds start_ns = 0;  // It counts from the start of recording, and is the ranks' minimum.
};

struct Loop {
  std::string name;
  int rank_count = 0;
  Count iterations;
  Spread before_ns;  // This is the time from the start of recording to the first iteration.
  Spread time_ns;    // This is the time inside the iterations.
  std::vector<LoopBlock> blocks;  // Only loop-report fills this series. It is sorted by number.
  // The size is in iterations, or in nanoseconds if blocks_by_time. It is 0 if there is no series,
  // and -1 if the ranks' series could not be merged.
  std::int64_t block_size = 0;
  bool blocks_by_time = false;
  // These are the series at twice, four times, ... that size, up to a single block. A merge keeps
  // every size, since the slowest rank of two joined blocks does not follow from that of each.
  std::vector<std::vector<LoopBlock>> coarser = {};
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

using Series = std::vector<LoopBlock>;

inline constexpr std::int64_t unmergeable_series = -1;

template <class Archive>
void fields(Archive& archive, LoopBlock& block) {
  archive(block.first_index, block.last_index, block.rank_count, block.iterations, block.time_ns,
          block.iteration_ns, block.number, block.start_ns);
}

template <class Archive>
void fields(Archive& archive, Loop& loop) {
  archive(loop.name, loop.rank_count, loop.iterations, loop.before_ns, loop.time_ns, loop.blocks,
          loop.block_size, loop.blocks_by_time, loop.coarser);
}

}  // namespace detail
}  // namespace ranklap
