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
inline bool cpu_timers_spare_system_calls(std::string_view machine, std::string_view release) {
  const std::pair version{leading_number(release, 10), number_after(release, ".")};
  using Version = decltype(version);
  // Red Hat has added it to the 5.14 of RHEL 9.
  const bool is_rhel_9 =
      version == Version{5, 14} && release.find(".el9") != std::string_view::npos;
  return (machine == "x86_64" && version >= Version{5, 9}) ||
         (machine == "aarch64" && (version >= Version{5, 16} || is_rhel_9));
}

inline bool cpu_timers_spare_system_calls() {
  utsname system{};
  ::uname(&system);
  return cpu_timers_spare_system_calls(this_machine, system.release);
}

// These three make bare system calls, since timer_create needs -lrt before glibc 2.34. The first
// returns -1 and sets errno if it fails. `value` reaches the handler in si_value.
inline int create_cpu_timer(int thread, int signal, void* value = nullptr) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event.sigev_value.sival_ptr = value;
  event._sigev_un._tid = thread;
  int timer = -1;
  return ::syscall(SYS_timer_create, cpu_clock_of(thread), &event, &timer) == 0 ? timer : -1;
}

// Has the signal sent once, at the first tick of the kernel's clock that finds the thread running
// after it has used that much more CPU time. 0 stops the timer. An absolute time would not do: if
// it had passed, the signal would be sent at once, even to a thread that is in a system call.
inline bool set_cpu_timer(int timer, Nanoseconds delay) noexcept {
  const itimerspec once{{}, timespec_of(delay)};
  return timer >= 0 && ::syscall(SYS_timer_settime, timer, 0, &once, nullptr) == 0;
}

inline void delete_cpu_timer(int timer) noexcept {
  if (timer >= 0) ::syscall(SYS_timer_delete, timer);
}

class CpuTimer {
 public:
  CpuTimer(int thread, int signal) noexcept : id_(create_cpu_timer(thread, signal)) {}
  CpuTimer(const CpuTimer&) = delete;
  CpuTimer& operator=(const CpuTimer&) = delete;
  ~CpuTimer() { delete_cpu_timer(id_); }

  // Has the signal sent as soon as possible. Returns false if the timer could not be made, or the
  // thread has ended.
  bool arm() const noexcept { return set_cpu_timer(id_, 1); }

 private:
  const int id_;
};

}  // namespace ranklap::detail
