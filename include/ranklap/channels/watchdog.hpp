// watchdog: one thread that saves the rank's profile, with each thread's open regions, when the
// rank stalls, is signalled or crashes, and at checkpoints. It calls no MPI and waits for no lock.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <mutex>
#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/signals.hpp>

namespace ranklap::detail {

// "main > solve > MPI_Recv (from 3, tag 7)", for the first thread with a region open.
inline std::string open_path_text(const Profile& profile) {
  if (profile.stacks.empty()) return "no region";
  constexpr std::size_t most = 12;
  const std::vector<Frame>& frames = profile.stacks.front().frames;
  const std::size_t first = frames.size() - std::min(frames.size(), most);
  std::string text = first > 0 ? "..." : "";
  for (std::size_t i = first; i < frames.size(); ++i)
    append(text, {i == 0 ? "" : " > ", frames[i].name});
  if (!frames.back().detail.empty()) append(text, {" (", frames.back().detail, ")"});
  return text;
}

// What the watchdog's thread does. Only that thread uses it while it runs.
class Watch {
 public:
  explicit Watch(const ChannelSetup& setup)
      : process_(setup.process),
        settings_(setup.settings),
        view_(view_of(settings_)),
        name_(setup.manager_name),
        stall_(settings_.stall),
        checkpoint_(settings_.checkpoint) {}

  ~Watch() { process_.problems.forget(own_problems_); }

  void begin() {
    labels_ = process_.labels();
    base_ = take_snapshot(process_.recorder);
    last_progress_ = steady_ns();
    // Multiples of the golden ratio spread any number of ranks evenly over the interval.
    const double phase = 1 - std::fmod(0.6180339887 * (process_.self.rank() + 1), 1.0);
    next_checkpoint_ =
        last_progress_ + static_cast<Nanoseconds>(phase * static_cast<double>(checkpoint_));
  }

  // Does what is due, and returns how long it can be left alone.
  Nanoseconds tick() {
    process_.refresh_if_free(labels_);
    const Nanoseconds now = steady_ns();
    const Nanoseconds look_every =
        stall_ > 0 ? std::min<Nanoseconds>(stall_ / 8, 5'000'000'000) : 5'000'000'000;
    if (now >= next_look_) {
      next_look_ = now + look_every;
      look_for_progress();
      if (stall_ > 0 && !stalled_ && now - last_progress_ >= stall_) report_stall();
    }
    if (checkpoint_ > 0 && now >= next_checkpoint_) {
      if (has_something_to_tell()) save("checkpoint");
      next_checkpoint_ = std::max(next_checkpoint_ + checkpoint_, steady_ns());
    }
    return (checkpoint_ > 0 ? std::min(next_look_, next_checkpoint_) : next_look_) - steady_ns();
  }

  void save_for_good(std::string_view reason) {
    if (!has_something_to_tell()) return;
    keep_file_ = true;
    reason_ = reason;
    save(reason);
    // Later saves replace the file, and must not erase this.
    const std::string idle = duration_text(static_cast<double>(steady_ns() - last_progress_));
    process_.problems.add(own_problems_,
                          reason_ == "stall" ? problem::earlier_stall : problem::earlier_signal,
                          {reason_, " in ", open_path_, ", after ", idle, " without progress."});
  }

  void on_exit(int status) {
    if (status != 0) {
      look_for_progress();
      if (reason_.empty()) save_for_good(concat({"exit(", status, ")"}));
    }
    if (keep_file_ || path_.empty()) return;
    ::unlink(path_.c_str());
    for (SavedOnSignal* each = rescuables(); each != nullptr; each = each->next_rescuable)
      each->discard_rescued();
    ::rmdir(folder_of(path_).c_str());  // fails unless this was the last file
    path_.clear();
  }

 private:
  SavedOnSignal* rescuables() const {
    return process_.saved_on_signal.load(std::memory_order_acquire);
  }

  void look_for_progress() {
    const Progress progress = progress_of(process_.recorder);
    if (std::exchange(progress_, progress) == progress) return;
    last_progress_ = steady_ns();
    stalled_ = false;
    reason_.clear();
  }

  Naming naming() const {
    const Identity& self = process_.self;
    return {self,
            !name_.empty()                ? name_
            : !labels_.bound_name.empty() ? labels_.bound_name
                                          : self.program,
            saves_, self.rank()};
  }

  // A wrapper script, or a child that has inherited the variable, has nothing to tell.
  bool is_bystander() const {
    return process_.recorder.lanes() == nullptr && labels_.metadata.count("comm.ranks") == 0;
  }

  // Brings the facts and the progress up to date for a save.
  bool has_something_to_tell() {
    process_.refresh_if_free(labels_);
    look_for_progress();
    return !is_bystander();
  }

  void report_stall() {
    if (is_bystander()) return;
    constexpr int max_reporters = 8;
    stalled_ = true;
    save_for_good("stall");
    const JobFolder folder{settings_, naming()};
    if (process_.self.world_size() > max_reporters &&
        !folder.claim(concat({"stall ", ++stalls_}), max_reporters))
      return;
    warn(concat({"rank ", process_.self.rank(), " on ", process_.self.host, ": no progress for ",
                 duration_text(static_cast<double>(steady_ns() - last_progress_)), " in ",
                 open_path_, ". The job goes on; see: ranklap where ", folder.path()}));
  }

  void save(std::string_view reason) {
    Recorded recording{take_snapshot(process_.recorder), process_.recorder.clock};
    keep_since(recording, base_);
    const Nanoseconds idle = steady_ns() - last_progress_;
    count_untimed_calls_as_open_for(
        recording, static_cast<Ticks>(static_cast<double>(idle) / recording.ns_per_tick));
    Profile profile = process_.profile_of(recording, base_.ticks, view_, settings_, labels_);
    ++saves_;
    const Naming named = naming();
    profile.name = named.name;
    profile.flush = saves_;
    profile.reason = reason_.empty() ? reason : reason_;  // a checkpoint does not hide a stall
    profile.measures["watchdog.idle"] = measure_of("ns", idle, named.rank);
    process_.add_problems(profile, own_problems_);
    finish_merge(profile);
    open_path_ = open_path_text(profile);

    const JobFolder folder{settings_, named};
    const std::string path = folder.file("", ".watchdog.json");
    // A checkpoint that cannot be written says so once, and does not fill stderr ever after.
    if (failed_ && reason == "checkpoint" && check_place(path) != 0) return;
    folder.make();
    failed_ = !deliver({-1, path}, profile_json(profile), own_, process_.self);
    if (!failed_) {
      if (!path_.empty() && path_ != path) ::unlink(path_.c_str());  // binding has renamed the rank
      path_ = path;
    }
    for (SavedOnSignal* each = rescuables(); each != nullptr; each = each->next_rescuable)
      each->rescue(folder);
  }

  Process& process_;
  const Settings settings_;
  const View view_;
  const std::string name_;
  const Nanoseconds stall_;
  const Nanoseconds checkpoint_;
  Labels labels_;
  Snapshot base_;
  Progress progress_;
  Nanoseconds last_progress_ = 0;
  Nanoseconds next_look_ = 0;
  Nanoseconds next_checkpoint_ = 0;
  bool stalled_ = false;
  int stalls_ = 0;
  std::int64_t saves_ = 0;
  std::string reason_;  // of the last stall or signal, until the rank moves on
  std::string open_path_;
  const ProblemList::Scope own_problems_ = process_.problems.new_scope();
  std::string path_;
  OwnFiles own_;
  bool keep_file_ = false;
  bool failed_ = false;
};

class Watchdog final : public Channel {
 public:
  explicit Watchdog(const ChannelSetup& setup)
      : process_(setup.process), watch_(setup), grace_(setup.settings.signal_grace) {}
  ~Watchdog() override {
    if (!process_.self.is_forked_child()) guarded([&] { watch_.on_exit(0); });
  }

