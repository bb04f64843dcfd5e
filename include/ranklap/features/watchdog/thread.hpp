// This is the watchdog's thread. It serves the requests of the signal handlers, keeps those
// handlers installed, and polls for stalls and checkpoints. It waits for no lock of the program's.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <optional>

#include <ranklap/features/watchdog/heartbeat.hpp>
#include <ranklap/features/watchdog/progress_monitor.hpp>
#include <ranklap/features/watchdog/signals.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

class WatchdogThread : public std::enable_shared_from_this<WatchdogThread> {
 public:
  explicit WatchdogThread(const ChannelSetup& setup) : monitor(setup), heartbeat_(setup) {}

  bool start() {
    monitor.begin();
    stopping_ = false;
    started_ = steady_ns();
    if (!start_thread(thread_, run, this)) return false;
    monitor.activity().start(heartbeat_.start());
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
    const bool has_ended = join_within(thread_, timeout);
    if (!has_ended) pthread_detach(thread_);
    if (!heartbeat_.stop(exit_status.value_or(0)) || !has_ended)
      kept_for_thread_ = shared_from_this();
    return has_ended;
  }

  // MPI_Init may install its handlers for crashes only over the default action. Where the wrapper
  // of sigaction cannot hide ranklap's from it, they come afterwards.
  static void install_handlers() {
    using Interception = SignalHandlers::Interception;
    SignalHandlers::install(!SignalActions::are_wrapped() && MpiRun::is_yet_to_begin()
                                ? Interception::all_but_default_crashes
                                : Interception::all);
  }

  ProgressMonitor monitor;  // changed by no other thread while this one runs

 private:
  static void* run(void* self) {
    static_cast<WatchdogThread*>(self)->run_until_stopped();
    return nullptr;
  }

  // Until it saves, it takes nothing from the heap: see mapped_vector.hpp.
  void run_until_stopped() noexcept {
    assume_room_on_stack();
    monitor.activity().note_watchdog_thread();
    bool is_heartbeat_stuck = false;
    for (;;) {
      const bool last = stopping_;
      guarded([&] { serve_requests(); });
      if (last && exit_status_) guarded([&] { monitor.on_exit(*exit_status_); });
      if (last) break;
      // A process whose main thread has called pthread_exit ends only when this thread does.
      if (are_last_threads(monitor.activity().own_thread_count())) {
        is_heartbeat_stuck = !heartbeat_.stop(0);
        break;
      }
      Nanoseconds sleep_ns = 0;
      guarded([&] { sleep_ns = monitor.poll(); });
      if (!SignalActions::are_wrapped() && !MpiRun::is_yet_to_begin())
        SignalHandlers::intercept_default_crashes();
      SignalHandlers::refresh();
      // Programs mostly install their own handlers early, so look for those often at first. Few get
      // past the wrapper of sigaction, where there is one.
      const Nanoseconds check_handlers = std::clamp<Nanoseconds>(
          (steady_ns() - started_) / (SignalActions::are_wrapped() ? 2 : 16), 5'000'000,
          500'000'000);
      SaveRequests::get().wake_up.wait(
          std::clamp<Nanoseconds>(sleep_ns, 1'000'000, check_handlers));
    }
    monitor.activity().stop();
    if (!is_heartbeat_stuck) return;
    // The last thread to end calls exit, and the heartbeat's has none of the program's descriptors.
    kept_for_thread_ = shared_from_this();
    std::exit(0);
  }

  void serve_requests() {
    SaveRequests& requests = SaveRequests::get();
    const unsigned asked = requests.asked;
    guarded([&] { monitor.follow_death(); });
    if (const WatchedSignal* cause = requests.cause.exchange(nullptr))
      guarded([&] { monitor.save_and_keep(cause->name); });
    if (requests.wants_checkpoint.exchange(false)) guarded([&] { monitor.keep_checkpoint(); });
    requests.served = asked;
  }

  HeartbeatThread heartbeat_;
  pthread_t thread_{};
  Nanoseconds started_ = 0;
  std::optional<int> exit_status_;  // published by the store to `stopping_`
  std::atomic<bool> stopping_{false};
  // A thread that is stuck in a file system may outlive its channel.
  std::shared_ptr<WatchdogThread> kept_for_thread_;
};

}  // namespace ranklap::detail
