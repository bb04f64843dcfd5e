// The watchdog channel runs a thread that saves the rank's profile when the rank stalls, is
// signalled or crashes, and at checkpoints.
#pragma once

#include <memory>
#include <optional>

#include <ranklap/channels/watchdog/thread.hpp>

namespace ranklap::detail {

class Watchdog final : public Channel {
 public:
  explicit Watchdog(const ChannelSetup& setup)
      : process_(setup.process),
        thread_(std::make_shared<WatchdogThread>(setup)),
        grace_(setup.settings.signal_grace),
        timeout_(setup.settings.signal_timeout) {}
  ~Watchdog() override {
    if (!process_.self.is_forked_child() && !is_stuck_)
      guarded([&] { thread_->monitor.on_exit(0); });
  }

  void start() override {
    SaveRequests& requests = SaveRequests::get();
    if (requests.listener != 0 || any_is_stuck) {
      warn(process_.self, "a watchdog is running already, so the second one was left out.");
      return;
    }
    running_ = thread_->start();
    if (!running_) {
      warn(process_.self,
           "cannot start the watchdog's thread; the program goes on without a watchdog.");
      return;
    }
    requests.grace = grace_;
    requests.timeout = timeout_;
    requests.listener = process_.self.pid;
    process_.recorder.control.change_timer_users(+1);
    SignalHandlers::add_signal_stack();
    // A forked child has no watchdog, so it gets the program's own signal actions back.
    [[maybe_unused]] static const int once =
        pthread_atfork(nullptr, nullptr, SignalHandlers::remove);
    thread_->install_handlers();
  }

  void stop() override { end_thread(std::nullopt); }

  void on_bind() override {
    thread_->note_mpi_is_initialised();
    if (running_) thread_->install_handlers();
  }

  void on_exit(int status) override {
    if (!running_) {
      if (!is_stuck_) thread_->monitor.on_exit(0);
      return;
    }
    // If another thread is holding back a terminating signal, wait for it to end the process.
    const Nanoseconds until = steady_ns() + grace_ + timeout_;
    while (SaveRequests::get().holds_fatal_signal && steady_ns() < until) sleep_for(10'000'000);
    end_thread(status);
  }

 private:
  void end_thread(std::optional<int> exit_status) {
    if (!std::exchange(running_, false)) return;
    if (!thread_->stop(exit_status, timeout_)) {
      is_stuck_ = any_is_stuck = true;
      warn(process_.self,
           concat({"the watchdog has not finished with its files after ",
                   duration_text(static_cast<double>(timeout_)),
                   ", so they may be missing or out of date. If the file system is only slow, "
                   "raise signal.timeout."}));
    }
    SaveRequests::get().listener = 0;
    thread_->remove_handlers();
    process_.recorder.control.change_timer_users(-1);
  }

  // A thread that was given up may still wake and take requests, so no other is started.
  static inline bool any_is_stuck = false;

  Process& process_;
  const std::shared_ptr<WatchdogThread> thread_;
  const Nanoseconds grace_;
  const Nanoseconds timeout_;
  bool running_ = false;
  bool is_stuck_ = false;
};

inline std::unique_ptr<Channel> make_watchdog(const ChannelSetup& setup) {
  return std::make_unique<Watchdog>(setup);
}

}  // namespace ranklap::detail
