// max_ranges: how a fixed number of ranges is made to last a run of unknown length. The budget is
// spent in rounds, each of half of what is left. After each, the paths that spent the most in it
// fall silent for good.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// What one path spent in the round that has ended.
struct Spender {
  std::uint64_t ranges = 0;
  std::uint32_t depth = 1;
  bool is_phase = false;  // it has regions inside, and none of those around it repeats
  std::size_t id = 0;     // the caller's own
  bool on_main_thread = true;
};

// Leaves in `spenders` those that are to fall silent, the most frequent first. Phases, such as the
// steps of the main loop, are what a reader finds the way by, so they go only when `scarce`.
inline void keep_those_to_silence(std::vector<Spender>& spenders, bool scarce) {
  // While the main thread steps, what is outermost on another thread is in fact inside a step.
  bool main_steps = false;
  for (const Spender& s : spenders)
    main_steps = main_steps || (s.on_main_thread && s.is_phase && s.ranges > 1);
  std::uint64_t round = 0;
  std::uint64_t audible = 0;
  std::size_t candidates = 0;
  for (Spender spender : spenders) {
    round += spender.ranges;
    if (main_steps && !spender.on_main_thread) spender.is_phase = false;
    if (spender.ranges < 2 || (spender.is_phase && !scarce)) continue;
    audible += spender.ranges;
    spenders[candidates++] = spender;
  }
  spenders.erase(spenders.begin() + static_cast<std::ptrdiff_t>(candidates), spenders.end());
  // Depth counts because a region is about as frequent as each of the many that it calls once.
  std::sort(spenders.begin(), spenders.end(), [](const Spender& a, const Spender& b) {
    return a.ranges * a.depth != b.ranges * b.depth ? a.ranges * a.depth > b.ranges * b.depth
                                                    : a.id < b.id;
  });
  // A round ends in mid-step, so equals may differ by one. They share their fate.
  const auto is_like_previous = [&](std::size_t i) {
    return i > 0 && spenders[i].depth == spenders[i - 1].depth &&
           spenders[i].ranges + 1 >= spenders[i - 1].ranges &&
           2 * spenders[i].ranges > spenders[0].ranges;
  };
  // The next round has half the ranges; this makes it last up to 32 times as long.
  std::size_t silenced = 0;
  while (silenced < spenders.size() && (audible > round / 64 || is_like_previous(silenced))) {
    const Spender& next = spenders[silenced];
    if (next.is_phase && 8 * next.ranges < spenders[0].ranges) break;  // it gets a round of its own
    audible -= next.ranges;
    ++silenced;
  }
  spenders.erase(spenders.begin() + static_cast<std::ptrdiff_t>(silenced), spenders.end());
}

// All is relaxed: the counts order nothing else, and the limit rests on one atomic word.
class Budget {
 public:
  // `spent` is the process's count, which all its budgets share.
  Budget(std::atomic<std::uint64_t>& spent, std::uint64_t limit) : spent_(spent), limit_(limit) {
    begin_round();
  }

  // False if the budget is used up.
  bool take() noexcept {
    std::uint64_t before = spent();
    while (before < limit_) {
      if (spent_.compare_exchange_weak(before, before + 1, std::memory_order_relaxed)) return true;
    }
    return false;
  }

  // True for one caller a round, who then calls begin_round().
  bool ends_round() noexcept {
    std::uint64_t end = round_end_.load(std::memory_order_relaxed);
    // Acquire and release: each such caller sees what the one before did.
    return spent() >= end &&
           round_end_.compare_exchange_strong(end, UINT64_MAX, std::memory_order_acquire);
  }

  void begin_round() noexcept {
    round_end_.store(spent() + (left() + 1) / 2, std::memory_order_release);
  }

  std::uint64_t limit() const noexcept { return limit_; }
  std::uint64_t left() const noexcept { return limit_ - std::min(limit_, spent()); }
  bool is_scarce() const noexcept { return left() <= limit_ / 8; }

 private:
  std::uint64_t spent() const noexcept { return spent_.load(std::memory_order_relaxed); }

  std::atomic<std::uint64_t>& spent_;
  const std::uint64_t limit_;
  std::atomic<std::uint64_t> round_end_{0};
};

}  // namespace ranklap::detail
