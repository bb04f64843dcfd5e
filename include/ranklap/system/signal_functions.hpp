// The runtime defines sigaction and its relatives itself (features/signal_wrappers.hpp), so that
// the program never sees one of ranklap's handlers. This is the way past those wrappers.
#pragma once

#include <atomic>
#include <csignal>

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

}  // namespace ranklap::detail
