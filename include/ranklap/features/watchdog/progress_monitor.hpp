// Detects stalls, and saves the rank's profile with each thread's open regions.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/watchdog/death_notice.hpp>
#include <ranklap/features/watchdog/long_iterations.hpp>
#include <ranklap/features/watchdog/mpi_progress.hpp>
#include <ranklap/features/watchdog/save_file.hpp>
#include <ranklap/features/watchdog/thread_inspector.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/system/mpi_run.hpp>

namespace ranklap::detail {

// Formats the first thread's open regions, as in "main > solve > MPI_Recv (from 3, tag 7)".
// `mpi_call` is the pending call, which is a region only with profile.mpi.
inline std::string open_path_text(const Profile& profile, const std::string& mpi_call) {
  if (profile.stacks.empty()) return mpi_call.empty() ? "no region" : mpi_call;
  constexpr std::size_t most = 12;
  const std::vector<Frame>& frames = profile.stacks.front().frames;
  const std::size_t first = frames.size() - std::min(frames.size(), most);
  std::string text = first > 0 ? "..." : "";
  for (std::size_t i = first; i < frames.size(); ++i)
    append(text, {i == 0 ? "" : " > ", frames[i].name});
  if (!frames.back().detail.empty()) append(text, {" (", frames.back().detail, ")"});
  if (!mpi_call.empty() && !starts_with(frames.back().name, "MPI_"))
    append(text, {" > ", mpi_call});
  return text;
}

// While the watchdog's thread runs, no other thread uses its ProgressMonitor.
class ProgressMonitor {
 public:
  explicit ProgressMonitor(const ChannelSetup& setup)
      : process_(setup.process),
        settings_(setup.settings),
        view_(process_.view_of(settings_)),
        name_(setup.manager_name),
        manager_problems_(setup.manager_problems),
        stall_(settings_[option::stall]),
        checkpoint_(settings_[option::checkpoint]) {}

  ~ProgressMonitor() { process_.problems.forget(own_problems_); }

  void begin() {
    metadata_ = process_.metadata();
    start_snapshot_ = take_snapshot_within(process_.recorder, Extremes::leave,
                                           {memory_budget.room(Priority::high)});
    notice_.emplace(process_.self, JobFolder{settings_, naming()});
    last_progress_ = last_seen_ = steady_ns();
    // Multiples of the golden ratio spread any number of ranks evenly over the interval.
    const double phase = 1 - std::fmod(0.6180339887 * (process_.self.rank() + 1), 1.0);
    next_checkpoint_ =
        last_progress_ + static_cast<Nanoseconds>(phase * static_cast<double>(checkpoint_));
    constexpr Nanoseconds shortest = 80'000'000;
    // At a stall, the amounts must not reach back to before it.
    const Nanoseconds interval = std::min(settings_[option::activity_interval],
                                          stall_ > 0 ? stall_ - stall_ / 8 : INT64_MAX);
    activity_ = std::make_shared<ActivitySampler>(std::max(interval, shortest));
  }

  // It exists from begin() on.
  ActivitySampler& activity() { return *activity_; }

  // Checks for a stall and saves a checkpoint if either is due. Returns the time until the next is.
  Nanoseconds poll() {
    const Nanoseconds now = discount_suspension();
    // The program's threads may be held in the handler, which says nothing about the job.
    if (SaveRequests::get().holds_fatal_signal) return check_interval_;
    if (now >= next_check_) {
      next_check_ = now + check_interval_;
      check_for_stalls(now);
    } else if (now >= next_progress_check_) {
      check_progress();
    } else {
      mpi_.check();
    }
    if (checkpoint_ > 0 && now >= next_checkpoint_) {
      check_progress();
      if (!has_saved_death_) save("checkpoint");
      next_checkpoint_ = std::max(next_checkpoint_ + checkpoint_, steady_ns());
    }
    const Nanoseconds next =
        checkpoint_ > 0 ? std::min(next_check_, next_checkpoint_) : next_check_;
    return std::min(next - steady_ns(), mpi_.longest_between_checks());
  }

  // Nothing replaces the save of a death, not even the launcher's SIGTERM.
  void save_and_keep(std::string_view reason) {
    if (has_saved_death_) return;
    const MemoryReserve::InUse reserve;
    check_progress();
    keep_tentative_save();
    keep_file_ = true;
    reason_ = reason;
    heartbeat_.ask();
    save(reason);
    // Later saves replace the file, so the event is also recorded as a problem, which they keep.
    const std::string idle = duration_text(static_cast<double>(steady_ns() - last_progress_));
    process_.problems.add(own_problems_,
                          reason_ == "stall" ? problem::earlier_stall : problem::earlier_signal,
                          {reason_, " in ", open_path_, ", after ", idle, " without progress."});
  }

