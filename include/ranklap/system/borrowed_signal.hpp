// A BorrowedSignal is a signal that the program has left alone. It has one of ranklap's handlers
// for as long as the object exists.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstring>

#include <ranklap/system/signal_functions.hpp>

namespace ranklap::detail {

// A SignalMask has the bit n - 1 for the signal n, as in the kernel and in /proc.
using SignalMask = std::uint64_t;

inline SignalMask mask_of(int number) noexcept {
  return SignalMask{1} << static_cast<unsigned>(number - 1);
}

inline bool has_signal(SignalMask mask, int number) noexcept {
  return (mask & mask_of(number)) != 0;
}

// Acts as pthread_sigmask does, and returns the earlier mask. It passes by every wrapper.
inline SignalMask change_signal_mask(int how, SignalMask mask) noexcept {
  // The C library needs the two signals before SIGRTMIN on every thread.
  mask &= ~(mask_of(32) | mask_of(33));
  SignalMask previous = 0;
  ::syscall(SYS_rt_sigprocmask, how, &mask, &previous, sizeof mask);
  return previous;
}

inline SignalMask blocked_on_this_thread() noexcept { return change_signal_mask(SIG_BLOCK, 0); }

// While this object exists, the calling thread handles no signal.
class AllSignalsBlocker {
 public:
  AllSignalsBlocker() = default;
  AllSignalsBlocker(const AllSignalsBlocker&) = delete;
  AllSignalsBlocker& operator=(const AllSignalsBlocker&) = delete;
  ~AllSignalsBlocker() { change_signal_mask(SIG_SETMASK, previous_); }

 private:
  const SignalMask previous_ = change_signal_mask(SIG_SETMASK, ~SignalMask{0});
};

class BorrowedSignal {
 public:
  using Handler = void (*)(int, siginfo_t*, void*);

  // `blocked` is a thread's mask. A program that takes a signal with sigwait or signalfd has
  // blocked it.
  BorrowedSignal(Handler handler, SignalMask blocked) noexcept : action_(action_for(handler)) {
    const auto take = [&] {
      return reaches(blocked) && SignalActions::replace(number_, action_with(SIG_DFL), action_);
    };
    // SIGURG is ignored by default, so it does no harm if the handler is removed unnoticed.
    if (take()) return;
    // Programs mostly count up from SIGRTMIN, and Valgrind and Java use the highest few.
    for (number_ = SIGRTMAX - 4; number_ >= SIGRTMIN; --number_) {
      if (take()) return;
    }
    number_ = 0;
  }
  BorrowedSignal(const BorrowedSignal&) = delete;
  BorrowedSignal& operator=(const BorrowedSignal&) = delete;
  ~BorrowedSignal() {
    // Ignoring the signal for a moment discards one that is still pending.
    if (number_ != 0 && SignalActions::replace(number_, action_, action_with(SIG_IGN)))
      SignalActions::replace(number_, action_with(SIG_IGN), action_with(SIG_DFL));
  }

  // Returns 0 if no signal was free.
  int number() const noexcept { return number_; }

  bool reaches(SignalMask blocked) const noexcept {
    return number_ != 0 && !has_signal(blocked, number_);
  }

  // Returns false if the program has since given the signal another action.
  bool has_our_handler() const noexcept {
    return SignalActions::get(number_).sa_handler == action_.sa_handler;
  }

  // A handler calls this for a signal that someone else has sent, which then does what it would
  // have done without ranklap.
  static void take_default_action(int number) noexcept {
    if (number == SIGURG) return;
    SignalActions::set(number, action_with(SIG_DFL));
    raise(number);
  }

 private:
  static SignalAction action_for(Handler handler) noexcept {
    SignalAction action{};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    // sigfillset would leave out the signal with which the C library cancels a thread.
    std::memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
    return action;
  }

  const SignalAction action_;
  int number_ = SIGURG;
};

}  // namespace ranklap::detail
