// This inline code enters and leaves a region when the program does what it did last time. Anything
// else is passed to the runtime's Recorder.
#pragma once

#include <cstdint>

#include <ranklap/record/attachment.hpp>
#include <ranklap/record/call_tree.hpp>

// Inlined without optimisation, these would add most of a kilobyte to every annotated frame.
#ifdef __OPTIMIZE__
#define RANKLAP_DETAIL_HOT [[gnu::always_inline]] inline
#else
#define RANKLAP_DETAIL_HOT RANKLAP_DETAIL_LOCAL inline
#endif

// GCC 8 and 9 take an overload of a noinline function for a second declaration of it, and warn.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"

namespace ranklap::detail {

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline Node* enter_slowly(
    Site& site, const std::int64_t* index) noexcept {
  Recording* const to = recording();
  return to == nullptr ? nullptr
                       : to->functions->enter_site(to, &ranklap_thread_state_v1, &site, index);
}

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline Node* enter_slowly(
    FunctionSite& site, const std::int64_t* index) noexcept {
  Recording* const to = recording();
  if (to == nullptr) return nullptr;
  if (relaxed(site.name) == nullptr) to->functions->name_function(to, &site);
  return to->functions->enter_site(to, &ranklap_thread_state_v1, &site, index);
}

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline Node* enter_slowly(
    const Label& label, const std::int64_t* index) noexcept {
  Recording* const to = recording();
  return to == nullptr ? nullptr
                       : to->functions->enter_label(to, &ranklap_thread_state_v1, &label, index);
}

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline void leave_slowly(Node& node) noexcept {
  if (Recording* const to = recording()) to->functions->leave(to, &ranklap_thread_state_v1, &node);
}

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline void end_slowly(const Label& label) noexcept {
  if (Recording* const to = recording()) to->functions->end(to, &ranklap_thread_state_v1, &label);
}

[[gnu::always_inline]] inline bool is_for(const Node& node, const Site& site) noexcept {
  // The load is relaxed, since the pointer is only compared. The recorder acquires it to read it.
  return node.name == relaxed(site.name);
}

[[gnu::always_inline]] inline bool is_for(const Node& node, const Label& label) noexcept {
  return node.name->kind == label.kind && same_text(*node.name, label);
}

// Returns the node to leave later, or null if nothing is being recorded.
template <class SiteOrLabel>
RANKLAP_DETAIL_HOT Node* enter(SiteOrLabel& what, const std::int64_t* index = nullptr) noexcept {
  const unsigned now_gate = gate();
  if ((now_gate & gate_on) == 0) return nullptr;
  Lane* lane = ranklap_thread_state_v1.lane;
  const unsigned slow = index == nullptr ? gate_slow : gate_slow | gate_slow_loops;
  if (__builtin_expect((now_gate & slow) == 0 && lane != nullptr, 1)) {
    Node& node = **lane->guess;
    if (__builtin_expect(is_for(node, what), 1)) {
      push(*lane, node);
      if (__builtin_expect((now_gate & gate_sampling) != 0, 0)) {
        if (skip_timer(node)) return &node;
        set_relaxed(node.slow_exit, exit_by_recorder);
      }
      start_timer(node, read_counter());
      return &node;
    }
  }
  return enter_slowly(what, index);
}

// Closes the lane's innermost region. Returns false if only the recorder can do that.
[[gnu::always_inline]] inline bool close_quickly(Lane& lane, Node& node) noexcept {
  const std::uint32_t slow_exit = relaxed(node.slow_exit);
  if (__builtin_expect(slow_exit == 0, 1)) {
    stop_timer(node, read_counter());
  } else if (slow_exit == exit_untimed) {
    set_relaxed(node.slow_exit, 0U);
  } else {
    return false;
  }
  pop(lane, node);
  return true;
}

RANKLAP_DETAIL_HOT void leave(Node& node) noexcept {
  Lane& lane = *node.lane;
  const bool is_innermost = relaxed(lane.owner) == this_thread() && lane.current == &node;
  if (__builtin_expect(!is_innermost, 0) || !close_quickly(lane, node)) leave_slowly(node);
}

// begin_named and end_named serve regions that are closed by name, and not by the end of a scope.
template <class SiteOrLabel>
RANKLAP_DETAIL_HOT void begin_named(SiteOrLabel& what,
                                    const std::int64_t* index = nullptr) noexcept {
  if (enter(what, index) == nullptr) ++ranklap_thread_state_v1.skipped;
}

RANKLAP_DETAIL_HOT void end_named(const Label& label) noexcept {
  ThreadState& thread = ranklap_thread_state_v1;
  const unsigned now_gate = gate();
  if (now_gate == 0) {
    --thread.skipped;
    return;
  }
  Lane* const lane = thread.lane;
  if (__builtin_expect(lane != nullptr && now_gate != gate_unattached, 1)) {
    Node& node = *lane->current;
    const bool is_meant = same_text(*node.name, label) && !is_timer(node.name->kind);
    if (__builtin_expect(is_meant, 1) && close_quickly(*lane, node)) return;
  }
  end_slowly(label);
}

[[gnu::always_inline]] inline bool is_recording() noexcept { return (gate() & gate_on) != 0; }

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline void pass_count(Site& site,
                                                                      double amount) noexcept {
  if (Recording* const to = recording())
    to->functions->add_site_count(to, &ranklap_thread_state_v1, &site, amount);
}

RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline void pass_count(const Label& name,
                                                                      double amount) noexcept {
  if (Recording* const to = recording())
    to->functions->add_label_count(to, &ranklap_thread_state_v1, &name, amount);
}

// A wide integer loses the bits that a double cannot hold, since rounding it would raise a flag.
template <class Integer>
[[gnu::always_inline]] inline double cut_to_double(Integer amount) noexcept {
  return static_cast<double>(amount & ~static_cast<Integer>(amount >> 53 == 0 ? 0 : 2047));
}

// Converts a count's amount, when called with 0 as the second argument. A plain number is taken by
// value, since it may be a constant that has no address.
template <class Number, char (*)[!__is_class(Number)] = nullptr>  // NOLINT(*-avoid-c-arrays)
[[gnu::always_inline]] inline double amount_of(Number amount, int /*preferred*/) noexcept {
  if constexpr (sizeof(Number) >= 8 && !__is_enum(Number)) {
    if constexpr (Number{1} / 2 <= 0) return cut_to_double(amount);
  }
  return static_cast<double>(amount);
}

template <class Object>
[[gnu::always_inline]] inline double amount_of(Object&& amount, long /*otherwise*/) {
  return static_cast<double>(static_cast<Object&&>(amount));
}

[[gnu::always_inline]] inline void count_at(Site& site, double amount) noexcept {
  if (is_recording()) pass_count(site, amount);
}

}  // namespace ranklap::detail

#pragma GCC diagnostic pop
