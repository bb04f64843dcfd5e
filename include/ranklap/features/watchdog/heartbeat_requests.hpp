// This is how other threads tell the heartbeat's thread what has happened, and wait for it. All of
// it is async-signal-safe. Events are rare, so every access is sequentially consistent.
#pragma once

#include <unistd.h>

#include <atomic>
#include <optional>

#include <ranklap/features/watchdog/heartbeat_format.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/proc.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

class HeartbeatRequests {
 public:
  // A handler may call this at any time, so the object is neither allocated nor destroyed.
  static HeartbeatRequests& get() {
    static HeartbeatRequests shared;
    return shared;
  }

  // Asks for a heartbeat now, and returns the number of the request.
  unsigned ask() {
    const unsigned request = ++asked;
    wake_up.post();
    return request;
  }

  // The thread that begins or ends MPI calls this, whether or not a watchdog runs.
  void note_phase(HeartbeatPhase now) {
    if (now == HeartbeatPhase::starting) mpi_thread = this_thread_id();
    if (now == HeartbeatPhase::running) mpi_init_unix_ns = unix_ns();
    phase = now;
    ask();
  }

  // A program's handler may let it go on for good, so the signal counts only for a while.
  bool is_signalled() const {
    return signalled_at != 0 && steady_ns() - signalled_at < 60'000'000'000;
  }

  // One that does not terminate may come very often, so its heartbeat comes with its save.
  void note_signal(int number, bool terminates) {
    if (!has_writer() || is_signalled()) return;
    if (int none = 0; !terminates)
      return static_cast<void>(signal.compare_exchange_strong(none, number));
    signal = number;
    signalled_at = steady_ns();
    ask();
  }

  // The first death counts. This returns when it has been written, unless the file system is slow.
  void note_death(const HeartbeatDeath& death) {
    if (!has_writer()) return;
    with_death([&] {
      if (!death_) death_ = death;
    });
    wait_for(ask());
  }

  // The program has recovered from a fault.
  void withdraw_death() {
    if (!has_writer()) return;
    with_death([&] { death_.reset(); });
    ask();
  }

  std::optional<HeartbeatDeath> death() {
    std::optional<HeartbeatDeath> copy;
    with_death([&] { copy = death_; });
    return copy;
  }

  // Has the last heartbeat written, and the file removed if no rank needs it any more.
  void end(int status) {
    if (!has_writer()) return;
    exit_status = status;
    is_ending = true;
    wait_for(ask());
  }

  bool has_writer() const { return writer == ::getpid(); }

  Semaphore wake_up;
  std::atomic<unsigned> asked{0};
  std::atomic<HeartbeatPhase> phase{HeartbeatPhase::none};
  std::atomic<int> mpi_thread{0};                // the one that initialised MPI
  std::atomic<Nanoseconds> mpi_init_unix_ns{0};  // when MPI_Init returned
  std::atomic<int> signal{0};
  std::atomic<Nanoseconds> signalled_at{0};
  std::atomic<bool> is_ending{false};
  std::atomic<int> exit_status{0};

  // The watchdog's thread writes these.
  std::atomic<bool> is_stalled{false};
  std::atomic<bool> is_polling{false};
  std::atomic<Nanoseconds> last_progress{0};
  std::atomic<Nanoseconds> last_check{0};  // written after last_progress, and read before it
  std::atomic<Nanoseconds> longest_idle_ns{0};

  // The heartbeat's thread writes these.
  std::atomic<pid_t> writer{0};  // the process in which it runs
  std::atomic<unsigned> served{0};
  std::atomic<Nanoseconds> busy_since{0};  // when its present use of the file began, or 0

 private:
  // The holder of the lock may be stopped in a handler.
  template <class Work>
  void with_death(const Work& work) {
    if (!mutex_.lock_within(100'000'000)) return;
    const Lock lock{mutex_, std::adopt_lock};
    work();
  }

  // A file system that has not answered for a while is not waited for at all.
  void wait_for(unsigned request) const {
    constexpr Nanoseconds patience = 1'000'000'000;
    const Nanoseconds began = steady_ns();
    while (has_writer() && static_cast<int>(request - served) > 0) {
      const Nanoseconds since = busy_since;
      const Nanoseconds now = steady_ns();
      if (now - began > 2 * patience || (since != 0 && now - since > patience)) return;
      sleep_for(now - began < 5'000'000 ? 100'000 : 1'000'000);
    }
  }

  Mutex mutex_;  // guards death_
  std::optional<HeartbeatDeath> death_;
};

}  // namespace ranklap::detail
