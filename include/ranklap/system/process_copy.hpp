// Programs call exit() from signal handlers, and the interrupted code never resumes. If it may have
// been the allocator's, or ranklap's own, it may have left a lock taken or data half changed. The
// reports are then written by a forked copy of the process, which can hang or crash without harm.
#pragma once

#include <stdio_ext.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <ranklap/system/proc.hpp>
#include <ranklap/system/signal_functions.hpp>

namespace ranklap::detail {

// Has SIGALRM end the copy after that time.
inline void end_copy_after(Nanoseconds time) noexcept {
  const itimerval once{{}, {time / 1'000'000'000, time % 1'000'000'000 / 1000}};
  ::setitimer(ITIMER_REAL, &once, nullptr);
}

// Ends the copy soon if the allocator is locked or damaged. The program may have a second to live.
inline void end_copy_unless_allocator_works() noexcept {
  // What the allocator says of the damage would be taken for a fault of the program's.
  with_stderr_closed([] {
    constexpr Nanoseconds longest_call = 200'000'000;
    std::array<void* volatile, 128> blocks{};
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      end_copy_after(longest_call);
      blocks[i] = std::malloc(1 + i * i);
    }
    for (void* block : blocks) std::free(block);
  });
}

enum class CopyOutcome { finished, failed, refused };

// Runs `work` in a copy of the process that has only this thread.
template <class Work>
CopyOutcome run_in_forked_copy(const Work& work) noexcept {
  const pid_t original = ::getpid();
  const SignalMask blocked = change_signal_mask(SIG_SETMASK, all_signals);
  // Unlike fork, this takes no lock and runs no handler, and the copy's end sends no SIGCHLD.
  const auto copy = static_cast<pid_t>(::syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (copy == 0) {
    copied_process = original;
    // A crash must run no handler of the program's, and leave no core file.
    SignalAction end{};
    end.sa_handler = [](int /*number*/) { ::syscall(SYS_exit_group, 1); };
    for (const int number : {SIGALRM, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
      SignalActions::set(number, end);
      change_signal_mask(SIG_UNBLOCK, mask_of(number));
    }
    __fpurge(stdout);  // The program will flush it.
    end_copy_unless_allocator_works();
    end_copy_after(longest_wait_for_reader + 5'000'000'000);
    work();
    ::syscall(SYS_exit_group, 0);
  }
  change_signal_mask(SIG_SETMASK, blocked);
  if (copy < 0) return CopyOutcome::refused;
  int status = 1;
  while (::waitpid(copy, &status, __WALL) < 0 && errno == EINTR) {
  }
  return status == 0 ? CopyOutcome::finished : CopyOutcome::failed;
}

}  // namespace ranklap::detail
