// This is ranklap's one kind of lock. A signal handler may call exit() at any instruction, and the
// exit handlers then run on a thread that may hold a lock already. A recursive pthread mutex would
// not do, since it is taken a moment before it records its owner.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cstdint>
#include <mutex>

#include <ranklap/system/measured_process.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// A Mutex is recursive. Its waiters poll, which suits locks that are rarely contended.
class Mutex {
 public:
  bool try_lock() noexcept {
    const pthread_t self = pthread_self();
    pthread_t owner = nobody;
    if (owner_.compare_exchange_strong(owner, self, std::memory_order_acquire)) return true;
    if (owner == self) ++extra_locks_;
    return owner == self;
  }

  void lock() noexcept {
    if (!try_lock()) lock_within(INT64_MAX);
  }

  // Returns false if another thread still holds the lock after that time.
  [[gnu::noinline]] bool lock_within(Nanoseconds longest) noexcept {
    const Nanoseconds began = steady_ns();
    while (!try_lock()) {
      if (copied_process != 0) owner_ = nobody;  // A copy of the process has no other thread.
      const Nanoseconds waited = steady_ns() - began;
      if (waited > longest) return false;
      if (waited < 200'000) {
        sched_yield();
      } else {
        sleep_for(waited < 100'000'000 ? 50'000 : 1'000'000);
      }
    }
    return true;
  }

  bool is_held_by_this_thread() const noexcept {
    return owner_.load(std::memory_order_relaxed) == pthread_self();
  }

  void unlock() noexcept {
    if (extra_locks_ > 0) {
      --extra_locks_;
    } else {
      owner_.store(nobody, std::memory_order_release);
    }
  }

 private:
  static constexpr pthread_t nobody = 0;

  std::atomic<pthread_t> owner_{nobody};
  unsigned extra_locks_ = 0;  // used only by the owner
};

using Lock = std::lock_guard<Mutex>;

}  // namespace ranklap::detail
