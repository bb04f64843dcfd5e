// Starts and wakes ranklap's own threads, which block all signals and cost nothing while asleep.
#pragma once

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include <ranklap/system/signal_functions.hpp>
#include <ranklap/system/spare_stacks.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// The C library takes the thread-local variables of all loaded files out of a new thread's stack.
inline std::size_t thread_local_bytes() noexcept {
  std::size_t bytes = 0;
  const auto add = [](dl_phdr_info* file, std::size_t /*size*/, void* sum) {
    for (int i = 0; i < file->dlpi_phnum; ++i) {
      if (file->dlpi_phdr[i].p_type == PT_TLS)
        *static_cast<std::size_t*>(sum) += file->dlpi_phdr[i].p_memsz;
    }
    return 0;
  };
  dl_iterate_phdr(add, &bytes);
  return bytes;
}

// Starts a thread. Unlike std::thread, it reports failure without an exception, and its stack is
// not as large as `ulimit -s`, which counts against `ulimit -v`.
[[nodiscard]] inline bool start_thread(pthread_t& thread, void* (*run)(void*),
                                       void* argument) noexcept {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, own_stack_size + thread_local_bytes());
  const SignalBlocker blocker{all_signals};
  const bool has_started = pthread_create(&thread, &attributes, run, argument) == 0;
  pthread_attr_destroy(&attributes);
  return has_started;
}

// Returns false if the thread has not ended within that time.
inline bool join_within(pthread_t thread, Nanoseconds longest) noexcept {
  const timespec until = timespec_of(unix_ns() + longest);
  return pthread_timedjoin_np(thread, nullptr, &until) == 0;
}

// Returns whether the main thread has called pthread_exit, and only that many threads are left. It
// opens no file, since that would take a descriptor number that the program may be counting on.
// /proc/self/task has two links and one for each thread, and /proc/self/cwd goes with the main one.
inline bool are_last_threads(int count) noexcept {
  // The main thread stays listed until the end.
  const auto links = static_cast<nlink_t>(count) + 3;
  struct stat tasks {};
  char first_letter = 0;
  return ::stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == links &&
         ::readlink("/proc/self/cwd", &first_letter, 1) < 0 && errno == ENOENT;
}

// It has no destructor, so that a handler may use a static one at exit. Linux needs none.
class Semaphore {
 public:
  Semaphore() noexcept { sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // This is safe in a signal handler.
  void post() noexcept { sem_post(&semaphore_); }

  // Returns whether the semaphore was posted within that time.
  bool wait(Nanoseconds longest) noexcept {
    const timespec until = timespec_of(unix_ns() + longest);
    return sem_timedwait(&semaphore_, &until) == 0;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace ranklap::detail
