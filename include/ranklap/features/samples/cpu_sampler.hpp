// The CpuSampler takes the samples of profile.samples. A timer on each thread's CPU clock sends a
// borrowed signal, whose handler counts the interrupted instruction and its callers under the
// innermost region.
//
// A thread is sampled from its first region on. Under `ranklap run`, the preload library reports
// every new thread, so all are sampled from their start.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>
#include <string>
#include <utility>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/samples/build_samples.hpp>
#include <ranklap/features/samples/options.hpp>
#include <ranklap/features/samples/sampled_thread.hpp>
#include <ranklap/system/borrowed_signal.hpp>
#include <ranklap/system/memory_maps.hpp>
#include <ranklap/system/spare_stacks.hpp>

namespace ranklap::detail {

class CpuSampler final : public Service {
 public:
  explicit CpuSampler(Process& process) : process_(process) {}

  void start() override { instance_ = this; }

  // Of the channels that want samples, the one with the shortest interval decides.
  void follow(const std::vector<const Settings*>& running) override {
    const Settings* wanted = nullptr;
    std::size_t channels = 0;
    for (const Settings* settings : running) {
      if (!(*settings)[option::profile_samples]) continue;
      ++channels;
      if (wanted == nullptr ||
          (*settings)[option::sample_interval] < (*wanted)[option::sample_interval])
        wanted = settings;
    }
    if (wanted == nullptr && !is_wanted_) return;
    const Lock lock{mutex_};
    const bool has_new_channel = channels > std::exchange(channels_, channels);
    if (wanted == nullptr) {
      is_wanted_ = false;
      is_running_ = false;
      return give_back_signal();
    }
    interval_ = (*wanted)[option::sample_interval];
    // A channel that starts late in a long run may not run for long.
    if (has_new_channel)
      for_each_thread([&](SampledThread& thread) { thread.return_to_interval(interval_); });
    if (is_wanted_.exchange(true) || !can_start(*wanted)) return;
    is_running_ = true;
    add_existing_threads();
  }

  void on_new_lane(const ThreadLane& lane) override {
    if (!is_wanted_) return;
    const Lock lock{mutex_};
    print_problem();
    check_signal();
    add_this_thread(&lane);
  }

  void before_report() override { check_signal(); }

  void add_to(Profile& profile, const Snapshot& recording, const View& view,
              const Settings& settings) const override {
    if (!settings[option::profile_samples]) return;
    SampleBuilder{profile, view}.build(process_.recorder.cpu_samples, recording.cpu_samples);
  }

  bool records_without_regions() const noexcept override { return is_wanted_; }

