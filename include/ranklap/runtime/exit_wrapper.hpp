// Wraps exit, since threads that call it at once would end the process ahead of the reports.
#pragma once

#include <ranklap/runtime/start.hpp>
#include <ranklap/system/next_function.hpp>

namespace ranklap::detail::exit_wrapper {

// In a static program, the C library's definition replaces the wrapper.
RANKLAP_DETAIL_LOCAL inline NextFunction<void(int)> next_exit{"exit"};

// The look-up is done now, since a signal handler may be the first to need it.
[[gnu::constructor]] static void find_next_function() noexcept { next_exit.get(); }

// It is not noexcept, since a thread may be cancelled in an exit handler.
void wrap_exit(int status) RANKLAP_DETAIL_WRAPS(exit);

// NOLINTNEXTLINE(misc-definitions-in-headers): it is weak
void wrap_exit(int status) {
  if (Runtime* const running = the_runtime) before_call_of_exit(*running, status);
  next_exit.get()(status);
}

}  // namespace ranklap::detail::exit_wrapper
