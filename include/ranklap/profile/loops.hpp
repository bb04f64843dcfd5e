// Defines a profile's data about loops (RANKLAP_ITERATION).
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A LoopBlock sums a run of consecutive iterations.
struct LoopBlock {
  std::int64_t first_index = 0;  // as the program numbered them
  std::int64_t last_index = 0;
  int rank_count = 0;
  Count iterations;
  Spread time_ns;
  Spread iteration_ns;       // each rank's mean time per iteration
  std::uint64_t number = 0;  // its distance from the first iteration, in block sizes
  Nanoseconds start_ns = 0;  // from the start of recording
};

struct Loop {
  std::string name;
  int rank_count = 0;
  Count iterations;
  Spread before_ns;               // from the start of recording to the first iteration
  Spread time_ns;                 // inside the iterations
  std::vector<LoopBlock> blocks;  // only with loop-report
  // The size is in iterations, or in nanoseconds if blocks_by_time. It is 0 if there is no series,
  // and -1 if the ranks' series could not be merged.
  std::int64_t block_size = 0;
  bool blocks_by_time = false;
  // The series at twice, four times, ... that size, up to a single block. A merge keeps
  // every size, since the slowest rank of two joined blocks does not follow from that of each.
  std::vector<std::vector<LoopBlock>> coarser = {};
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

using Series = std::vector<LoopBlock>;

inline constexpr std::int64_t unmergeable_series = -1;

template <class Field>
void list_fields(const Field& field, Type<LoopBlock>) {
  field(&LoopBlock::number, {"number"}, by::key);
  field(&LoopBlock::first_index, {"first_index", as::required | as::any_sign}, by::min);
  field(&LoopBlock::last_index, {"last_index", as::required | as::any_sign}, by::max);
  field(&LoopBlock::rank_count, {"rank_count", as::required | as::rank_count}, by::sum);
  field(&LoopBlock::start_ns, {"start_ns"}, by::min);
  field(&LoopBlock::iterations, {"iterations", as::required}, by::parts);
  field(&LoopBlock::time_ns, {"time_ns", as::required}, by::parts);
  field(&LoopBlock::iteration_ns, {"iteration_ns"}, by::parts);
}

inline std::uint64_t key_of(const LoopBlock& block, Key) { return block.number; }

inline constexpr std::array<std::string_view, 2> block_unit_names = {"iterations", "ns"};

template <class Field>
void list_fields(const Field& field, Type<Loop>) {
  field(&Loop::name, {"name", as::required}, by::key);
  field(&Loop::rank_count, {"rank_count", as::required | as::rank_count}, by::sum);
  field(&Loop::iterations, {"iterations", as::required}, by::parts);
  field(&Loop::before_ns, {"before_ns", as::required}, by::parts);
  field(&Loop::time_ns, {"time_ns", as::required}, by::parts);
  field(&Loop::block_size, {"block_size", as::sparse | as::any_sign}, by::hand);
  field(&Loop::blocks_by_time, {"block_unit", as::with_previous, block_unit_names}, by::hand);
  field(&Loop::blocks, {"blocks", as::lines}, by::hand);
  field(&Loop::coarser, {"coarser", as::sparse | as::line | as::lines}, by::hand);
}

inline std::string_view key_of(const Loop& loop, Key) { return loop.name; }

}  // namespace detail
}  // namespace ranklap
