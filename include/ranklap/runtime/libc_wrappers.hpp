// Wraps the functions of the C library that the core must hear of. Threads that call exit at once
// would end the process ahead of the reports, and _exit and its relatives run no exit handlers.
// dup2 and dup3 tell that the program has redirected stdout or stderr on purpose, which afterwards
// looks the same as a file that has got the number of a closed stream.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ranklap/runtime/start.hpp>
#include <ranklap/system/next_function.hpp>
#include <ranklap/system/streams.hpp>

namespace ranklap::detail::libc_wrappers {

// This is the C library's second name for dup2.
int libc_dup2(int from, int to) __asm__("__dup2");

inline int system_dup3(int from, int to, int flags) {
  return static_cast<int>(::syscall(SYS_dup3, from, to, flags));
}

inline void system_exit(int status) { ::syscall(SYS_exit_group, status); }

RANKLAP_DETAIL_LOCAL inline NextFunction<int(int, int)> next_dup2{"dup2", libc_dup2};
RANKLAP_DETAIL_LOCAL inline NextFunction<int(int, int, int)> next_dup3{"dup3", system_dup3};
// In a static program, the C library's definition replaces the wrapper.
RANKLAP_DETAIL_LOCAL inline NextFunction<void(int)> next_exit{"exit"};
RANKLAP_DETAIL_LOCAL inline NextFunction<void(int)> next_bare_exit{"_exit", system_exit};

// The look-ups are done now, since a signal handler or a child of fork may be the first to need
// one.
[[gnu::constructor]] static void find_next_functions() noexcept {
  next_dup2.get();
  next_dup3.get();
  next_exit.get();
  next_bare_exit.get();
}

// NOLINTBEGIN(misc-definitions-in-headers): they are weak
int wrap_dup2(int from, int to) noexcept RANKLAP_DETAIL_WRAPS(dup2);
int wrap_dup3(int from, int to, int flags) noexcept RANKLAP_DETAIL_WRAPS(dup3);
// It is not noexcept, since a thread may be cancelled in an exit handler.
void wrap_exit(int status) RANKLAP_DETAIL_WRAPS(exit);
void wrap_posix_exit(int status) noexcept RANKLAP_DETAIL_WRAPS(_exit);
void wrap_iso_exit(int status) noexcept RANKLAP_DETAIL_WRAPS(_Exit);

int wrap_dup2(int from, int to) noexcept { return Redirections::note(next_dup2.get()(from, to)); }

int wrap_dup3(int from, int to, int flags) noexcept {
  return Redirections::note(next_dup3.get()(from, to, flags));
}

void wrap_exit(int status) {
  if (Runtime* const running = the_runtime) before_call_of_exit(*running, status);
  next_exit.get()(status);
}

void wrap_posix_exit(int status) noexcept {
  if (Runtime* const running = the_runtime) before_underscore_exit(*running, status);
  next_bare_exit.get()(status);
}

void wrap_iso_exit(int status) noexcept { wrap_posix_exit(status); }
// NOLINTEND(misc-definitions-in-headers)

}  // namespace ranklap::detail::libc_wrappers
