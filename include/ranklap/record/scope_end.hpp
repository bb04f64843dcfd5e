// A scope in a coroutine, a fiber or an untied task may end on another thread than it began on.
// Only a lane's own thread may close its regions, so the other thread leaves word in the node.
#pragma once

#include <atomic>
#include <cstdint>

#include <ranklap/record/ticks.hpp>

namespace ranklap::detail {

// ScopeEnd matches the calls of one path with the ends of their scopes, where the two come apart.
// It is one word that guards no other data, so relaxed order is enough.
class ScopeEnd {
 public:
  static constexpr Ticks not_ended = INT64_MAX;

  // Returns when the open call, which began at `start`, ended on another thread, or not_ended.
  Ticks time(Ticks start) const noexcept {
    const std::int64_t state = state_.load(std::memory_order_relaxed);
    return state < 0 && -state >= start ? -state : not_ended;
  }

  // A scope has ended, and its thread cannot close the call. `now` is not_ended if none is open.
  void note_end(Ticks now) noexcept {
    update([now](std::int64_t state) {
      return state > 0 ? state - 1 : now == not_ended ? state : -now;
    });
  }

  // The lane's thread closes the call without its scope. If that scope has yet to end, its end
  // must not be taken for that of a later call.
  void note_early_close() noexcept {
    update([](std::int64_t state) { return state < 0 ? 0 : state + 1; });
  }

 private:
  template <class Change>
  void update(const Change& change) noexcept {
    std::int64_t state = state_.load(std::memory_order_relaxed);
    while (!state_.compare_exchange_weak(state, change(state), std::memory_order_relaxed)) {
    }
  }

  // If it is negative, it is minus the time of the end. Otherwise it counts the calls that were
  // closed early and whose scopes have yet to end.
  std::atomic<std::int64_t> state_{0};
};

}  // namespace ranklap::detail
