// A BorrowedSignal is a real-time signal that the program has left alone. It has one of ranklap's
// handlers for as long as the object exists.
#pragma once

#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <cstring>

namespace ranklap::detail {

// A SignalMask has the bit n - 1 for the signal n, as /proc writes it.
using SignalMask = std::uint64_t;

inline bool has_signal(SignalMask mask, int number) noexcept {
  return (mask >> static_cast<unsigned>(number - 1) & 1U) != 0;
}

inline SignalMask blocked_on_this_thread() noexcept {
  sigset_t set{};
  pthread_sigmask(SIG_BLOCK, nullptr, &set);
  SignalMask mask = 0;
  for (int number = 64; number > 0; --number)
    mask = mask << 1U | (sigismember(&set, number) == 1 ? 1U : 0U);
  return mask;
}

// While this object exists, the calling thread handles no signal.
class AllSignalsBlocker {
 public:
  AllSignalsBlocker() noexcept {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  AllSignalsBlocker(const AllSignalsBlocker&) = delete;
  AllSignalsBlocker& operator=(const AllSignalsBlocker&) = delete;
  ~AllSignalsBlocker() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

class BorrowedSignal {
 public:
  using Handler = void (*)(int, siginfo_t*, void*);

  // `blocked` is a thread's mask. A program that takes a signal with sigwait or signalfd has
  // blocked it.
  BorrowedSignal(Handler handler, SignalMask blocked) noexcept : handler_(handler) {
    // Programs mostly count up from SIGRTMIN, and Valgrind and Java use the highest few.
    for (number_ = SIGRTMAX - 4; number_ >= SIGRTMIN; --number_) {
      if (reaches(blocked) && replace(action_with(SIG_DFL), action_with(handler_))) return;
    }
    number_ = 0;
  }
  BorrowedSignal(const BorrowedSignal&) = delete;
  BorrowedSignal& operator=(const BorrowedSignal&) = delete;
  ~BorrowedSignal() {
    // Ignoring the signal for a moment discards one that is still pending.
    if (number_ != 0 && replace(action_with(handler_), action_with(SIG_IGN)))
      replace(action_with(SIG_IGN), action_with(SIG_DFL));
  }

  // Returns 0 if no signal was free.
  int number() const noexcept { return number_; }

  bool reaches(SignalMask blocked) const noexcept {
    return number_ != 0 && !has_signal(blocked, number_);
  }

  // Returns false if the program has since given the signal another action.
  bool has_our_handler() const noexcept { return has_action(action_with(handler_)); }

  // A handler calls this for a signal that someone else has sent. That ends the process, as it
  // would have without ranklap.
  static void take_default_action(int number) noexcept {
    const Action default_action = action_with(SIG_DFL);
    sigaction(number, &default_action, nullptr);
    raise(number);
  }

 private:
  using Action = struct sigaction;

  static Action action_with(void (*disposition)(int)) noexcept {
    Action action{};
    action.sa_handler = disposition;
    return action;
  }

  static Action action_with(Handler handler) noexcept {
    Action action{};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    // sigfillset would leave out the signal with which the C library cancels a thread.
    std::memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
    return action;
  }

  bool has_action(const Action& expected) const noexcept {
    Action found{};
    return sigaction(number_, nullptr, &found) == 0 && found.sa_handler == expected.sa_handler;
  }

  // Changes nothing unless the action is the expected one.
  bool replace(const Action& expected, const Action& wanted) const noexcept {
    if (!has_action(expected)) return false;
    Action found{};
    sigaction(number_, &wanted, &found);
    if (found.sa_handler == expected.sa_handler) return true;
    sigaction(number_, &found, nullptr);  // The program has installed a handler just now.
    return false;
  }

  Handler handler_;
  int number_ = 0;
};

}  // namespace ranklap::detail