  // Saves a checkpoint that stays after a normal end.
  void keep_checkpoint() {
    if (has_saved_death_) return;
    check_progress();
    keep_file_ = true;
    save("checkpoint", Traces::leave);
  }

  // Saves a new death, and withdraws a fault that the program has recovered from.
  void follow_death() {
    const DeathRecord now = Deaths::current(has_outlived_fault() ? notice_->death().unix_ns : 0);
    const bool is_new = now.unix_ns != notice_->death().unix_ns;
    if (!now.exists()) return is_new ? withdraw_fault() : void();
    const bool was_certain = !is_new && notice_->death().is_certain;
    notice_->follow(now);
    if (is_new) guarded([&] { save_death(now); });
    if (!now.is_certain || was_certain) return;
    keep_file_ = keep_file_ || tentative_;
    keep_tentative_save();
    notice_->finish();
  }

  void on_exit(int status) {
    if (tentative_) withdraw_fault();
    if (keep_file_ && status == 0 && !has_saved_death_) {
      check_progress();
      // A handler that exits has ended the rank where the signal found it.
      if (reason_.empty() || reason_ == "stall" || reason_ == "SIGUSR1")
        file_.add_outcome(SaveOutcome::finished);
    }
    if (!keep_file_) remove_files();
  }

 private:
  enum class Traces { save, leave };

  // A save is tentative while the program may yet recover from the fault.
  struct Tentative {
    std::string earlier_reason;
    Nanoseconds saved_at = 0;
  };

  void save_death(const DeathRecord& death) {
    check_progress();
    // A rank that was asked to end and does so has its place in the save for that signal.
    if (death.order == DeathOrder::after_signal && death.signal == 0 &&
        (!reason_.empty() || death.reason.view() == "exit(0)"))
      return;
    has_saved_death_ = false;
    if (death.is_certain) {
      save_and_keep(death.reason.view());
    } else {
      if (!tentative_) {
        tentative_ = Tentative{reason_};
        file_.set_aside();
      }
      tentative_->saved_at = steady_ns();
      save(reason_ = death.reason.view());
    }
    has_saved_death_ = true;
  }

  // A handler that is ending the process may take seconds, in which other threads go on. One that
  // has left by siglongjmp no longer blocks its signal.
  bool has_outlived_fault() {
    constexpr Nanoseconds longest_handler = 10'000'000'000;
    if (!tentative_) return false;
    check_progress();
    const Nanoseconds progressed = last_progress_ - tentative_->saved_at;
    if (progressed > longest_handler) return true;
    const DeathRecord& fault = notice_->death();
    return fault.handler_blocks_signal &&
           (progressed > 0 || steady_ns() - tentative_->saved_at > longest_handler) &&
           !has_signal(number_after(proc_text(thread_file(fault.thread, "status")), "SigBlk:", 16),
                       fault.signal);
  }

  // Leaves the files as they were before the fault.
  void withdraw_fault() {
    notice_->withdraw();
    has_saved_death_ = false;
    if (!tentative_) return;
    has_recovered_from_fault_ = true;
    if (!reason_.empty()) reason_ = tentative_->earlier_reason;
    if (!file_.put_back() && !keep_file_) remove_files();
    keep_tentative_save();
  }

  void keep_tentative_save() {
    file_.drop_earlier();
    tentative_.reset();
  }

  void remove_files() {
    if (!file_.exists()) return;
    for (SavedOnSignal* item = items_to_save(); item != nullptr; item = item->next_to_save)
      item->remove_saved_file();
    file_.remove();
  }

  SavedOnSignal* items_to_save() const {
    return process_.saved_on_signal.load(std::memory_order_acquire);
  }

  // Returns the shorter of two times, of which 0 stands for none.
  static Nanoseconds shorter_of(Nanoseconds a, Nanoseconds b) {
    return a > 0 && b > 0 ? std::min(a, b) : std::max(a, b);
  }

  bool has_regions_or_mpi_calls() const {
    return process_.recorder.lanes() != nullptr || mpi_.has_called_mpi();
  }

  void check_for_stalls(Nanoseconds now) {
    if (has_saved_death_) return;
    check_progress();
    const Nanoseconds idle = now - last_progress_;
    if (stall_ > 0 && !stalled_ && idle >= stall_ && !mpi_.delays_stall(idle)) report_stall();
    if (iteration_stall_ > 0) {
      const auto found =
          iterations_.check(process_.recorder, now - suspended_ns_, iteration_stall_);
      if (found && !stalled_) report_long_iteration(*found);
    }
    // Ranks stall at different times. Saving again lets their files show one moment.
    if ((stalled_ || iterations_.any_is_open()) && !file_.has_failed() &&
        now - last_save_ >= repeat_)
      save("stall", Traces::leave);
    if (file_shows_pause_ && last_progress_ > last_save_ && !iterations_.any_is_open() &&
        !tentative_)
      file_.add_outcome(SaveOutcome::resumed);
  }

