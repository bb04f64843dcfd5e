// This is the watchdog's thread. It serves the requests of the signal handlers, keeps those
// handlers installed, and polls for stalls and checkpoints. It waits for no lock of the program's.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>

#include <ranklap/channels/watchdog/progress_monitor.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/signals.hpp>

namespace ranklap::detail {

// The thread shares this object with its channel, since it may be stuck in a file system for longer
// than the channel lives.
class WatchdogThread : public std::enable_shared_from_this<WatchdogThread> {
 public:
  explicit WatchdogThread(const ChannelSetup& setup) : monitor(setup) {}

  bool start() {
    monitor.begin();
    stopping_ = false;
    started_ = steady_ns();
    awaits_open_mpi_ = awaits_open_mpi_ && global_symbol("ompi_mpi_comm_world") != nullptr;
    python_is_initialised_ = reinterpret_cast<int (*)()>(global_symbol("Py_IsInitialized"));
    auto shared = std::make_unique<std::shared_ptr<WatchdogThread>>(shared_from_this());
    if (!start_thread(thread_, run, shared.get())) return false;
    static_cast<void>(shared.release());  // The thread deletes it.
    return true;
  }

  // Ends the thread, and returns false if it is still busy after `timeout`. Given an exit status,
  // the thread first saves or removes its files as that status calls for.
  bool stop(std::optional<int> exit_status, Nanoseconds timeout) {
    // If the program's last thread has ended, this one is running the exit handlers.
    if (pthread_equal(thread_, pthread_self()) != 0) {
      if (exit_status) monitor.on_exit(*exit_status);
      return true;
    }
    exit_status_ = exit_status;
    stopping_ = true;
    SaveRequests::get().wake_up.post();
    if (join_within(thread_, timeout)) return true;
    pthread_detach(thread_);
    return false;
  }

  void note_mpi_is_initialised() { awaits_open_mpi_ = false; }

  // The program calls this, and may crash right afterwards. So if the watchdog's thread is halfway
  // through installing the handlers, this waits for it.
  void install_handlers() { install_handlers_within(SaveRequests::short_timeout); }

  void remove_handlers() {
    const Lock lock{install_mutex_};
    SignalHandlers::remove();
  }

  ProgressMonitor monitor;  // While the thread runs, no other thread changes this.

 private:
  void install_handlers_within(Nanoseconds patience) {
    constexpr Nanoseconds longest_mpi_init = 60'000'000'000;
    if (!install_mutex_.lock_within(patience)) return;
    const Lock lock{install_mutex_, std::adopt_lock};
    if (stopping_) return;
    AwaitedHandlers awaited;
    awaited.open_mpi = awaits_open_mpi_ && steady_ns() - started_ < longest_mpi_init;
    awaited.python = python_is_initialised_ != nullptr && python_is_initialised_() == 0;
    // A program that embeds Python may never start it, so its first region ends this wait.
    awaited.all = awaited.python && !monitor.has_recorded();
    SignalHandlers::install(awaited);
  }

  static void* run(void* argument) {
    const std::unique_ptr<std::shared_ptr<WatchdogThread>> self{
        static_cast<std::shared_ptr<WatchdogThread>*>(argument)};
    (*self)->run_until_stopped();
    return nullptr;
  }

  void run_until_stopped() noexcept {
    guarded([&] { monitor.start_sampling(); });
    for (;;) {
      const bool last = stopping_;
      guarded([&] { serve_requests(); });
      if (last && exit_status_) guarded([&] { monitor.on_exit(*exit_status_); });
      // A process whose main thread has called pthread_exit ends only when this thread does.
      if (last || are_last_threads(monitor.own_thread_count())) break;
      Nanoseconds sleep_ns = 0;
      guarded([&] { sleep_ns = monitor.poll(); });
      // A thread of the program may hold the lock while its signal handler waits for this thread.
      install_handlers_within(0);
      // Programs mostly install their own handlers early, so look for those often at first.
      const Nanoseconds check_handlers =
          std::clamp<Nanoseconds>((steady_ns() - started_) / 16, 5'000'000, 500'000'000);
      SaveRequests::get().wake_up.wait(
          std::clamp<Nanoseconds>(sleep_ns, 1'000'000, check_handlers));
    }
    monitor.stop_sampling();
  }

  void serve_requests() {
    SaveRequests& requests = SaveRequests::get();
    const unsigned asked = requests.asked;
    guarded([&] {
      if (const WatchedSignal* cause = requests.cause.exchange(nullptr))
        monitor.save_and_keep(cause->name);
      if (const WatchedSignal* fault = requests.fault.exchange(nullptr))
        monitor.save_tentatively(fault->name);
      // A handler that leaves by longjmp cannot say that it has recovered.
      if (monitor.has_outlived_fault()) requests.unresolved_faults = 0;
      if (requests.unresolved_faults <= 0) {
        int below_zero = -1;
        requests.unresolved_faults.compare_exchange_strong(below_zero, 0);
        monitor.withdraw_tentative_save();
      }
    });
    requests.served = asked;
  }

  pthread_t thread_{};
  Nanoseconds started_ = 0;
  std::optional<int> exit_status_;  // The store to `stopping_` publishes it.
  std::atomic<bool> stopping_{false};
  std::atomic<bool> awaits_open_mpi_{true};
  int (*python_is_initialised_)() = nullptr;
  Mutex install_mutex_;
};

}  // namespace ranklap::detail
