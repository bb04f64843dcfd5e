// Records the iterations for loop-report. Each thread sums a loop's iterations in
// blocks, and doubles their size when there are too many, so memory does not grow with the loop.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/channels/selection.hpp>
#include <ranklap/profile/loop_series.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<std::int64_t> iteration_interval{{"loop", "iteration_interval", ValueType::positive_count, "", "The number of iterations in one block, which is one row of the time series."}};
inline constexpr Option<Nanoseconds> time_interval{{"loop", "time_interval", ValueType::duration, "", "The length of one block in time, instead of in iterations."}};
inline constexpr Option<Patterns> target_loops{{"loop", "target_loops", ValueType::patterns, "", "Report only these loops."}};
inline constexpr Option<bool> summary{{"loop", "summary", ValueType::flag, "true", "Show each loop's totals."}};
inline constexpr Option<bool> timeseries{{"loop", "timeseries", ValueType::flag, "true", "Show each loop's time series, one block in each row."}};
inline constexpr Option<std::int64_t> timeseries_maxrows{{"loop", "timeseries.maxrows", ValueType::count, "20", "The most blocks to show for a loop. With 0, all that are kept are shown."}};
inline constexpr Option<std::int64_t> timeseries_max_blocks{{"loop", "timeseries.max_blocks", ValueType::positive_count, "1024", "The most blocks to keep for a loop. Beyond that, neighbouring blocks are joined."}};
}  // namespace option
// clang-format on

// A BlockSeries holds one loop on one lane. A position counts iterations or nanoseconds from 0.
class BlockSeries {
 public:
  struct Block {
    std::uint64_t number;
    std::int64_t first_index;
    std::int64_t last_index;
    std::uint64_t iterations;
    Ticks start;
    Ticks ticks;
  };

  BlockSeries(std::uint64_t block_size, std::uint64_t max_blocks)
      : size_(block_size), max_blocks_(max_blocks) {}

  // Other threads may copy a series while its own thread is in the next two functions.
  BlockSeries(const BlockSeries& other, const Clock& clock)
      : size_(other.size_), max_blocks_(other.max_blocks_), charge_(other.charge_) {
    blocks_.reserve(other.blocks_.size());
    for (const Block& block : other.blocks_) {
      Ticks ticks = relaxed(block.ticks);
      if (ticks < -clock.origin() / 2) ticks += clock.now();
      const std::uint64_t iterations = relaxed(block.iterations);
      if (iterations == 0) continue;
      blocks_.push_back({block.number, block.first_index, relaxed(block.last_index), iterations,
                         block.start, std::max<Ticks>(ticks, 0)});
    }
  }

  // As in a node, the start of the open iteration is subtracted from its block's time, so that
  // another thread gets an exact time from one word.
  [[gnu::always_inline]] void begin_iteration(std::int64_t index, Ticks now) noexcept {
    Block& block = blocks_.back();
    set_relaxed(block.last_index, index);
    set_relaxed(block.iterations, relaxed(block.iterations) + 1);
    set_relaxed(block.ticks, relaxed(block.ticks) - now);
  }

  [[gnu::always_inline]] void end_iteration(Ticks now) noexcept {
    set_relaxed(blocks_.back().ticks, relaxed(blocks_.back().ticks) + now);
  }

  // If this is false, an iteration at that position needs begin_block() first.
  bool fits_last_block(std::uint64_t position) const { return position < last_block_end_; }

  // `position` must never decrease.
  void begin_block(std::uint64_t position, std::int64_t index, Ticks start) {
    while (position / size_ >= max_blocks_) double_size();
    if (blocks_.size() == blocks_.capacity() && !grow()) {
      max_blocks_ = blocks_.size();  // The series goes on with the memory that it has.
      while (position / size_ >= max_blocks_) double_size();
    }
    const std::uint64_t number = position / size_;
    if (blocks_.empty() || blocks_.back().number != number) {
      blocks_.push_back({number, index, index, 0, start, 0});
    }
    last_block_end_ = (number + 1) * size_;
  }