  // Returns the time. This thread wakes often, so a long gap shows that the process was stopped, as
  // when a scheduler suspends the job. That time does not count towards a stall.
  Nanoseconds discount_suspension() {
    const Nanoseconds now = steady_ns();
    const Nanoseconds longest =
        std::clamp<Nanoseconds>(2 * check_interval_, 20'000'000, 1'000'000'000);
    const Nanoseconds stopped = now - std::exchange(last_seen_, now) - longest;
    if (stopped <= 0 || stalled_) return now;
    suspended_ns_ += stopped;
    last_progress_ = std::min(last_progress_ + stopped, now);
    return now;
  }

  void check_progress() {
    const Nanoseconds now = discount_suspension();
    const Nanoseconds cpu_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    const Progress progress = mpi_.progress(process_.recorder);
    // With no regions and no watched MPI calls, using any CPU time or moving any byte is progress.
    const std::uint64_t steps = has_regions_or_mpi_calls() ? 0 : activity_->active_steps();
    const bool was_active = std::exchange(active_steps_, steps) != steps;
    // With very many paths, this still takes at most a thousandth of a core.
    next_progress_check_ = now + 1000 * (cpu_time(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    const bool was_saved = !reason_.empty();
    if (!(std::exchange(progress_, progress) == progress) || was_active) note_progress();
    heartbeat_.is_polling = mpi_.is_polling();
    heartbeat_.is_stalled = stalled_ || iterations_.any_is_open();
    heartbeat_.last_progress = last_progress_;
    heartbeat_.last_check = now;
    if (was_saved && reason_.empty()) heartbeat_.ask();  // The save is now out of date.
  }

  void note_progress() {
    const Nanoseconds paused = heartbeat_.last_check - last_progress_;
    if (!std::exchange(was_starting_, heartbeat_.phase == HeartbeatPhase::starting))
      heartbeat_.longest_idle_ns = std::max(heartbeat_.longest_idle_ns.load(), paused);
    last_progress_ = steady_ns();
    stalled_ = false;
    reason_.clear();
  }

  Naming naming() const {
    return {process_.self, process_.report_name(name_, metadata_), saves_, process_.self.rank()};
  }

  void report_stall() {
    if (!has_regions_or_mpi_calls()) {
      activity_->refresh();  // The sampler may be behind.
      if (activity_->active_steps() != active_steps_) return;
    }
    heartbeat_.is_stalled = stalled_ = true;
    save_and_keep("stall");
    warn_of_stall(concat(
        {"no progress for ", duration_text(static_cast<double>(steady_ns() - last_progress_))}));
  }

  void report_long_iteration(const LongIterations::Found& iteration) {
    const std::string event = concat({"one iteration of ", iteration.loop, " has lasted ",
                                      duration_text(static_cast<double>(iteration.open_ns))});
    keep_tentative_save();
    keep_file_ = true;
    heartbeat_.is_stalled = true;
    heartbeat_.ask();
    save("stall");
    process_.problems.add(own_problems_, problem::earlier_stall, {event, ", in ", open_path_, "."});
    warn_of_stall(event + ", now");
  }

  void warn_of_stall(const std::string& event) {
    constexpr int max_reporters = 8;
    const JobFolder folder{settings_, naming()};
    if (process_.self.world_size() > max_reporters &&
        !folder.try_become_reporter(concat({"stall ", ++stalls_}), max_reporters))
      return;
    warn(concat({"rank ", process_.self.rank(), " on ", process_.self.host, ": ", event, " in ",
                 open_path_, ". The job goes on; see: ranklap where ", shell_word(folder.path())}));
  }

  // If MPI was initialised without the wrappers, what they know would mislead.
  void add_mpi_activity(Profile& profile) const {
    const bool is_known =
        mpi_.has_called_mpi() || (process_.self.world_size() > 1 && !MpiRun::has_begun());
    if (is_known && !try_with_memory([&] { profile.mpi = MpiProgressCheck::activity(); }))
      mark_as_shortened(profile, 1, Shortage::out_of_memory, process_.self.rank());
  }

  void add_process_state(Profile& profile, const Snapshot& recording, bool is_stall) {
    const int rank = process_.self.rank();
    const auto inspect = [&] {
      ThreadInspector inspector{process_, settings_, *activity_};
      profile.process =
          inspector.inspect(recording, settings_[option::stack_timeout] / (is_stall ? 1 : 10));
      profile.process->stall_ns = stall_;
      profile.process->longest_idle_ns = heartbeat_.longest_idle_ns;
      profile.process->death = notice_->for_save();
      profile.process->next_save_ns = shorter_of(checkpoint_, repeat_);
      if (const std::string text = inspector.problem_text(); !text.empty())
        add_problem(profile.problems, {problem::stack_signal, 1, text, rank});
    };
    if (try_with_memory(inspect, spare_bytes)) return;
    profile.process.reset();
    mark_as_shortened(profile, 1, Shortage::out_of_memory, rank);
  }

  void save(std::string_view reason, Traces traces = Traces::save) {
    const MemoryReserve::InUse reserve;
    process_.refresh_if_free(metadata_);
    last_save_ = steady_ns();
    CalibratedSnapshot recording{recording_since(process_.recorder, start_snapshot_),
                                 process_.recorder.clock};
    const Nanoseconds idle = steady_ns() - last_progress_;
    count_untimed_calls_as_open_for(
        recording, static_cast<Ticks>(static_cast<double>(idle) / recording.ns_per_tick));
    Profile profile =
        process_.profile_of(recording, start_snapshot_.ticks, view_, settings_, metadata_);
    add_process_state(profile, recording, reason == "stall");
    add_mpi_activity(profile);
    MpiProgressCheck::add_to_save({profile, view_});
    ++saves_;
    const Naming named = naming();
    profile.name = named.name;
    profile.flush = saves_;
    profile.reason = reason_.empty() ? reason : reason_;  // A checkpoint does not hide a stall.
    profile.measures["watchdog.idle"] = measure_of("ns", idle, named.rank);
    process_.add_problems(profile, manager_problems_);
    process_.add_problems(profile, own_problems_);
    open_path_ = open_path_text(profile, MpiProgressCheck::call_text());

    const JobFolder folder{settings_, named};
    const std::string path = folder.file("", ".watchdog.json");
    // A checkpoint that cannot be written is reported once, so that it does not flood stderr.
    if (file_.has_failed() && reason == "checkpoint" && check_writable(path) != 0) return;
    if (file_.write(path, report_text(profile, named.rank, profile_json), process_.self)) {
      file_shows_pause_ =
          profile.reason == "stall" || (profile.reason == "SIGUSR1" && idle > 500'000'000);
    }
    // Traces are slow to write, so they are left out for a program that recovers from faults.
    if (traces == Traces::leave || (tentative_ && has_recovered_from_fault_)) return;
    for (SavedOnSignal* item = items_to_save(); item != nullptr; item = item->next_to_save)
      item->save(folder);
  }

  Process& process_;
  const Settings settings_;
  const View view_;
  const std::string name_;
  const ProblemList::Scope manager_problems_;
  const Nanoseconds stall_;
  const Nanoseconds iteration_stall_ = settings_[option::stall_iteration];
  const Nanoseconds checkpoint_;
  const Nanoseconds repeat_ = shorter_of(stall_, iteration_stall_);
  const Nanoseconds check_interval_ = shorter_of(repeat_ / 8, 5'000'000'000);
  MpiProgressCheck mpi_{settings_};
  HeartbeatRequests& heartbeat_ = HeartbeatRequests::get();
  LongIterations iterations_;
  Nanoseconds last_save_ = 0;
  std::shared_ptr<ActivitySampler> activity_;
  std::uint64_t active_steps_ = 0;
  ProcessMetadata metadata_;
  Snapshot start_snapshot_;
  Progress progress_;
  Nanoseconds last_progress_ = 0;
  Nanoseconds last_seen_ = 0;
  Nanoseconds suspended_ns_ = 0;
  Nanoseconds next_check_ = 0;
  Nanoseconds next_progress_check_ = 0;
  Nanoseconds next_checkpoint_ = 0;
  bool stalled_ = false;
  bool was_starting_ = false;  // in MPI_Init, at the last progress
  int stalls_ = 0;
  std::int64_t saves_ = 0;
  std::string reason_;  // the last stall or signal, until the rank makes progress
  std::string open_path_;
  const ProblemList::Scope own_problems_ = process_.problems.new_scope();
  SaveFile file_;
  bool file_shows_pause_ = false;  // so that the command could take it for a hang
  std::optional<Tentative> tentative_;
  std::optional<DeathNotice> notice_;  // It exists from begin() on.
  bool has_saved_death_ = false;
  bool has_recovered_from_fault_ = false;
  bool keep_file_ = false;
};

}  // namespace ranklap::detail
