// Wraps dup2 and dup3, which tell that the program has redirected stdout or stderr on purpose.
// Afterwards that looks the same as a file that has got the number of a closed stream.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ranklap/system/next_function.hpp>
#include <ranklap/system/streams.hpp>

namespace ranklap::detail::stream_wrappers {

// This is the C library's second name for dup2.
int libc_dup2(int from, int to) __asm__("__dup2");

inline int system_dup3(int from, int to, int flags) {
  return static_cast<int>(::syscall(SYS_dup3, from, to, flags));
}

RANKLAP_DETAIL_LOCAL inline NextFunction<int(int, int)> next_dup2{"dup2", libc_dup2};
RANKLAP_DETAIL_LOCAL inline NextFunction<int(int, int, int)> next_dup3{"dup3", system_dup3};

// The look-ups are done now, since a child of fork may be the first to need one.
[[gnu::constructor]] static void find_next_functions() noexcept {
  next_dup2.get();
  next_dup3.get();
}

// NOLINTBEGIN(misc-definitions-in-headers): they are weak
int wrap_dup2(int from, int to) noexcept RANKLAP_DETAIL_WRAPS(dup2);
int wrap_dup3(int from, int to, int flags) noexcept RANKLAP_DETAIL_WRAPS(dup3);

int wrap_dup2(int from, int to) noexcept { return Redirections::note(next_dup2.get()(from, to)); }

int wrap_dup3(int from, int to, int flags) noexcept {
  return Redirections::note(next_dup3.get()(from, to, flags));
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace ranklap::detail::stream_wrappers
