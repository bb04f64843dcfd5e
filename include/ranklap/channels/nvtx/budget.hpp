// Makes the max_ranges NVTX ranges last for a run of unknown length. The budget is used in rounds,
// each with half of what is left. After each round, the paths that emitted the most ranges in it
// are silenced, which means that they emit no more ranges for the rest of the run.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// A PathUsage says how many ranges one path emitted in the round that has ended.
struct PathUsage {
  std::uint64_t ranges = 0;
  std::uint32_t depth = 1;
  bool is_phase = false;  // has regions inside it, and none around it repeats
  std::size_t id = 0;     // the caller's own
  bool on_main_thread = true;
};

// Reduces `paths` to those that are to be silenced, the most frequent first. Readers navigate by
// phases, such as the steps of the main loop, so those are silenced only if ranges are `scarce`.
inline void select_paths_to_silence(std::vector<PathUsage>& paths, bool scarce) {
  // While the main thread runs steps, another thread's outermost region is in fact inside a step.
  const bool main_steps = std::any_of(paths.begin(), paths.end(), [](const PathUsage& path) {
    return path.on_main_thread && path.is_phase && path.ranges > 1;
  });
  std::uint64_t round_ranges = 0;
  std::uint64_t candidate_ranges = 0;
  std::size_t candidates = 0;
  for (PathUsage path : paths) {
    round_ranges += path.ranges;
    if (main_steps && !path.on_main_thread) path.is_phase = false;
    if (path.ranges < 2 || (path.is_phase && !scarce)) continue;
    candidate_ranges += path.ranges;
    paths[candidates++] = path;
  }
  paths.resize(candidates);
  // Deeper paths go first, since a region is as frequent as each child that it calls once.
  std::sort(paths.begin(), paths.end(), [](const PathUsage& a, const PathUsage& b) {
    return a.ranges * a.depth != b.ranges * b.depth ? a.ranges * a.depth > b.ranges * b.depth
                                                    : a.id < b.id;
  });
  // A round ends in mid-step, so equally frequent paths may differ by one. They are treated alike.
  const auto is_like_previous = [&](std::size_t i) {
    return i > 0 && paths[i].depth == paths[i - 1].depth &&
           paths[i].ranges + 1 >= paths[i - 1].ranges && 2 * paths[i].ranges > paths[0].ranges;
  };
  // The next round has half the ranges. At 1/64 of the rate, it lasts up to 32 times as long.
  std::size_t silenced = 0;
  while (silenced < paths.size() &&
         (candidate_ranges > round_ranges / 64 || is_like_previous(silenced))) {
    const PathUsage& next = paths[silenced];
    // A much rarer phase waits for a later round.
    if (next.is_phase && 8 * next.ranges < paths[0].ranges) break;
    candidate_ranges -= next.ranges;
    ++silenced;
  }
  paths.resize(silenced);
}

// A Budget counts ranges. The count is relaxed: it orders nothing else, and is one atomic word.
class Budget {
 public:
  // `used` is the process's count, which all its budgets share.
  Budget(std::atomic<std::uint64_t>& used, std::uint64_t limit) : used_(used), limit_(limit) {
    begin_round();
  }

  // Takes one range from the budget, or returns false if none is left.
  bool take() noexcept {
    std::uint64_t before = used();
    while (before < limit_) {
      if (used_.compare_exchange_weak(before, before + 1, std::memory_order_relaxed)) return true;
    }
    return false;
  }

  // Returns true to one caller in each round, which must then call begin_round().
  bool ends_round() noexcept {
    std::uint64_t end = round_end_.load(std::memory_order_relaxed);
    // The acquire pairs with begin_round(), so each such caller sees what the previous one did.
    return used() >= end &&
           round_end_.compare_exchange_strong(end, UINT64_MAX, std::memory_order_acquire);
  }

  void begin_round() noexcept {
    round_end_.store(used() + (left() + 1) / 2, std::memory_order_release);
  }

  std::uint64_t limit() const noexcept { return limit_; }
  std::uint64_t left() const noexcept { return limit_ - std::min(limit_, used()); }
  bool is_scarce() const noexcept { return left() <= limit_ / 8; }

 private:
  std::uint64_t used() const noexcept { return used_.load(std::memory_order_relaxed); }

  std::atomic<std::uint64_t>& used_;
  const std::uint64_t limit_;
  std::atomic<std::uint64_t> round_end_{0};
};

}  // namespace ranklap::detail
