// Puts a rank's clock on the time axis of another, from two moments that the two have in common:
// one at set-up and one at the flush. Two are needed because the clocks of hosts drift apart.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ranklap/collective/transport.hpp>
#include <ranklap/record/ticks.hpp>

namespace ranklap::detail {

// A TimeAxis converts a clock's ticks to a trace's nanoseconds.
struct TimeAxis {
  Ticks anchor = 0;
  double anchor_ns = 0;
  double ns_per_tick = 1;

  double exact(Ticks ticks) const {
    return anchor_ns + static_cast<double>(ticks - anchor) * ns_per_tick;
  }

  // The result never decreases as `ticks` grows, so nested regions stay nested.
  Nanoseconds ns(Ticks ticks) const {
    const double value = exact(ticks);
    return value <= 0 ? 0 : value >= 9e18 ? INT64_MAX / 2 : static_cast<Nanoseconds>(value);
  }
};

// In one ping-pong, the other rank's clock read `theirs` between this rank's `sent` and `received`.
struct PingPong {
  Ticks sent = 0;
  Ticks theirs = 0;
  Ticks received = 0;
};

struct Alignment {
  TimeAxis axis;
  double error_ns = 0;  // a bound from set-up to the flush, if both clocks run steadily
};

// Returns the other rank's time axis. `their_rate` is its own estimate of nanoseconds per tick.
inline Alignment align(const TimeAxis& mine, const ClockSync& my_sync, const PingPong& ping,
                       double their_rate, const ClockSync& their_sync) {
  const double sent = mine.exact(ping.sent);
  const double received = mine.exact(ping.received);
  Alignment result{{ping.theirs, (sent + received) / 2, their_rate}, (received - sent) / 2};
  const auto since_sync = static_cast<double>(ping.theirs - their_sync.left);
  if (my_sync.left == 0 || their_sync.left == 0 || since_sync <= 0) return result;

  // Neither rank left the barrier before the other entered it. That bounds the other's exit time.
  const double barrier_ns = static_cast<double>(their_sync.left - their_sync.entered) * their_rate;
  const double earliest = mine.exact(my_sync.entered);
  const double latest = std::max(mine.exact(my_sync.left) + barrier_ns, earliest);
  // The rank's own rate is kept if it fits those bounds, so times before a late set-up stay
  // sensible.
  const double left = std::clamp(result.axis.exact(their_sync.left), earliest, latest);
  if (left < result.axis.anchor_ns) {
    result.axis.ns_per_tick = (result.axis.anchor_ns - left) / since_sync;
  }
  result.error_ns = std::max({result.error_ns, left - earliest, latest - left});
  return result;
}

}  // namespace ranklap::detail
