// Keeps the mpirun of MPICH 4.0 from reporting success for ranks that a signal has ended.
//
// That mpirun is Hydra, which has a proxy on each host. Once the proxy has passed a signal on, it
// keeps a rank's status only if it finds that rank dead while some rank's stdout or stderr is still
// open, and it looks only when one of those has news. A dying process closes them before it counts
// as dead. So ranks that die together, as they do after the watchdog has held their signal, may all
// be given the status 0.
#pragma once

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include <ranklap/system/proc.hpp>
#include <ranklap/system/signal_functions.hpp>
#include <ranklap/system/spare_stacks.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// Starts a process that outlives this one by a moment, and closes stdout well before its own end
// closes stderr. It shares this one's memory, so that nothing is copied. This is async-signal-safe.
inline void close_streams_after_death() noexcept {
  const auto outlive = [](void* rank) {
    constexpr Nanoseconds moment = 20'000'000;
    ::setsid();  // The proxy kills the rank's process group.
    // The folder has two links and one for each thread, of which a dead process keeps the first.
    const auto pid = reinterpret_cast<std::intptr_t>(rank);
    const ProcPath threads{{"../", pid, "/task"}};
    const auto is_alive = [&] {
      struct stat status {};
      return ::getppid() == pid || (::stat(threads, &status) == 0 && status.st_nlink > 3);
    };
    for (int i = 0; i < 100 && is_alive(); ++i) sleep_for(moment);
    sleep_for(moment);
    ::syscall(SYS_close, STDOUT_FILENO);
    sleep_for(10 * moment);
    return 0;
  };
  char* const stack = map_stack(small_stack_size);
  const SignalBlocker blocker{all_signals};
  if (stack != nullptr)
    ::clone(outlive, stack + small_stack_size, CLONE_VM,
            reinterpret_cast<void*>(std::intptr_t{::getpid()}));
}

}  // namespace ranklap::detail
