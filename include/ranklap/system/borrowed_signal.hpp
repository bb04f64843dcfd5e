// A BorrowedSignal is a signal that the program has left alone. It has one of ranklap's handlers
// for as long as the object exists.
#pragma once

#include <csignal>
#include <cstring>

#include <ranklap/system/signal_functions.hpp>

namespace ranklap::detail {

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
