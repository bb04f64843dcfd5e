// A call of a path that is not measured may still turn out to be long, as when "output" writes in
// every 100th. The next entry notices that from the clock that it reads anyway, and takes a reading
// afterwards. These functions find the call, and its part of what that reading shows.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <ranklap/record/lane.hpp>
#include <ranklap/record/usage_totals.hpp>

namespace ranklap::detail {

// A lane has one of these from its thread's first measured call until that thread ends.
struct LaneUsage {
  UsageReader reader;
  UsageReading last;
  Ticks last_time = 0;
  std::int64_t last_claimed = 0;  // UsageMeter::claimed_growth_ at the last reading
  PathNode* innermost = nullptr;
  UsageTotals outside;           // while no measured path is open
  UsageTotals latest;            // of the last interval that check() ended, if it had no long call
  unsigned unavailable = 0;      // resources that failed, and are not tried again
  unsigned timed_resources = 0;  // with the next, the reading that the costs are for
  bool timed_with_inherited_peak = false;
  Ticks least_cost = 0;    // of a reading whose code and data are in the caches
  Ticks reading_cost = 0;  // a moving average of what the readings really take
  Ticks spent_on_rare_calls = 0;
  bool busy = false;  // keeps out an annotated operator new, and an exit from a handler
};

__extension__ using WideInteger = __int128;  // Floating point could raise a flag that is trapped.

struct LongCall {
  PathNode* node = nullptr;
  Ticks ticks = 0;  // since the last reading
};

inline NodeExtra* extra_in(const PathNode* node) noexcept {
  return node == nullptr ? nullptr : node->extra.load(std::memory_order_relaxed);
}

inline UsageTotals& totals_around(LaneUsage& usage) noexcept {
  return usage.innermost != nullptr ? extra_in(usage.innermost)->usage : usage.outside;
}

// Since the last entry the thread has only left regions, so a long stretch with no entry lies in
// that region or in one around it. Of several long ones, the outer stands for the inner too.
inline LongCall find_long_call(const ThreadLane& lane, Ticks now) noexcept {
  const LaneUsage& usage = *lane.usage;
  LongCall found;
  if (lane.last_timed == nullptr) return found;
  Ticks from = std::max(relaxed(lane.last_timed->start), usage.last_time);
  for (PathNode* node = lane.last_timed; node != usage.innermost && node->depth > 0;
       node = &node->up()) {
    const NodeExtra* const extra = extra_in(node);
    if (extra == nullptr) continue;
    const Ticks net = relaxed(node->net_ticks);
    const Ticks end = net < 0 ? now : std::min(net - extra->net_while_open, now);
    const Ticks stretch = end - from;
    if (stretch >= lane.shortest_measured_call && stretch > found.ticks / 4)
      found = {node, found.ticks + stretch};
    from = std::max(from, end);
  }
  return found;
}

// Returns how far a metric would rise in that much time, at its pace so far or else at its latest
// if that is higher. Bytes go by CPU time, which preemptions do not stretch.
inline std::int64_t usual_rise(LaneUsage& usage, std::size_t metric, Ticks ticks,
                               Nanoseconds cpu_ns) noexcept {
  const bool is_bytes = usage_metrics[metric].is_bytes();
  WideInteger most = 0;
  for (const UsageTotals* past : {&totals_around(usage), &usage.latest}) {
    const WideInteger time = std::max<std::int64_t>(is_bytes ? past->cpu_ns() : past->ticks, 1);
    most = std::max(most, WideInteger{is_bytes ? cpu_ns : ticks} * past->amounts[metric] / time);
  }
  return static_cast<std::int64_t>(std::min<WideInteger>(most, INT64_MAX / 16));
}

// Returns whether a call was long because it slept or computed, and not only for lack of a core.
inline bool was_long_itself(const UsageReading& last, const UsageReading& reading, Ticks rest,
                            Ticks ticks) noexcept {
  const WideInteger rest_ns = WideInteger{reading.wall_ns - last.wall_ns} * rest / ticks;
  return reading.preemptions == last.preemptions || reading.sleeps > last.sleeps ||
         reading.cpu_ns - last.cpu_ns > 2 * rest_ns;
}

// Returns a long call's part of what was used since the last reading. The rest of that time is
// taken to have gone on as usual, and bytes are the call's only if they stand out from that.
// A call that was merely preempted is no more telling than a short one.
inline UsageTotals part_of_call(LaneUsage& usage, const UsageReading& reading,
                                const UsageTotals& used, Ticks call_ticks) noexcept {
  if (call_ticks == 0) return {};
  const Ticks rest = std::max<Ticks>(used.ticks - call_ticks, 0);
  UsageTotals part{{}, call_ticks};
  for (std::size_t i = 0; i < usage_metrics.size(); ++i) {
    const std::int64_t usual = usual_rise(usage, i, rest, used.cpu_ns());
    if (!usage_metrics[i].is_bytes()) {
      part.amounts[i] = std::max<std::int64_t>(used.amounts[i] - usual, 0);
    } else if (used.amounts[i] > 4 * usual) {
      part.bytes_of_long_calls += part.amounts[i] = used.amounts[i];
    }
  }
  const bool knows_usual = totals_around(usage).cpu_ns() >= used.cpu_ns();
  const bool counts = was_long_itself(usage.last, reading, rest, used.ticks) ||
                      (knows_usual && part.bytes_of_long_calls > 0);
  return counts ? part : UsageTotals{};
}

}  // namespace ranklap::detail
