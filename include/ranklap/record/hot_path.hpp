// Entering and leaving a region when all goes as it did last time. Anything else is handed to the
// recorder, which a program has only if some file of it includes <ranklap/ranklap.hpp>.
#pragma once

#include <dlfcn.h>

#include <cstdint>

#include <ranklap/record/call_tree.hpp>

// Inlined without optimisation, these would add most of a kilobyte to every annotated frame.
#ifdef __OPTIMIZE__
#define RANKLAP_DETAIL_HOT [[gnu::always_inline]] inline
#else
#define RANKLAP_DETAIL_HOT inline
#endif

namespace ranklap::detail {

// The gate is one word that tells annotations what to do.
inline constexpr unsigned gate_on = 1;
inline constexpr unsigned gate_slow = 2;        // every region goes through the recorder
inline constexpr unsigned gate_slow_loops = 4;  // iterations do
inline constexpr unsigned gate_sampling = 8;    // overhead= is set
inline constexpr unsigned gate_was_on = 16;     // off now, but regions may still be open

struct ThreadState {
  Lane* lane;
  // begin_region calls made while off. Their end_region may come when on, and is no mistake.
  std::int64_t skipped;
};

class SlowPaths {
 public:
  // These two return the node to leave later, or null. `index` is an iteration's, else null.
  virtual Node* enter(ThreadState& thread, Site& site, const std::int64_t* index) noexcept = 0;
  virtual Node* enter(ThreadState& thread, const Label& label,
                      const std::int64_t* index) noexcept = 0;
  virtual void leave(ThreadState& thread, Node& node) noexcept = 0;
  virtual void end(ThreadState& thread, const Label& label) noexcept = 0;

 protected:
  ~SlowPaths() = default;
};

// Normally the dynamic linker leaves one of these. A shared object that keeps its own still
// records into the same lanes, since attaching points it at the one gate and recorder.
struct State {
  const unsigned* gate;
  unsigned own_gate;  // serves until there is a recorder
  SlowPaths* recorder;
  void* runtime;
};

// The suffix is the version of the layout of all that these reach, the runtime included.
extern "C" {
[[gnu::visibility("default")]] inline State ranklap_state_v1{&ranklap_state_v1.own_gate,
                                                             gate_on | gate_slow, nullptr, nullptr};
[[gnu::visibility("default")]] inline thread_local ThreadState ranklap_thread_v1{nullptr, 0};
[[gnu::weak, gnu::visibility("default")]] void ranklap_attach_v1(State* state) noexcept;
}

// Acquire, so that whoever sees the recorder's gate also sees the recorder.
[[gnu::always_inline]] inline unsigned gate() noexcept {
  return relaxed(*__atomic_load_n(&ranklap_state_v1.gate, __ATOMIC_ACQUIRE));
}

[[gnu::noinline]] inline SlowPaths* attach() noexcept {
  // Volatile: in a file that defines the function, compilers warn that it cannot be null.
  void (*volatile linked)(State*) noexcept = ranklap_attach_v1;
  auto* start = linked;
  if (start == nullptr) {  // a preloaded runtime is out of the static linker's sight
    start =
        reinterpret_cast<decltype(start)>(dlsym(dlopen(nullptr, RTLD_LAZY), "ranklap_attach_v1"));
  }
  if (start != nullptr) {
    start(&ranklap_state_v1);
  } else {
    dlerror();  // the program's next dlerror is not to report this look-up
    set_relaxed(ranklap_state_v1.own_gate, 0U);
  }
  return __atomic_load_n(&ranklap_state_v1.recorder, __ATOMIC_ACQUIRE);
}

[[gnu::always_inline]] inline SlowPaths* slow_paths() noexcept {
  SlowPaths* recorder = __atomic_load_n(&ranklap_state_v1.recorder, __ATOMIC_ACQUIRE);
  return __builtin_expect(recorder != nullptr, 1) ? recorder : attach();
}

template <class SiteOrLabel>
[[gnu::noinline]] Node* enter_slowly(SiteOrLabel& what, const std::int64_t* index) noexcept {
  SlowPaths* recorder = slow_paths();
  if (recorder == nullptr) return nullptr;
  return recorder->enter(ranklap_thread_v1, what, index);
}

[[gnu::noinline]] inline void leave_slowly(Node& node) noexcept {
  if (SlowPaths* recorder = slow_paths()) recorder->leave(ranklap_thread_v1, node);
}

[[gnu::noinline]] inline void end_slowly(const Label& label) noexcept {
  if (SlowPaths* recorder = slow_paths()) recorder->end(ranklap_thread_v1, label);
}

[[gnu::always_inline]] inline bool is_for(const Node& node, const Site& site) noexcept {
  return node.name == relaxed(site.name);  // only compared; the recorder acquires it to read it
}

[[gnu::always_inline]] inline bool is_for(const Node& node, const Label& label) noexcept {
  return node.name->kind == label.kind && same_text(*node.name, label);
}

// Returns the node to leave later, or null if nothing is being recorded.
template <class SiteOrLabel>
RANKLAP_DETAIL_HOT Node* enter(SiteOrLabel& what, const std::int64_t* index = nullptr) noexcept {
  const unsigned now_gate = gate();
  if ((now_gate & gate_on) == 0) return nullptr;
  Lane* lane = ranklap_thread_v1.lane;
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

// Closes the lane's innermost region, unless that takes the recorder.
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
  const bool in_turn = relaxed(lane.owner) == this_thread() && lane.current == &node;
  if (__builtin_expect(!in_turn, 0) || !close_quickly(lane, node)) leave_slowly(node);
}

// The two halves of a region that is closed by name.
template <class SiteOrLabel>
RANKLAP_DETAIL_HOT void begin_named(SiteOrLabel& what,
                                    const std::int64_t* index = nullptr) noexcept {
  if (enter(what, index) == nullptr) ++ranklap_thread_v1.skipped;
}

RANKLAP_DETAIL_HOT void end_named(const Label& label) noexcept {
  ThreadState& thread = ranklap_thread_v1;
  if (gate() == 0) {
    --thread.skipped;
    return;
  }
  if (Lane* lane = thread.lane; __builtin_expect(lane != nullptr, 1)) {
    Node& node = *lane->current;
    if (__builtin_expect(same_text(*node.name, label), 1) && close_quickly(*lane, node)) return;
  }
  end_slowly(label);
}

}  // namespace ranklap::detail