  // The process that `ranklap run` became reports, unless it is a script whose children did the
  // work.
  bool wants_report_at_exit() const noexcept override {
    if (!is_wanted_ || !is_process_of_run_command()) return false;
    rusage children{};
    ::getrusage(RUSAGE_CHILDREN, &children);
    const auto ns = [](timeval time) { return time.tv_sec * 1'000'000'000 + time.tv_usec * 1000; };
    if (cpu_time(CLOCK_PROCESS_CPUTIME_ID) > ns(children.ru_utime) + ns(children.ru_stime))
      return true;
    if (process_.self.rank() != 0 || process_.recorder.lanes() != nullptr) return false;
    write_to_stream(STDERR_FILENO,
                    "ranklap: the command's children did the work, and a child has a profile only "
                    "if it calls MPI or enters a region. To sample another, put `ranklap run` "
                    "straight before it.\n");
    return false;
  }

  // The preload library calls this as it is loaded, after the runtime has started.
  static const ThreadHooks* sample_all_threads() noexcept {
    CpuSampler* const self = instance_;
    if (self == nullptr) return nullptr;
    guarded([&] {
      const Lock lock{self->mutex_};
      self->samples_all_threads_ = true;
      if (self->is_running_) self->add_existing_threads();
    });
    return &hooks;
  }

  // Runs the program's call of sigaction or signal, which finds the signal as it would be without
  // ranklap. If the program takes it, sampling moves to another.
  template <class Call>
  static void with_programs_action(int number, const Call& call) noexcept {
    CpuSampler* const self = instance_;
    if (self == nullptr || number != self->signal_number_ || !is_sampling()) return call();
    const Lock lock{self->mutex_};
    self->give_back_signal();
    call();
    guarded([&] { self->move_to_another_signal(); });
  }

  // A signal that stayed pending would reach sigwait, or interrupt the ppoll that unblocks it.
  static void before_mask_change(int how, const void* set) noexcept {
    const CpuSampler* const self = instance_;
    const int number = self == nullptr || set == nullptr ? 0 : self->signal_number_.load();
    if (number == 0) return;
    const bool is_listed = sigismember(static_cast<const sigset_t*>(set), number) == 1;
    SampledThread* const thread =
        is_listed || how == SIG_SETMASK ? self->find(this_thread_id()) : nullptr;
    if (thread == nullptr) return;
    const int error = errno;
    thread->blocks_signal = is_listed && how != SIG_UNBLOCK;
    thread->blocks_signal ? thread->pause() : thread->resume();
    errno = error;
  }

 private:
  // Only this tells that the program has taken the signal without passing through the wrappers.
  void check_signal() {
    if (signal_number_ == 0) return;
    const Lock lock{mutex_};
    if (!signal_ || signal_->has_our_handler()) return;
    note_problem(concat({"the program replaced the handler of signal ", signal_->number(),
                         ", which profile.samples had borrowed, so samples are missing from then "
                         "on. Set up signals before the first region, or use `ranklap run`."}));
    give_back_signal();
    move_to_another_signal();
  }

  bool can_start(const Settings& settings) {
    const auto places = static_cast<std::size_t>(settings[option::sample_max_addresses]);
    if (!cpu_timers_spare_system_calls()) {
      const bool is_allowed = settings[option::sample_signal] == "always";
      note_problem(
          concat({"on this kernel, the signal of profile.samples could interrupt a system "
                  "call; ",
                  is_allowed ? "sent it all the same, since sample.signal=always is set."
                             : "took no samples. Set sample.signal=always to accept that "
                               "risk."}));
      if (!is_allowed) return false;
    }
    if (process_.code_mappings.reserve(std::min<std::size_t>(places, INT_MAX) * 2) &&
        process_.recorder.cpu_samples.reserve(places))
      return true;
    note_problem("there is no memory for profile.samples; took no samples. Raise max_memory.");
    return false;
  }

  // Only a thread itself can give itself a stack for signals.
  void add_existing_threads() {
    const auto add = [&](int thread, const ThreadLane* lane) {
      if (thread == this_thread_id()) return add_this_thread(lane);
      if (find(thread) == nullptr && has_small_stack(thread)) return;
      add_thread(thread, number_after(proc_text(thread_file(thread, "status")), "SigBlk:", 16),
                 lane);
    };
    if (samples_all_threads_) {
      for (const int thread : thread_ids()) add(thread, nullptr);
    }
    for (const ThreadLane* lane = process_.recorder.lanes(); lane != nullptr; lane = lane->next) {
      if (relaxed(lane->owner) != nullptr) add(static_cast<int>(relaxed(lane->os_thread)), lane);
    }
  }

  void add_this_thread(const ThreadLane* lane) {
    if (!is_running_) return;
    add_signal_stack();
    add_thread(this_thread_id(), blocked_on_this_thread(), lane);
  }

  void add_thread(int id, SignalMask blocked, const ThreadLane* lane) {
    if (!is_running_) return;
    if (!signal_ && !borrow_signal(blocked)) return;
    SampledThread* thread = find(id);
    if (thread == nullptr) thread = new_thread(id);
    if (thread == nullptr) return;
    if (lane != nullptr) thread->lane = lane;
    thread->blocks_signal = has_signal(blocked, signal_number_);
    start_timer(*thread);
  }

  void start_timer(SampledThread& thread) {
    if (thread.create_timer(signal_number_)) return thread.resume();
    const Errno error = errno;
    if (thread.has_ended()) return;
    note_problem(
        concat({"the kernel gave profile.samples no timer for a thread (", errno_text(error),
                "); took no samples of it. `ulimit -i` or a container's rules may forbid "
                "timer_create."}));
  }

  // Passing 0 finds a free object. The acquire pairs with the release in new_thread().
  SampledThread* find(int id) const noexcept {
    SampledThread* thread = threads_.load(std::memory_order_acquire);
    while (thread != nullptr && thread->id != id) thread = thread->next;
    return thread;
  }

  template <class Visit>
  void for_each_thread(const Visit& visit) const {
    for (SampledThread* thread = threads_; thread != nullptr; thread = thread->next) {
      if (thread->id != 0) visit(*thread);
    }
  }

  SampledThread* new_thread(int id) {
    if (++added_threads_ > live_threads_) free_ended_threads();
    SampledThread* thread = find(0);
    if (thread == nullptr) {
      void* const memory = memory_budget.allocate(sizeof(SampledThread), Priority::normal);
      if (memory == nullptr) return nullptr;
      thread = new (memory) SampledThread;
      if (void* const room = memory_budget.allocate(sizeof(StackWalker), Priority::low))
        thread->walker = new (room) StackWalker;
      thread->next = threads_;
      threads_.store(thread, std::memory_order_release);
    }
    thread->reuse_for(id, interval_ / 2);
    return thread;
  }

  // This runs whenever the number of threads may have doubled, so it costs little for each.
  void free_ended_threads() {
    added_threads_ = live_threads_ = 0;
    for_each_thread([&](SampledThread& thread) {
      if (thread.has_ended()) {
        thread.delete_timer();
        thread.id = 0;
      } else {
        ++live_threads_;
      }
    });
  }

  bool borrow_signal(SignalMask blocked) {
    signal_number_ = signal_.emplace(handler_on_spare_stack<take_sample>(), blocked).number();
    if (signal_number_ == 0) {
      signal_.reset();
      note_problem(
          "the program uses or blocks SIGURG and every real-time signal, and profile.samples needs "
          "one; took no samples while that was so. Leave one of them alone.");
      return false;
    }
    return true;
  }

  // A thread that blocked the last signal is taken to block the new one too.
  void move_to_another_signal() {
    if (is_running_ && borrow_signal(0))
      for_each_thread([&](SampledThread& thread) { start_timer(thread); });
  }

  void give_back_signal() noexcept {
    signal_number_ = 0;
    for_each_thread([](SampledThread& thread) { thread.delete_timer(); });
    signal_.reset();
  }

  // A wrapper script has no lane, so only the program that it starts prints the problem.
  void note_problem(const std::string& message) {
    if (process_.problems.add(ProblemList::whole_process, problem::sample_signal, {message}) ==
        nullptr)
      return;
    unprinted_problem_ = message;
    if (process_.recorder.lanes() != nullptr) print_problem();
  }

  void print_problem() {
    if (!unprinted_problem_.empty() && process_.self.rank() == 0) warn(unprinted_problem_);
    unprinted_problem_.clear();
  }

  static void take_sample(int number, siginfo_t* info, void* context) noexcept {
    CpuSampler& self = *instance_;
    SampledThread* thread = self.threads_.load(std::memory_order_acquire);
    while (thread != nullptr && thread != info->si_value.sival_ptr) thread = thread->next;
    if (info->si_code != SI_TIMER || thread == nullptr) {
      return BorrowedSignal::take_default_action(number);
    }
    const Registers registers = registers_of(*static_cast<const ucontext_t*>(context));
    thread->take_due_samples(self.interval_, [&](std::uint64_t samples, std::uint64_t cpu_ns) {
      self.count(*thread, registers, {samples, cpu_ns});
    });
  }

  void count(SampledThread& thread, const Registers& registers,
             CpuSampleTotals::Total due) noexcept {
    const CodeMapping* const mapping = process_.code_mappings.find(registers.back());
    SampledCallers callers;
    if (mapping != nullptr && thread.walker != nullptr)
      callers = thread.walker->walk(registers, *mapping, process_.code_mappings);
    // A thread that is about to end has given its lane to others.
    const ThreadLane* const lane = thread.lane;
    const bool has_lane = lane != nullptr && relaxed(lane->owner) == this_thread();
    process_.recorder.cpu_samples.add(
        {has_lane ? static_cast<const PathNode*>(relaxed(lane->current)) : nullptr, mapping,
         registers.back(), thread.id == process_.self.pid,
         thread.walker != nullptr ? SampledPlace::cut : SampledPlace::left_out},
        callers, due.count, due.cpu_ns);
  }

  // A child of fork or vfork has no timers, and must leave the parent's data alone. A sanitizer
  // whose wrappers come first has yet to set up the thread that the preload library would report.
  static bool is_sampling() noexcept {
    const CpuSampler& self = *instance_;
    return self.is_running_ && ::getpid() == self.process_.self.pid && SignalActions::are_wrapped();
  }

  static void on_thread_start() noexcept {
    CpuSampler& self = *instance_;
    guarded([&] {
      const Lock lock{self.mutex_};
      self.add_this_thread(nullptr);
    });
  }

  static constexpr ThreadHooks hooks{is_sampling, on_thread_start};
  static inline std::atomic<CpuSampler*> instance_{nullptr};

  Process& process_;
  // Signal handlers read these.
  std::atomic<bool> is_wanted_{false};
  std::atomic<bool> is_running_{false};
  std::atomic<int> signal_number_{0};
  std::atomic<Nanoseconds> interval_{1};
  std::atomic<SampledThread*> threads_{nullptr};

  Mutex mutex_;  // guards the rest, and all changes to the above
  std::optional<BorrowedSignal> signal_;
  bool samples_all_threads_ = false;
  std::size_t channels_ = 0;       // that want samples
  std::size_t live_threads_ = 0;   // after the last search for ended ones
  std::size_t added_threads_ = 0;  // since that search
  std::string unprinted_problem_;
};

constexpr void add_samples(Registry& registry) {
  registry.add_options(option::profile_samples, option::sample_interval,
                       option::sample_max_addresses, option::sample_signal);
  registry.services.add(make_service<CpuSampler>);
  registry.early_flags.add(&option::profile_samples);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_samples)

}  // namespace ranklap::detail