  void double_size() {
    std::size_t kept = 0;
    for (Block block : blocks_) {
      block.number /= 2;
      if (kept == 0 || blocks_[kept - 1].number != block.number) {
        blocks_[kept++] = block;
        continue;
      }
      blocks_[kept - 1].last_index = block.last_index;
      blocks_[kept - 1].iterations += block.iterations;
      blocks_[kept - 1].ticks += block.ticks;
    }
    blocks_.resize(kept);
    size_ *= 2;
  }

  std::uint64_t block_size() const { return size_; }
  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  bool grow() {
    const std::size_t capacity =
        std::min<std::uint64_t>(std::max<std::size_t>(2 * blocks_.size(), 4), max_blocks_);
    if (blocks_.empty()) charge_.set(capacity * sizeof(Block));
    if (!charge_.try_set(capacity * sizeof(Block), Priority::low)) return false;
    blocks_.reserve(capacity);
    return true;
  }

  std::uint64_t size_;
  std::uint64_t max_blocks_;
  std::uint64_t last_block_end_ = 0;
  std::vector<Block> blocks_;
  MemoryCharge charge_;
};

class LoopSink final : public Sink {
 public:
  LoopSink(Process& process, const Settings& settings)
      : Sink(Interest::iterations),
        process_(process),
        targets_(settings[option::target_loops]),
        by_time_(!settings.has(option::iteration_interval) && settings[option::time_interval] > 0),
        empty_series_(
            static_cast<std::uint64_t>(std::max<std::int64_t>(
                by_time_ ? settings[option::time_interval] : settings[option::iteration_interval],
                1)),
            static_cast<std::uint64_t>(settings[option::timeseries_max_blocks])) {}

  // In the usual case begin() and end() call no function and take no lock.
  RANKLAP_DETAIL_HOT_ENTRY bool begin(const Event& event) noexcept override {
    LoopState* state = known_state_of(event);
    if (state == nullptr || state->open || by_time_ || !state->series.fits_last_block(state->begun))
      return begin_slowly(event);
    state->open = true;
    ++state->begun;
    state->series.begin_iteration(*event.index, event.now);
    return true;
  }

  RANKLAP_DETAIL_HOT_ENTRY void end(const Event& event) noexcept override {
    LoopState* state = known_state_of(event);
    if (state == nullptr) __builtin_unreachable();
    state->series.end_iteration(event.now);
    state->open = false;
  }

  // As in the rest of a profile, threads' iterations add up and the busiest one's time counts.
  void add_to(Loop& loop, int rank) {
    const Clock& clock = process_.recorder.clock;
    std::vector<BlockSeries> lanes;
    std::uint64_t size = 0;
    Ticks first = INT64_MAX;
    for (const ThreadLane* lane = process_.recorder.lanes(); lane != nullptr; lane = lane->next) {
      const LaneRecord* record = lanes_.find(*lane);
      LoopState* state = record == nullptr ? nullptr : record->newest_state();
      for (; state != nullptr; state = state->next) {
        if (state->name != loop.name) continue;
        const Lock lock{state->mutex};
        if (state->series.blocks().empty()) continue;
        const BlockSeries& series = lanes.emplace_back(state->series, clock);
        size = std::max(size, series.block_size());
        if (!series.blocks().empty()) first = std::min(first, series.blocks().front().start);
      }
    }
    const double ns_per_tick = clock.ns_per_tick();
    const auto ns = [&](Ticks ticks) { return rounded(static_cast<double>(ticks) * ns_per_tick); };
    for (BlockSeries& series : lanes) {
      while (series.block_size() < size) series.double_size();
      Series own;
      for (const BlockSeries::Block& block : series.blocks()) {
        own.push_back({block.first_index, block.last_index, 1, count_of(block.iterations),
                       spread_of(ns(block.ticks), rank), Spread{}, block.number,
                       loop.before_ns.min + ns(block.start - first)});
      }
      combine(loop.blocks, own);
    }
    for (LoopBlock& block : loop.blocks) {
      block.rank_count = 1;
      block.iterations = count_of(block.iterations.sum);
      block.time_ns = spread_of(block.time_ns.max, rank);
      set_iteration_time(block);
    }
    loop.block_size = static_cast<std::int64_t>(size);
    loop.blocks_by_time = by_time_ && size > 0;
  }

