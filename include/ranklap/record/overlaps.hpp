// Fits other libraries' timers, which need not nest, into a lane's tree. A region that stops while
// others run inside it stays on the path as their parent, until they end. So every call keeps one
// path and its whole time.
#pragma once

#include <cstdint>

#include <ranklap/record/long_calls.hpp>
#include <ranklap/record/sink.hpp>

namespace ranklap::detail {

inline constexpr std::uint32_t exit_sinks = ((1U << max_sinks) - 1) * exit_first_sink;

// Returns the timer on the lane's path that a start of `label` belongs to, or null if it needs a
// node of its own. Without this, a stop that is missing or late would deepen the path at each step.
// Past a limit any level will do, so that a stop always belongs to the timer that has its name.
inline PathNode* timer_to_repeat(ThreadLane& lane, const Label& label,
                                 bool is_past_limit) noexcept {
  if (!is_timer(label.kind)) return nullptr;
  int levels_left = is_past_limit || label.kind == RegionKind::gptl ? 1 : 8;  // GPTL shows one.
  PathNode* innermost = nullptr;
  for (PathNode* node = lane.innermost_open(); node != nullptr; node = node->outer_open()) {
    // A worker's path begins with regions that are open on another thread.
    if (relaxed(node->net_ticks) >= 0 && relaxed(node->slow_exit) == 0) break;
    if (node->name->kind != label.kind || !same_text(*node->name, label)) continue;
    if (innermost == nullptr) innermost = node;
    if (innermost->has_stopped() || --levels_left == 0)
      return lane.extra_of(*innermost) != nullptr ? innermost : nullptr;
  }
  return nullptr;
}

inline bool is_repeated(const PathNode& node) noexcept {
  return extra_in(&node) != nullptr && extra_in(&node)->repeats > 0;
}

// Gives the sinks the end of `outer`, or else its beginning. They need regions that nest, so those
// from `node` outwards end before that, and begin again after it.
// NOLINTNEXTLINE(misc-no-recursion): max_depth bounds it
inline void show_to_sinks(ThreadLane& lane, PathNode& node, const PathNode& outer, bool begins,
                          Ticks now) noexcept {
  const Event event{lane, node, now, nullptr};
  const bool is_outer = &node == &outer;
  const bool is_shown = node.sinks != nullptr && !node.has_stopped();
  std::uint32_t slow_exit = relaxed(node.slow_exit);
  std::uint32_t to_begin = is_outer && begins ? exit_sinks : 0;
  for (std::size_t i = is_shown ? node.sinks->size : 0; i-- > 0;) {
    Sink& sink = *node.sinks->sinks[i];
    const std::uint32_t bit = exit_first_sink << i;
    if (sink.interest() != Sink::Interest::regions) to_begin &= ~bit;
    if ((slow_exit & bit) == 0 || (!is_outer && sink.interest() != Sink::Interest::regions))
      continue;
    sink.end(event);
    slow_exit &= ~bit;
    if (!is_outer) to_begin |= bit;
  }
  if (!is_outer) show_to_sinks(lane, node.up(), outer, begins, now);
  for (std::size_t i = 0; is_shown && i < node.sinks->size; ++i) {
    const std::uint32_t bit = exit_first_sink << i;
    if ((to_begin & bit) != 0 && node.sinks->sinks[i]->begin(event)) slow_exit |= bit;
  }
  set_relaxed(node.slow_exit, slow_exit | exit_by_recorder);  // It takes `outer` off the path.
}

// From here until the node leaves the path, its `start` is the time of the stop.
inline void stop_around_others(ThreadLane& lane, PathNode& node, Ticks now) noexcept {
  show_to_sinks(lane, lane.top(), node, false, now);
  if ((relaxed(node.slow_exit) & exit_untimed) == 0) stop_timer(node, now);
  set_relaxed(node.slow_exit, (relaxed(node.slow_exit) & ~exit_untimed) | exit_stopped);
  set_relaxed(node.start, now);
  lane.extra_of(node);
}

inline void add_time_after_stop(const PathNode& node, Ticks now) noexcept {
  if (NodeExtra* extra = extra_in(&node))
    set_relaxed(extra->after_stop, extra->after_stop + now - relaxed(node.start));
}

// Starts a call of what timer_to_repeat() has returned. If that is running, it only counts it.
inline Node* start_again(ThreadLane& lane, PathNode& node, const SinkSet* sinks,
                         Ticks now) noexcept {
  set_relaxed(node.calls, relaxed(node.calls) + 1);
  const bool has_stopped = node.has_stopped();
  set_relaxed(node.slow_exit, (relaxed(node.slow_exit) & ~exit_stopped) | exit_by_recorder);
  if (has_stopped) {
    add_time_after_stop(node, now);
    start_timer(node, now);
    node.sinks = sinks;
    show_to_sinks(lane, lane.top(), node, true, now);
  } else {
    ++extra_in(&node)->repeats;
  }
  return &node;
}

}  // namespace ranklap::detail
