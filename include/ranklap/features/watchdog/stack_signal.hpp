// A StackSignal is borrowed for one save. Its handler lets the watchdog copy the stack of a running
// thread. At most one exists at a time.
#pragma once

#include <atomic>
#include <csignal>

#include <ranklap/system/borrowed_signal.hpp>
#include <ranklap/system/interruptions.hpp>

namespace ranklap::detail {

class StackSignal : public BorrowedSignal {
 public:
  explicit StackSignal(SignalMask blocked) : BorrowedSignal(handler, blocked) { is_in_use_ = true; }
  ~StackSignal() { is_in_use_ = false; }

 private:
  static void handler(int number, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) return take_default_action(number);
    const Interruptions::Entry entry{*static_cast<const ucontext_t*>(context), Interrupter::timer,
                                     ""};
    entry.wait_until_copied([] { return is_in_use_.load(); });
  }

  static inline std::atomic<bool> is_in_use_{false};
};

}  // namespace ranklap::detail
