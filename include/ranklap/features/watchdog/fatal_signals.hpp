// Says what a fatal signal means, from its code and address. This is async-signal-safe.
#pragma once

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdint>

#include <ranklap/features/watchdog/deaths.hpp>

namespace ranklap::detail {

struct SignalMeaning {
  int number;
  int code;  // 0 stands for any
  const char* words;
  bool ends_with_address = false;
};

inline constexpr std::array<SignalMeaning, 19> signal_meanings = {{
    {SIGSEGV, SEGV_MAPERR, "segmentation fault: nothing is mapped at address", true},
    {SIGSEGV, SEGV_ACCERR, "segmentation fault: no permission for address", true},
    {SIGSEGV, 0, "segmentation fault"},
    {SIGBUS, BUS_ADRALN, "bus error: misaligned address", true},
    {SIGBUS, BUS_ADRERR, "bus error: a file is too short or has no room for address", true},
    {SIGBUS, BUS_MCEERR_AR, "bus error: the memory hardware has failed at address", true},
    {SIGBUS, 0, "bus error"},
    {SIGFPE, FPE_INTDIV, "integer division by zero"},
    {SIGFPE, FPE_FLTDIV, "floating-point exception: division by zero"},
    {SIGFPE, FPE_FLTOVF, "floating-point exception: overflow"},
    {SIGFPE, FPE_FLTUND, "floating-point exception: underflow"},
    {SIGFPE, FPE_FLTINV, "floating-point exception: invalid operation, which makes a NaN"},
    {SIGFPE, 0, "arithmetic exception"},
    {SIGILL, 0, "illegal instruction: a trap, or code that was built for another CPU"},
    {SIGTRAP, 0, "a trap or a breakpoint"},
    {SIGSYS, 0, "a forbidden system call"},
    {SIGXFSZ, 0, "a file has reached the size that `ulimit -f` allows"},
    {SIGPIPE, 0, "a write to a pipe or socket that nobody reads"},
    {SIGABRT, 0, "a call of abort, as after a failed assertion"},
}};

// After an overflow, the stack pointer may lie anywhere below the stack, even in another mapping.
struct OverflowedStack {
  static inline std::atomic<std::uintptr_t> pointer{0};
  static inline std::atomic<std::uintptr_t> top{0};
};

// All that lies between the stack pointer and the top of the thread's stack is there to be used,
// unless the stack has overflowed. One large array may take the pointer far beyond the guard.
inline bool find_stack_overflow(std::uintptr_t address, const Registers& registers) noexcept {
  constexpr std::uintptr_t below_pointer = std::uintptr_t{64} << 10U;
  constexpr std::uintptr_t largest_stack = std::uintptr_t{16} << 30U;
  // The C library keeps a thread's record at the top of its stack.
  const std::uintptr_t top = is_main_thread() ? ::getauxval(AT_RANDOM) : pthread_self();
  const std::uintptr_t pointer = registers[stack_pointer_register];
  if (top - pointer > largest_stack || address + below_pointer < pointer || address >= top ||
      address == registers.back())
    return false;
  OverflowedStack::top = top;
  OverflowedStack::pointer = pointer;
  return true;
}

inline void describe_stack_overflow(DeathRecord& death) noexcept {
  append_on_one_line(death.cause, {"had a stack overflow (SIGSEGV"});
  rlimit limit{};
  if (!is_main_thread()) {
    append_on_one_line(death.cause, {") on a thread; raise OMP_STACKSIZE if it is OpenMP's"});
  } else if (::getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    append_on_one_line(death.cause,
                       {"); raise `ulimit -s`, which is ", limit.rlim_cur / 1024, " KiB"});
  } else {
    append_on_one_line(death.cause, {"), although `ulimit -s` is unlimited"});
  }
}

// `info` is null if the handler was not given it, and `context` is then not read.
inline void describe_signal(DeathRecord& death, const WatchedSignal& signal, const siginfo_t* info,
                            const ucontext_t* context) noexcept {
  death.reason.set(signal.name);
  death.signal = signal.number;
  death.handler_blocks_signal = has_signal(blocked_on_this_thread(), signal.number);
  const int code = info != nullptr ? info->si_code : 0;
  if (info != nullptr && code <= 0 && info->si_pid != ::getpid())
    return append_on_one_line(death.cause,
                              {"was sent ", signal.name, " by process ", info->si_pid});
  const auto address = code > 0 ? reinterpret_cast<std::uintptr_t>(info->si_addr) : 0;
  if (signal.number == SIGSEGV && code > 0 && find_stack_overflow(address, registers_of(*context)))
    return describe_stack_overflow(death);
  for (const SignalMeaning& meaning : signal_meanings) {
    if (meaning.number != signal.number || (meaning.code != 0 && meaning.code != code)) continue;
    std::array<char, 20> hex{" 0x"};
    std::to_chars(&hex[3], &hex.back(), address, 16);
    return append_on_one_line(death.cause, {"got ", signal.name, " (", meaning.words,
                                            meaning.ends_with_address ? hex.data() : "", ")"});
  }
}

}  // namespace ranklap::detail