  // Frees the series, since the sink itself must stay.
  void release() { lanes_.retire(); }

 private:
  struct LoopState {
    std::string name;
    bool wanted;
    BlockSeries series;
    LoopState* next = nullptr;
    Mutex mutex{};            // guards the list of blocks, against a flush
    std::uint64_t begun = 0;  // with the next two, only for the lane's thread
    Nanoseconds first_ns = 0;
    bool open = false;
    MemoryCharge charge{sizeof(LoopState) + name.size()};
  };

  struct LoopSlot {
    LoopState* state;
    bool tried;
  };

  struct LaneRecord {
    StableArray<LoopSlot, 6> by_name;
    std::atomic<LoopState*> newest{nullptr};
    int states_being_made = 0;

    ~LaneRecord() {
      for (LoopState* state = newest_state(); state != nullptr;)
        delete std::exchange(state, state->next);
    }

    // The acquire pairs with add_loop_state(), so each element of the list is fully built.
    LoopState* newest_state() const { return newest.load(std::memory_order_acquire); }

    bool is_in_use() const noexcept {
      const LoopState* state = newest_state();
      while (state != nullptr && !state->open) state = state->next;
      return state != nullptr || states_being_made > 0;
    }
  };

  [[gnu::always_inline]] LoopState* known_state_of(const Event& event) const noexcept {
    const LaneRecord* lane = lanes_.find(event.lane);
    const LoopSlot* slot =
        lane == nullptr ? nullptr : lane->by_name.find(stored(*event.node.name).id);
    return slot == nullptr ? nullptr : slot->state;
  }

  [[gnu::noinline]] bool begin_slowly(const Event& event) noexcept {
    LoopState* state = loop_state_of(event);
    // If the same loop is open already, as in recursion, the outer iteration includes this time.
    if (state == nullptr || !state->wanted || state->open) return false;
    const Nanoseconds now = by_time_ ? steady_ns() : 0;
    if (state->begun == 0) state->first_ns = now;
    const auto position =
        by_time_ ? static_cast<std::uint64_t>(now - state->first_ns) : state->begun;
    state->open = true;  // While the series grows, this keeps out an annotated operator new.
    if (!state->series.fits_last_block(position)) {
      const Lock lock{state->mutex};
      state->open = guarded([&] { state->series.begin_block(position, *event.index, event.now); });
    }
    ++state->begun;
    if (state->open) state->series.begin_iteration(*event.index, event.now);
    return state->open;
  }

  // Returns null if there is no memory for the loop's series.
  LoopState* loop_state_of(const Event& event) noexcept {
    const StoredName& name = stored(*event.node.name);
    LaneRecord* lane = lanes_.at(event.lane);
    LoopSlot* slot = lane == nullptr ? nullptr : lane->by_name.at(name.id);
    if (slot == nullptr) {
      process_.recorder.note_dropped(Dropped::channel_event);
      return nullptr;
    }
    if (!std::exchange(slot->tried, true)) {
      ++lane->states_being_made;
      guarded([&] { slot->state = add_loop_state(*lane, name); });
      --lane->states_being_made;
    }
    return slot->state;
  }

  LoopState* add_loop_state(LaneRecord& lane, const StoredName& name) const {
    if (memory_budget.room(Priority::high) < 2 * sizeof(LoopState) + name.size) {
      process_.recorder.note_dropped(Dropped::channel_event);
      return nullptr;
    }
    const std::string text = valid_utf8(text_of(name));
    auto* state =
        new LoopState{text, targets_.empty() || any_matches(targets_, text), empty_series_};
    state->next = lane.newest_state();
    lane.newest.store(state, std::memory_order_release);
    return state;
  }

  Process& process_;
  const Patterns targets_;
  const bool by_time_;
  const BlockSeries empty_series_;
  LaneRecords<LaneRecord> lanes_{process_.recorder};
};

}  // namespace ranklap::detail
