// Wraps the C library's functions for signals. Many libraries install a handler only over the
// default action, or pass a signal on to the action that they replaced, so they must find each
// signal as it would be without ranklap. Unless the watchdog or profile.samples is running, a
// wrapper only passes its call on.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <ranklap/features/samples/cpu_sampler.hpp>
#include <ranklap/features/watchdog/signals.hpp>

namespace ranklap::detail::signal_wrappers {

using Disposition = void (*)(int);
using SetHandler = Disposition(int, Disposition);
using SetMask = int(int, const sigset_t*, sigset_t*);

inline int set_process_mask(int how, const sigset_t* set, sigset_t* previous) {
  return static_cast<int>(::syscall(SYS_rt_sigprocmask, how, set, previous, _NSIG / 8));
}

inline int set_thread_mask(int how, const sigset_t* set, sigset_t* previous) {
  return set_process_mask(how, set, previous) == 0 ? 0 : errno;
}

RANKLAP_DETAIL_LOCAL inline NextFunction<SetHandler> next_signal{"signal", ::ssignal};
RANKLAP_DETAIL_LOCAL inline NextFunction<SetHandler> next_iso_signal{"__sysv_signal",
                                                                     ::sysv_signal};
RANKLAP_DETAIL_LOCAL inline NextFunction<SetMask> next_thread_mask{"pthread_sigmask",
                                                                   set_thread_mask};
RANKLAP_DETAIL_LOCAL inline NextFunction<SetMask> next_process_mask{"sigprocmask",
                                                                    set_process_mask};

// The look-ups are done now, since a signal handler may be the first to need one.
[[gnu::constructor]] static void find_next_functions() noexcept {
  next_sigaction.get();
  next_signal.get();
  next_iso_signal.get();
  next_thread_mask.get();
  next_process_mask.get();
}

// Returns call(), which runs while the signal has the program's own action.
template <class Call>
auto with_own_action(int number, const Call& call) noexcept {
  if (!SignalActions::are_wrapped()) return call();
  decltype(call()) result{};
  int error = errno;
  const auto run = [&] {
    errno = error;
    result = call();
    error = errno;
  };
  CpuSampler::with_programs_action(number,
                                   [&] { SignalHandlers::with_programs_action(number, run); });
  errno = error;
  return result;
}

// NOLINTBEGIN(misc-definitions-in-headers): they are weak
int wrap_sigaction(int number, const SignalAction* action, SignalAction* previous) noexcept
    RANKLAP_DETAIL_WRAPS(sigaction);
Disposition wrap_signal(int number, Disposition handler) noexcept RANKLAP_DETAIL_WRAPS(signal);
// A file that is compiled as strict ISO C calls signal by this name.
Disposition wrap_iso_signal(int number, Disposition handler) noexcept
    RANKLAP_DETAIL_WRAPS(__sysv_signal);
// The next two are not noexcept, since a pending handler runs inside them, and may throw.
int wrap_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous)
    RANKLAP_DETAIL_WRAPS(pthread_sigmask);
int wrap_sigprocmask(int how, const sigset_t* set, sigset_t* previous)
    RANKLAP_DETAIL_WRAPS(sigprocmask);

int wrap_sigaction(int number, const SignalAction* action, SignalAction* previous) noexcept {
  SignalActions::answer_probe(action);
  const auto call = [&] { return next_sigaction.get()(number, action, previous); };
  if (action != nullptr || previous == nullptr || !SignalActions::are_wrapped())
    return with_own_action(number, call);
  // A mere question must not restore the default action of SIGUSR1, even for a moment.
  int result = 0;
  CpuSampler::with_programs_action(number, [&] { result = call(); });
  if (result == 0) SignalHandlers::show_chained(number, *previous);
  return result;
}

Disposition wrap_signal(int number, Disposition handler) noexcept {
  return with_own_action(number, [&] { return next_signal.get()(number, handler); });
}

Disposition wrap_iso_signal(int number, Disposition handler) noexcept {
  return with_own_action(number, [&] { return next_iso_signal.get()(number, handler); });
}

int wrap_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) {
  CpuSampler::before_mask_change(how, set);
  return next_thread_mask.get()(how, set, previous);
}

int wrap_sigprocmask(int how, const sigset_t* set, sigset_t* previous) {
  CpuSampler::before_mask_change(how, set);
  return next_process_mask.get()(how, set, previous);
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace ranklap::detail::signal_wrappers
