// This is how a signal handler has the watchdog's thread save. The handler only sets flags, posts a
// semaphore and sleeps, all of which is async-signal-safe.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

enum class SignalKind {
  terminates,
  time_limit,     // some schedulers' way to terminate, which programs also use for their own ends
  asks_for_save,  // and lets the program go on
  crashes,
};

struct WatchedSignal {
  int number;
  std::string_view name;
  SignalKind kind;
};

inline constexpr std::array<WatchedSignal, 15> watched_signals = {{
    {SIGTERM, "SIGTERM", SignalKind::terminates},
    {SIGINT, "SIGINT", SignalKind::terminates},
    {SIGXCPU, "SIGXCPU", SignalKind::time_limit},  // Boehm's garbage collector uses it.
    {SIGUSR2, "SIGUSR2", SignalKind::time_limit},  // LSF sends it.
    {SIGALRM, "SIGALRM", SignalKind::time_limit},  // Flux sends it.
    {SIGUSR1, "SIGUSR1", SignalKind::asks_for_save},
    {SIGSEGV, "SIGSEGV", SignalKind::crashes},
    {SIGBUS, "SIGBUS", SignalKind::crashes},
    {SIGFPE, "SIGFPE", SignalKind::crashes},
    {SIGILL, "SIGILL", SignalKind::crashes},
    {SIGTRAP, "SIGTRAP", SignalKind::crashes},
    {SIGSYS, "SIGSYS", SignalKind::crashes},
    {SIGXFSZ, "SIGXFSZ", SignalKind::crashes},
    {SIGPIPE, "SIGPIPE", SignalKind::crashes},
    {SIGABRT, "SIGABRT", SignalKind::crashes},
}};

// Returns the last index for a signal that is not watched.
inline std::size_t index_of_signal(int number) {
  std::size_t i = 0;
  while (i + 1 < watched_signals.size() && watched_signals[i].number != number) ++i;
  return i;
}

// The handlers and the watchdog's thread share this. Signals are rare, so every access is
// sequentially consistent.
class SaveRequests {
 public:
  // A save delays a crash by at most this long, since the crash may have left the allocator locked.
  static constexpr Nanoseconds short_timeout = 3'000'000'000;

  // A handler may call this at any time, so the object is neither allocated nor destroyed.
  static SaveRequests& get() {
    static SaveRequests shared;
    return shared;
  }

  bool has_listener() const { return listener == getpid(); }
  bool has_open_request() const { return served != asked && listener != 0; }

  void ask_for_save(const WatchedSignal& signal) {
    cause = &signal;
    ask();
  }

  // The program's handler needs the time that the scheduler gives, so this waits only briefly. The
  // save then goes on beside the handler.
  void save_before_handler(const WatchedSignal& signal) {
    constexpr Nanoseconds longest = 60'000'000;
    wait_until_served(ask_once(signal, short_timeout), 0, longest);
  }

  // Returns when a terminating signal may end the process.
  void save_before_default_action(const WatchedSignal& signal) {
    holds_fatal_signal = true;
    wait_until_served(ask_once(signal, grace + short_timeout), grace, timeout);
  }

  // Has the watchdog look at a death that began at that time.
  void ask_and_wait(Nanoseconds since) {
    ask();
    wait_until_served(since, 0, short_timeout);
  }

  // The thread of the program that calls this waits, so that the file exists whatever comes next.
  void save_checkpoint() {
    if (!has_listener()) return;
    wants_checkpoint = true;
    ask_and_wait(steady_ns());
  }

  // A program may take minutes over its last checkpoint, or go on for good.
  bool was_asked_to_end() const {
    return asked_to_end_at_ != 0 && steady_ns() - asked_to_end_at_ < 600'000'000'000;
  }

  // Runtimes such as Java's recover from thousands of faults, which must not each cost a save. So
  // only the first few faults at any one instruction are worth one. This counts the fault.
  bool is_among_first_faults_at(std::uintptr_t instruction) {
    constexpr unsigned most_saves = 4;
    std::atomic<unsigned>& faults = faults_at_[instruction % faults_at_.size()];
    return faults < most_saves && ++faults <= most_saves;
  }

  Semaphore wake_up;
  std::atomic<pid_t> listener{0};  // the process whose watchdog is running
  std::atomic<Nanoseconds> grace{0};
  std::atomic<Nanoseconds> timeout{0};
  std::atomic<const WatchedSignal*> cause{nullptr};  // cleared by the watchdog's thread
  std::atomic<bool> wants_checkpoint{false};         // likewise
  std::atomic<unsigned> asked{0};
  std::atomic<unsigned> served{0};
  std::atomic<Nanoseconds> ending_since{0};  // when the last possibly fatal signal came
  std::atomic<bool> holds_fatal_signal{false};

 private:
  void ask() {
    ++asked;
    wake_up.post();
  }

  // A signal that comes again within `period`, or is passed down the handlers, shares the first
  // one's save and its wait. Returns when the first one came.
  Nanoseconds ask_once(const WatchedSignal& signal, Nanoseconds period) {
    std::atomic<Nanoseconds>& received = last_received_[index_of_signal(signal.number)];
    const Nanoseconds now = steady_ns();
    Nanoseconds first = received;
    if ((first != 0 && now - first <= period) || !received.compare_exchange_strong(first, now))
      return first;
    if (signal.kind != SignalKind::asks_for_save) ending_since = asked_to_end_at_ = now;
    ask_for_save(signal);
    return now;
  }

  void wait_until_served(Nanoseconds since, Nanoseconds least, Nanoseconds longest) const {
    for (Nanoseconds waited = steady_ns() - since;
         waited < least || (waited < longest && has_open_request()); waited = steady_ns() - since) {
      sleep_for(1'000'000);
    }
  }

  std::array<std::atomic<Nanoseconds>, watched_signals.size()> last_received_{};
  std::atomic<Nanoseconds> asked_to_end_at_{0};
  std::array<std::atomic<unsigned>, 61> faults_at_{};  // hashed by instruction
};

}  // namespace ranklap::detail
