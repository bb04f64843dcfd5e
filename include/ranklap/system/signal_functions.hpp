// The runtime defines sigaction and its relatives itself (features/signal_wrappers.hpp), so that
// the program never sees one of ranklap's handlers. This is the way past those wrappers.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>

#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/next_function.hpp>

namespace ranklap::detail {

using SignalAction = struct sigaction;
using SetAction = int(int, const SignalAction*, SignalAction*);

// This is the C library's second name for sigaction.
int libc_sigaction(int number, const SignalAction* action,
                   SignalAction* previous) __asm__("__sigaction");

RANKLAP_DETAIL_LOCAL inline NextFunction<SetAction> next_sigaction{"sigaction", libc_sigaction};

class SignalActions {
 public:
  // Finds out whether the program's calls reach the wrappers unchanged. They do not reach those of
  // a plugin, and ThreadSanitizer puts its own handlers in place of the program's on the way.
  static void find_wrappers() noexcept {
    auto* const found = reinterpret_cast<SetAction*>(global_symbol("sigaction"));
    SetAction* const first = found != nullptr ? found : ::sigaction;
    first(0, &probe_, nullptr);  // There is no signal 0, so this changes nothing.
    if (set_ == nullptr) set_ = first;
  }

  // The wrapper of sigaction calls this with its argument.
  static void answer_probe(const SignalAction* action) noexcept {
    if (action != &probe_) return;
    set_ = next_sigaction.get();
    are_wrapped_ = true;
  }

  static bool are_wrapped() noexcept { return are_wrapped_; }

  static SignalAction get(int number) noexcept {
    SignalAction action{};
    set_.load()(number, nullptr, &action);
    return action;
  }

  // Returns the earlier action.
  static SignalAction set(int number, const SignalAction& action) noexcept {
    SignalAction previous{};
    set_.load()(number, &action, &previous);
    return previous;
  }

  // Changes nothing unless the signal's handler is the expected one.
  static bool replace(int number, const SignalAction& expected,
                      const SignalAction& wanted) noexcept {
    if (get(number).sa_handler != expected.sa_handler) return false;
    const SignalAction found = set(number, wanted);
    if (found.sa_handler == expected.sa_handler) return true;
    set(number, found);  // The program has installed a handler just now.
    return false;
  }

 private:
  static inline SignalAction probe_{};
  static inline std::atomic<SetAction*> set_{nullptr};
  static inline std::atomic<bool> are_wrapped_{false};
};

inline SignalAction action_with(void (*disposition)(int)) noexcept {
  SignalAction action{};
  action.sa_handler = disposition;
  return action;
}

// A SignalMask has the bit n - 1 for the signal n, as in the kernel and in /proc.
using SignalMask = std::uint64_t;
inline constexpr SignalMask all_signals = ~SignalMask{0};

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

// While this object exists, the calling thread handles none of these signals.
class SignalBlocker {
 public:
  explicit SignalBlocker(SignalMask signals) noexcept
      : previous_(change_signal_mask(SIG_BLOCK, signals)) {}
  SignalBlocker(const SignalBlocker&) = delete;
  SignalBlocker& operator=(const SignalBlocker&) = delete;
  ~SignalBlocker() { change_signal_mask(SIG_SETMASK, previous_); }

 private:
  const SignalMask previous_;
};

inline void discard_pending_signal(int number) noexcept {
  const SignalMask mask = mask_of(number);
  const timespec no_wait{};
  ::syscall(SYS_rt_sigtimedwait, &mask, nullptr, &no_wait, sizeof mask);
}

inline bool is_pending(int number) noexcept {
  SignalMask pending = 0;
  ::syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return has_signal(pending, number);
}

}  // namespace ranklap::detail
