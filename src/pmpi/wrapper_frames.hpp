// Lets the watchdog copy the stack of a thread that waits in MPI, with no signal. The stack above a
// wrapper stands still while its call is pending, so the wrapper only notes where that part begins.
// A poll is too short for that, so a thread that is asked waits in its next one until it is copied.
#pragma once

#include <cstdint>

#include <ranklap/base/runtime_table.hpp>
#include <ranklap/record/call_tree.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

class WrapperFrames {
 public:
  // While a Hold exists, the stack above the function that has it stands still. It serves the rare
  // calls that are not tracked, inside which tracked ones may be made.
  class Hold {
   public:
    [[gnu::always_inline]] explicit Hold(WrapperFrames* frames) noexcept
        : frames_(frames != nullptr && !is_held(relaxed(frames->holds_)) ? frames : nullptr) {
      if (frames_ == nullptr) return;
      note_here(frames_->held_);
      release(frames_->holds_, relaxed(frames_->holds_) + 1);  // publishes the frame
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      // The watchdog must see this before any change to the stack.
      if (frames_ != nullptr) __atomic_add_fetch(&frames_->holds_, 1, __ATOMIC_SEQ_CST);
    }

   private:
    WrapperFrames* const frames_;
  };

  // The thread calls these two from the function that goes on to call MPI.
  [[gnu::always_inline]] void begin_call() noexcept { note_here(call_); }
  [[gnu::always_inline]] void begin_poll() noexcept {
    if (relaxed(is_wanted_)) wait_until_copied();
  }

  // The watchdog calls these two. `steps` and `is_in_call` are the thread's, read in that order.
  void ask(bool is_wanted) noexcept { set_relaxed(is_wanted_, is_wanted); }
  WrapperFrame find(std::uint64_t steps, bool is_in_call) const noexcept {
    const std::uint64_t holds = acquire(holds_);
    if (!is_in_call && !is_held(holds)) return {};
    const WrapperFrame& frame = is_in_call ? call_ : held_;
    return {relaxed(frame.pc), relaxed(frame.sp), relaxed(frame.frame_pointer), steps + holds};
  }

 private:
  static bool is_held(std::uint64_t holds) noexcept { return holds % 2 == 1; }

  // With these three, the function's call frame information leads to all its callers' registers.
  [[gnu::always_inline]] static void note_here(WrapperFrame& frame) noexcept {
    WrapperFrame here{};
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=r"(here.pc), "=r"(here.sp), "=r"(here.frame_pointer));
#elif defined(__aarch64__)
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, ."
                     : "=r"(here.pc), "=r"(here.sp), "=r"(here.frame_pointer));
#endif
    set_relaxed(frame.pc, here.pc);
    set_relaxed(frame.sp, here.sp);
    set_relaxed(frame.frame_pointer, here.frame_pointer);
  }

  [[gnu::noinline]] void wait_until_copied() noexcept {
    constexpr Nanoseconds longest = 250'000'000;
    const Nanoseconds until = steady_ns() + longest;
    const Hold hold{this};
    while (relaxed(is_wanted_) && steady_ns() < until) sleep_for(100'000);
    ask(false);
  }

  WrapperFrame call_{};
  WrapperFrame held_{};
  std::uint64_t holds_ = 0;  // rises when a Hold begins or ends
  bool is_wanted_ = false;
};

}  // namespace ranklap::detail