  void start() override {
    SaveRequests& requests = SignalHandlers::requests();
    if (requests.listener != 0) {
      warn(process_.self, "a watchdog is running already; left out the second.");
      return;
    }
    watch_.begin();
    stopping_ = false;
    started_ = steady_ns();
    awaits_open_mpi_ = awaits_open_mpi_ && global_symbol("ompi_mpi_comm_world") != nullptr;
    running_ = start_thread(thread_, run, this);
    if (!running_) {
      warn(process_.self, "cannot start the watchdog's thread; going on without it.");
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
    requests.doorbell.ring();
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
    // Another thread holds a signal that would have ended the process by now. Let it.
    const Nanoseconds until = steady_ns() + grace_ + SignalHandlers::longest_save;
    while (was_running && SignalHandlers::requests().dying && steady_ns() < until)
      sleep_for(10'000'000);
    stop();
    watch_.on_exit(was_running ? status : 0);
  }

 private:
  void install_handlers() {
    constexpr Nanoseconds longest_mpi_init = 60'000'000'000;
    const std::unique_lock<std::mutex> lock{install_mutex_, std::try_to_lock};
    if (lock.owns_lock())
      SignalHandlers::install(awaits_open_mpi_ && steady_ns() - started_ < longest_mpi_init);
  }

  // Whether main has ended with pthread_exit and all other threads have ended too. The process
  // exits only once this one does.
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
    static_cast<Watchdog*>(self)->keep_watch();
    return nullptr;
  }

  void keep_watch() noexcept {
    SaveRequests& requests = SignalHandlers::requests();
    for (;;) {
      const bool last = stopping_;
      Nanoseconds rest = 0;
      if (const unsigned asked = requests.asked; asked != requests.served) {
        guarded([&] { watch_.save_for_good(requests.cause.load()->name); });
        requests.served = asked;
      }
      if (last || is_last_thread()) break;
      guarded([&] { rest = watch_.tick(); });
      // Programs mostly install their own handlers early, so look for those often at first.
      install_handlers();
      const Nanoseconds check_handlers =
          std::clamp<Nanoseconds>((steady_ns() - started_) / 16, 5'000'000, 500'000'000);
      requests.doorbell.wait(std::clamp<Nanoseconds>(rest, 1'000'000, check_handlers));
    }
  }

  Process& process_;
  Watch watch_;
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
