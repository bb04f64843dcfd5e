// A timer on a thread's CPU clock is the one way to signal a running thread without the risk of
// interrupting a system call, since it fires only while the thread runs.
#pragma once

#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <string_view>
#include <utility>

#include <ranklap/system/interruptions.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// Returns whether the kernel sends such a timer's signal on the thread's way back to user code.
// Before, it did so from the clock's interrupt, which could hit a call that was just starting. The
// setting CONFIG_POSIX_CPU_TIMERS_TASK_WORK cannot be switched off, so the release tells.
inline bool cpu_timers_spare_system_calls() {
  utsname system{};
  ::uname(&system);
  const std::pair release{leading_number(system.release, 10), number_after(system.release, ".")};
  const std::string_view machine = this_machine;
  return (machine == "x86_64" && release >= decltype(release){5, 10}) ||
         (machine == "aarch64" && release >= decltype(release){5, 16});
}

// It makes bare system calls, since timer_create needs -lrt before glibc 2.34.
class CpuTimer {
 public:
  CpuTimer(int thread, int signal) noexcept {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = signal;
    event._sigev_un._tid = thread;
    if (::syscall(SYS_timer_create, cpu_clock_of(thread), &event, &id_) != 0) id_ = -1;
  }
  CpuTimer(const CpuTimer&) = delete;
  CpuTimer& operator=(const CpuTimer&) = delete;
  ~CpuTimer() {
    if (id_ >= 0) ::syscall(SYS_timer_delete, id_);
  }

  // Has the signal sent once, at the next tick of the kernel's clock that finds the thread running.
  // Returns false if the timer could not be made, or the thread has ended.
  bool arm() const noexcept {
    const itimerspec soon{{}, {0, 1}};
    return ::syscall(SYS_timer_settime, id_, 0, &soon, nullptr) == 0;
  }

 private:
  int id_ = -1;
};

}  // namespace ranklap::detail
