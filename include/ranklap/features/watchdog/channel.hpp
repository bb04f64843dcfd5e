// The watchdog channel runs a thread that saves the rank's profile when the rank stalls, is
// signalled or crashes, and at checkpoints. A site may switch it on for every process of every job,
// so it has no thread and no handler until the process enters MPI or a region.
#pragma once

#include <memory>
#include <optional>

#include <ranklap/features/watchdog/thread.hpp>
#include <ranklap/features/watchdog/uncaught_exceptions.hpp>

namespace ranklap::detail {

class Watchdog final : public Channel {
 public:
  explicit Watchdog(const ChannelSetup& setup)
      : process_(setup.process),
        thread_(std::make_shared<WatchdogThread>(setup)),
        grace_(setup.settings[option::signal_grace]),
        timeout_(setup.settings[option::signal_timeout]) {}
  ~Watchdog() override {
    if (::getpid() == process_.self.pid && !is_stuck_)
      guarded([&] { thread_->monitor.on_exit(0); });
  }

  void start() override {
    if (SaveRequests::get().listener != 0 || process_.sleeping_channel != nullptr || any_is_stuck) {
      warn(process_.self, "a watchdog is running already, so the second one was left out.");
      return;
    }
    state_ = State::asleep;
    process_.sleeping_channel = this;
    process_.recorder.control.change_timer_users(+1);
    add_signal_stack();  // After a stack overflow, the handlers need another stack.
    process_.wants_signal_stacks = true;
    // Under a launcher, the process that `ranklap run` became may be a wrapper script. Its file
    // would replace its rank's, but it gets the SIGUSR1 that is meant for that rank.
    const bool is_watched = is_process_of_run_command() && !read_launcher().rank;
    MpiRun::find();
    if (process_.is_needed || is_watched || MpiRun::has_begun()) {
      wake();
    } else if (is_process_of_run_command()) {
      SignalHandlers::install(SignalHandlers::Interception::only_sigusr1);
    }
  }

  void wake() override {
    if (state_ != State::asleep) return;  // An annotated operator new may come back here.
    state_ = State::awake;
    const SignalBlocker blocker{
        all_signals};  // A handler would wait for a thread that has yet to start.
    SaveRequests& requests = SaveRequests::get();
    requests.grace = grace_;
    requests.timeout = timeout_;
    requests.listener = process_.self.pid;
    Deaths::watch(read_launcher().rank || process_.self.world_size() > 1);
    process_.before_exit = [](int status, bool ran_handlers) noexcept {
      Deaths::before_exit(status, ran_handlers);
      // A healthy rank that ends with _exit would otherwise look as if it had been killed.
      if (!ran_handlers) HeartbeatRequests::get().end(status);
    };
    UncaughtExceptions::watch();
    WatchdogThread::install_handlers();
    if (!thread_->start()) {
      state_ = State::asleep;
      stop();
      warn(process_.self,
           "cannot start the watchdog's thread; the program goes on without a watchdog.");
    }
    process_.sleeping_channel = nullptr;
  }

  void stop() override { end(std::nullopt); }

  void end_thread(int status) override {
    if (state_ != State::awake) {
      if (!is_stuck_) thread_->monitor.on_exit(0);
      return;
    }
    // If another thread is holding back a terminating signal, wait for it to end the process.
    const Nanoseconds until = steady_ns() + grace_ + timeout_;
    while (SaveRequests::get().holds_fatal_signal && steady_ns() < until) sleep_for(10'000'000);
    end(status);
  }

 private:
  enum class State { stopped, asleep, awake };

  void end(std::optional<int> exit_status) {
    const State state = std::exchange(state_, State::stopped);
    // A copy of the process has no thread to end.
    if (state == State::stopped || copied_process != 0) return;
    process_.sleeping_channel = nullptr;
    process_.wants_signal_stacks = false;
    if (state == State::awake && !thread_->stop(exit_status, timeout_)) {
      is_stuck_ = any_is_stuck = true;
      warn(process_.self,
           concat({"the watchdog has not finished with its files after ",
                   duration_text(static_cast<double>(timeout_)),
                   ", so they may be missing or out of date. If the file system is only slow, "
                   "raise signal.timeout."}));
    }
    SaveRequests::get().listener = 0;
    SignalHandlers::remove();
    process_.recorder.control.change_timer_users(-1);
  }

  // A thread that was given up may still wake and take requests, so no other is started.
  static inline bool any_is_stuck = false;

  Process& process_;
  const std::shared_ptr<WatchdogThread> thread_;
  const Nanoseconds grace_;
  const Nanoseconds timeout_;
  State state_ = State::stopped;
  bool is_stuck_ = false;
};

constexpr void add_watchdog(Registry& registry) {
  registry.add_options(option::stall, option::stall_iteration, option::mpi_max_peers,
                       option::signal_grace, option::signal_timeout, option::checkpoint,
                       option::heartbeat, option::stack_signal, option::stack_timeout,
                       option::stack_bytes, option::stack_depth, option::activity_interval);
  ChannelType& type = registry.add_channel(
      "watchdog", "sources|watchdog",
      "Saves where each thread is when the rank stalls, is signalled or crashes.");
  type.make = make_channel<Watchdog>;
  type.traits = channel_trait::needs_early_warnings | channel_trait::writes_to_job_folder |
                channel_trait::never_pauses | channel_trait::sleeps;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_watchdog)

}  // namespace ranklap::detail
