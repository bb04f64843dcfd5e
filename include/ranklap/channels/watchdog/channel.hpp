// The watchdog channel runs one thread, which saves the rank's profile when the rank stalls, is
// signalled or crashes, and at checkpoints. The thread calls no MPI and waits for no lock.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

#include <ranklap/channels/watchdog/progress_monitor.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/signals.hpp>

namespace ranklap::detail {

class Watchdog final : public Channel {
 public:
  explicit Watchdog(const ChannelSetup& setup)
      : process_(setup.process), monitor_(setup), grace_(setup.settings.signal_grace) {}
  ~Watchdog() override {
    if (!process_.self.is_forked_child()) guarded([&] { monitor_.on_exit(0); });
  }

  void start() override {
    SaveRequests& requests = SignalHandlers::requests();
    if (requests.listener != 0) {
      warn(process_.self, "a watchdog is running already, so the second one was left out.");
      return;
    }
    monitor_.begin();
    stopping_ = false;
    started_ = steady_ns();
    awaits_open_mpi_ = awaits_open_mpi_ && global_symbol("ompi_mpi_comm_world") != nullptr;
    running_ = start_thread(thread_, run, this);
    if (!running_) {
      warn(process_.self,
           "cannot start the watchdog's thread; the program goes on without a watchdog.");
      return;
    }
    requests.grace = grace_;
    requests.listener = process_.self.pid;
    process_.recorder.control.change_timer_users(+1);
    SignalHandlers::add_signal_stack();
    install_handlers();
  }

  void stop() override {
    if (!std::exchange(running_, false)) return;
    SaveRequests& requests = SignalHandlers::requests();
    stopping_ = true;
    requests.wake_up.post();
    pthread_join(thread_, nullptr);
    requests.listener = 0;
    SignalHandlers::remove();
    process_.recorder.control.change_timer_users(-1);
  }

  void on_bind() override {
    awaits_open_mpi_ = false;
    if (running_) install_handlers();
  }

  void on_exit(int status) override {
    const bool was_running = running_;
    // If another thread is holding back a terminating signal, wait for it to end the process.
    const Nanoseconds until = steady_ns() + grace_ + SignalHandlers::longest_save;
    while (was_running && SignalHandlers::requests().holds_fatal_signal && steady_ns() < until)
      sleep_for(10'000'000);
    stop();
    monitor_.on_exit(was_running ? status : 0);
  }

 private:
  void install_handlers() {
    constexpr Nanoseconds longest_mpi_init = 60'000'000'000;
    const std::unique_lock<std::mutex> lock{install_mutex_, std::try_to_lock};
    if (lock.owns_lock())
      SignalHandlers::install(awaits_open_mpi_ && steady_ns() - started_ < longest_mpi_init);
  }

  // Returns whether main has called pthread_exit and all the program's other threads have ended.
  // The process then exits only when the watchdog's thread does.
  static bool is_last_thread() noexcept {
    std::array<char, 4096> status{};
    const int file = ::open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const ssize_t size = ::read(file, status.data(), status.size());
    if (file >= 0) ::close(file);
    const std::string_view text{status.data(),
                                static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
    return text.find("State:\tZ") != std::string_view::npos &&
           text.find("Threads:\t2\n") != std::string_view::npos;
  }

  static void* run(void* self) {
    static_cast<Watchdog*>(self)->run_until_stopped();
    return nullptr;
  }

  void run_until_stopped() noexcept {
    SaveRequests& requests = SignalHandlers::requests();
    for (;;) {
      const bool last = stopping_;
      Nanoseconds sleep_ns = 0;
      if (const unsigned asked = requests.asked; asked != requests.served) {
        guarded([&] { monitor_.save_and_keep(requests.cause.load()->name); });
        requests.served = asked;
      }
      if (last || is_last_thread()) break;
      guarded([&] { sleep_ns = monitor_.poll(); });
      // Programs mostly install their own handlers early, so look for those often at first.
      install_handlers();
      const Nanoseconds check_handlers =
          std::clamp<Nanoseconds>((steady_ns() - started_) / 16, 5'000'000, 500'000'000);
      requests.wake_up.wait(std::clamp<Nanoseconds>(sleep_ns, 1'000'000, check_handlers));
    }
  }

  Process& process_;
  ProgressMonitor monitor_;
  const Nanoseconds grace_;
  pthread_t thread_{};
  bool running_ = false;
  Nanoseconds started_ = 0;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> awaits_open_mpi_{true};
  std::mutex install_mutex_;
};

inline std::unique_ptr<Channel> make_watchdog(const ChannelSetup& setup) {
  return std::make_unique<Watchdog>(setup);
}

}  // namespace ranklap::detail
