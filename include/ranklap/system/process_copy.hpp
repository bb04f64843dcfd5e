// Programs call exit() from signal handlers, and the interrupted code never resumes. It may have
// been the allocator's, or ranklap's own, and have left a lock taken or data half changed. So the
// work at such an exit is done by a copy of the process, which can hang or crash without harm.
#pragma once

#include <stdio_ext.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <ranklap/system/borrowed_signal.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

inline bool is_in_signal_handler() noexcept {
  int found = 0;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* argument) {
        int& was_interrupted = *static_cast<int*>(argument);
        _Unwind_GetIPInfo(frame, &was_interrupted);
        return was_interrupted != 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &found);
  return found != 0;
}

// Has SIGALRM end the copy after that time.
inline void end_copy_after(Nanoseconds time) noexcept {
  const itimerval once{{}, {time / 1'000'000'000, time % 1'000'000'000 / 1000}};
  ::setitimer(ITIMER_REAL, &once, nullptr);
}

// Ends the copy soon if the allocator is locked or damaged. The program may have a second to live.
inline void try_allocator() noexcept {
  // What the allocator says of the damage would be taken for a fault of the program's.
  const int kept = ::fcntl(STDERR_FILENO, F_DUPFD, STDERR_FILENO + 1);
  if (kept >= 0) ::close(STDERR_FILENO);
  end_copy_after(200'000'000);
  std::array<void* volatile, 256> blocks{};
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = std::malloc(1 + i * i);
  for (void* block : blocks) std::free(block);
  if (kept >= 0) ::dup2(kept, STDERR_FILENO);
}

// Runs `work` in a copy of the process that has only this thread, and returns whether it finished.
template <class Work>
bool finishes_in_copy(const Work& work) noexcept {
  const pid_t original = ::getpid();
  const SignalMask blocked = change_signal_mask(SIG_SETMASK, ~SignalMask{0});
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
    try_allocator();
    end_copy_after(longest_wait_for_reader + 5'000'000'000);
    work();
    ::syscall(SYS_exit_group, 0);
  }
  change_signal_mask(SIG_SETMASK, blocked);
  int status = 1;
  while (copy > 0 && ::waitpid(copy, &status, __WALL) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace ranklap::detail
