// Starts and wakes ranklap's own threads, which block all signals and cost nothing while asleep.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <csignal>
#include <ctime>

#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// Starts a thread. Unlike std::thread, it reports failure without an exception.
[[nodiscard]] inline bool start_thread(pthread_t& thread, void* (*run)(void*),
                                       void* argument) noexcept {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool started = pthread_create(&thread, nullptr, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

class Semaphore {
 public:
  Semaphore() noexcept { sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() { sem_destroy(&semaphore_); }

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
