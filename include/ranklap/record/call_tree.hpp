// This is the data that the hot path touches. Each thread records into a lane, which is a tree with
// one node for each call path. Every annotated file includes this, so it uses the compiler's atomic
// built-ins in place of <atomic>.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ranklap/record/kind.hpp>
#include <ranklap/record/ticks.hpp>

namespace ranklap::detail {

// Only a lane's own thread writes its numbers. A snapshot needs to read each atomically, but in no
// particular order, so they are relaxed, which costs no more than a plain move.
template <class T>
[[gnu::always_inline]] inline T relaxed(const T& place) noexcept {
  return __atomic_load_n(&place, __ATOMIC_RELAXED);
}

template <class T>
[[gnu::always_inline]] inline void set_relaxed(T& place, T value) noexcept {
  __atomic_store_n(&place, value, __ATOMIC_RELAXED);
}

template <class T>
[[gnu::always_inline]] inline T acquire(const T& place) noexcept {
  return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}

template <class T>
[[gnu::always_inline]] inline void release(T& place, T value) noexcept {
  __atomic_store_n(&place, value, __ATOMIC_RELEASE);
}

// A label is a region's name as the program gave it. The text need not outlive the call.
struct Label {
  const char* text;
  std::size_t size;
  RegionKind kind;
};

// A name is ranklap's own copy of a label. It outlives the plugin that the label came from, and
// equal labels share one name, so names are compared by address.
struct Name : Label {};

// A site is the static record of one annotation with a literal name.
struct Site {
  Label label;
  const Name* name;  // null until the annotation first runs
};

// This is the site of a RANKLAP_FUNCTION, whose label is __func__. The rest tells it apart from
// other functions of that name, and is read once.
struct FunctionSite : Site {
  const char* signature;  // __PRETTY_FUNCTION__
  const char* place;      // "FILE:LINE"
};

// These are the bits of Node::slow_exit. From exit_first_sink upwards, there is one bit for each
// sink that accepted the beginning of the call.
inline constexpr std::uint32_t exit_untimed = 1;
inline constexpr std::uint32_t exit_by_recorder = 2;
inline constexpr std::uint32_t exit_first_sink = 4;

struct Lane;

// A node holds the numbers of one call path on one thread.
struct Node {
  const Name* name;
  Lane* lane;
  Node* parent;
  // These are the nodes that were entered next, last time, after entering and after leaving this
  // one. Programs repeat themselves, so one comparison nearly always finds the next node. They are
  // never null.
  Node* guess_inside;
  Node* guess_after;
  // This is the time of all finished calls. While a call is open, `start` is subtracted, which
  // makes it negative. Being one word, it gives another thread an exact time with no lock.
  Ticks net_ticks;
  Ticks start;
  Ticks shortest;
  Ticks longest;
  std::uint64_t calls;
  std::uint32_t slow_exit;      // 0 if closing the open call only needs to stop the timer
  std::uint32_t calls_to_skip;  // left untimed by overhead=
  std::uint64_t untimed_calls;
};

struct Lane {
  Node* current;
  Node** guess;
  const void* owner;  // this_thread() of the thread that records into the lane
};

template <class... Number>
constexpr std::uint64_t fingerprint(Number... numbers) {
  std::uint64_t result = 0;
  return ((result = result * 131 + static_cast<std::uint64_t>(numbers)), ...);
}

// A part and the runtime must agree on the structures above, which inline code reads. The last
// number counts changes to what a member or a bit means, which sizes and offsets would not show.
inline constexpr std::uint64_t shared_layout = fingerprint(
    sizeof(Label), offsetof(Label, size), offsetof(Label, kind), sizeof(Site), offsetof(Site, name),
    sizeof(Node), offsetof(Node, name), offsetof(Node, lane), offsetof(Node, parent),
    offsetof(Node, guess_inside), offsetof(Node, guess_after), offsetof(Node, net_ticks),
    offsetof(Node, start), offsetof(Node, shortest), offsetof(Node, longest), offsetof(Node, calls),
    offsetof(Node, slow_exit), offsetof(Node, calls_to_skip), offsetof(Node, untimed_calls),
    offsetof(Lane, current), offsetof(Lane, guess), offsetof(Lane, owner), 1);

// Returns an identifier of the calling thread. In a shared library this is far cheaper than reading
// a thread_local.
[[gnu::always_inline]] inline const void* this_thread() noexcept {
#if defined(__x86_64__)
  const void* self = nullptr;
  __asm__ __volatile__("mov {%%fs:0, %0|%0, qword ptr fs:0}" : "=r"(self));
  return self;
#else
  return __builtin_thread_pointer();
#endif
}

// Makes `node` the innermost open region. The stores are atomic only to keep compilers from merging
// them into one vector store, which would delay the next load of either.
[[gnu::always_inline]] inline void push(Lane& lane, Node& node) noexcept {
  set_relaxed(lane.current, &node);
  set_relaxed(lane.guess, &node.guess_inside);
  set_relaxed(node.calls, relaxed(node.calls) + 1);
}

[[gnu::always_inline]] inline void pop(Lane& lane, Node& node) noexcept {
  set_relaxed(lane.current, node.parent);
  set_relaxed(lane.guess, &node.guess_after);
}

// Opens the call without timing it, if the sampler has planned that. Returns whether it did.
[[gnu::always_inline]] inline bool skip_timer(Node& node) noexcept {
  if (node.calls_to_skip == 0) return false;
  --node.calls_to_skip;
  set_relaxed(node.untimed_calls, relaxed(node.untimed_calls) + 1);
  set_relaxed(node.slow_exit, exit_untimed);
  return true;
}

[[gnu::always_inline]] inline void start_timer(Node& node, Ticks now) noexcept {
  set_relaxed(node.start, now);
  set_relaxed(node.net_ticks, relaxed(node.net_ticks) - now);
}

[[gnu::always_inline]] inline Ticks stop_timer(Node& node, Ticks now) noexcept {
  set_relaxed(node.net_ticks, relaxed(node.net_ticks) + now);
  const Ticks took = now - relaxed(node.start);
  if (__builtin_expect(took < relaxed(node.shortest), 0)) set_relaxed(node.shortest, took);
  if (__builtin_expect(took > relaxed(node.longest), 0)) set_relaxed(node.longest, took);
  return took;
}

[[gnu::always_inline]] inline bool same_text(const Label& a, const Label& b) noexcept {
  return a.size == b.size && __builtin_memcmp(a.text, b.text, b.size) == 0;
}

}  // namespace ranklap::detail
