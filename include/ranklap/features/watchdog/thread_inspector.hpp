// Finds out, for one save, what each thread is doing and where. /proc describes a blocked thread
// without waking it. A running one is asked by a timer on its CPU clock, and one that is in
// ranklap's signal handler has published its registers already. Where neither way works, one that
// waits in MPI still has the stack above its wrapper.
#pragma once

#include <algorithm>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/channels/process.hpp>
#include <ranklap/features/watchdog/activity_sampler.hpp>
#include <ranklap/features/watchdog/child_processes.hpp>
#include <ranklap/features/watchdog/mpi_progress.hpp>
#include <ranklap/features/watchdog/options.hpp>
#include <ranklap/features/watchdog/stack_copier.hpp>
#include <ranklap/features/watchdog/stack_signal.hpp>
#include <ranklap/features/watchdog/system_calls.hpp>
#include <ranklap/system/cpu_timer.hpp>
#include <ranklap/system/memory_maps.hpp>
#include <ranklap/system/save_requests.hpp>

namespace ranklap::detail {

class ThreadInspector {
 public:
  ThreadInspector(const Process& process, const Settings& settings, ActivitySampler& activity)
      : process_(process),
        stack_bytes_(settings[option::stack_bytes]),
        stack_signal_(settings[option::stack_signal]),
        activity_(activity),
        ids_(thread_ids()),
        copier_({words_per_thread(), static_cast<Address>(settings[option::stack_depth])}) {}

  // Waits at most `patience` for running threads, and less if a signal asks for another save.
  // `recording` has the regions that are open.
  ProcessState inspect(const Snapshot& recording, Nanoseconds patience) {
    ProcessState state;
    state.host = process_.self.host;
    state.pid = process_.self.pid;
    state.machine = this_machine;
    state.set_up = process_.set_up;
    for (const int id : ids_) {
      if (!activity_.is_own_thread(id)) state.threads.emplace_back().id = id;
    }
    look_at_all(state.threads, patience);
    activity_.refresh();
    // The sampler's thread may have been too new to be known above.
    const auto is_left_out = [&](const ThreadActivity& thread) {
      return activity_.is_own_thread(thread.id) || (thread.stack && thread.stack->sp == 0);
    };
    state.threads.erase(std::remove_if(state.threads.begin(), state.threads.end(), is_left_out),
                        state.threads.end());
    for (ThreadActivity& thread : state.threads) add_identity(thread, recording);
    activity_.add_to(state);
    state.child = find_child_process(state.pid);
    if (stack_bytes_ > 0) state.modules = copier_.used_modules();
    return state;
  }

  // Returns what the report must say about the signal, or an empty text.
  std::string problem_text() const {
    if (!has_risked_signal_ && !has_left_out_stack_) return {};
    return concat(
        {"on this kernel, the signal that takes the stack of a running thread could "
         "interrupt a system call; ",
         has_risked_signal_
             ? "sent it all the same, since stack.signal=always is set."
             : "left those stacks out. Set stack.signal=always to accept that risk."});
  }

 private:
  struct Awaited {
    ThreadActivity* thread;
    std::optional<CpuTimer> timer{};
    bool is_next_poll_held = false;
  };

  static constexpr const char* on_old_kernel =
      "it was running, and this kernel needs stack.signal=always";

  // A word takes 16 bytes here, and up to about 24 in each of two texts.
  std::size_t words_per_thread() const {
    return std::min(static_cast<std::size_t>(stack_bytes_) / 8,
                    report_room().bytes / 64 / std::max<std::size_t>(ids_.size(), 1));
  }

  void look_at_all(std::vector<ThreadActivity>& threads, Nanoseconds patience) {
    const SaveRequests& requests = SaveRequests::get();
    const unsigned asked = requests.asked;
    const Nanoseconds until = steady_ns() + patience;
    std::optional<StackSignal> signal;  // It must outlive the timers.
    std::list<Awaited> awaited;
    for (ThreadActivity& thread : threads) awaited.emplace_back().thread = &thread;
    for (;;) {
      awaited.remove_if([&](Awaited& one) {
        return look_at(one) || !(one.is_next_poll_held || ask(one, signal) || ask_wrappers(one));
      });
      if (awaited.empty() || steady_ns() >= until || requests.asked != asked) break;
      sleep_for(500'000);
    }
    for (const Awaited& one : awaited) {
      if (!copy_from_wrapper(*one.thread) && one.thread->why_no_stack.empty())
        one.thread->why_no_stack = "it was inside the kernel or waiting for a core all the time";
    }
    for (ThreadActivity& thread : threads) {
      MpiProgressCheck::hold_next_poll(thread.id, false);
      if (thread.stack) thread.why_no_stack.clear();
      has_left_out_stack_ = has_left_out_stack_ || thread.why_no_stack == on_old_kernel;
    }
  }

  // Returns whether the thread is settled. Otherwise it has to be asked for its stack.
  bool look_at(Awaited& awaited) {
    ThreadActivity& thread = *awaited.thread;
    const Nanoseconds cpu_before = cpu_time(cpu_clock_of(thread.id));
    const std::string line = proc_text(thread_file(thread.id, "syscall"));
    // This comes second, so that a thread that sleeps in ranklap's handler is always found there.
    if (const auto interruption = Interruptions::find(thread.id)) {
      RawStack stack = copier_.copy(interruption->registers);
      awaited.timer.reset();
      if (!interruption->release()) return false;
      describe_interrupted(thread, *interruption, std::move(stack));
      return true;
    }
    if (awaited.is_next_poll_held && copy_from_wrapper(thread)) {
      MpiProgressCheck::hold_next_poll(thread.id, false);
      return true;
    }
    if (line.empty()) return look_at_undumpable(thread);
    thread.status = ThreadStatus::running;
    const std::optional<SleepingThread> sleeping = parse_sleeping_thread(line);
    if (!sleeping) return false;
    RawStack stack = copier_.copy(sleeping->pc, sleeping->sp);
    const std::string function = proc_text(thread_file(thread.id, "wchan"));
    if (cpu_time(cpu_clock_of(thread.id)) != cpu_before) return false;  // It has run meanwhile.
    thread.status = ThreadStatus::blocked;
    if (function != "0") thread.kernel_function = valid_utf8(function);
    if (sleeping->call) describe_call(thread, *sleeping->call);
    if (stack_bytes_ > 0) thread.stack = std::move(stack);
    return true;
  }

  // A process that is not dumpable, as a program of mode 711 is, is told only its threads' states.
  static bool look_at_undumpable(ThreadActivity& thread) {
    const std::string status = proc_text(thread_file(thread.id, "status"));
    const auto is_in = [&](const char* state) { return status.find(state) != std::string::npos; };
    const bool has_ended = status.empty() || is_in("\nState:\tZ") || is_in("\nState:\tX");
    thread.status = has_ended              ? ThreadStatus::unknown
                    : is_in("\nState:\tR") ? ThreadStatus::running
                                           : ThreadStatus::blocked;
    if (has_ended) thread.why_no_stack = "it has ended, or /proc does not describe it";
    return has_ended;
  }

  // Returns whether the thread is in a wrapper, and has stayed there while its stack was copied.
  bool copy_from_wrapper(ThreadActivity& thread) {
    const WrapperFrame frame = MpiProgressCheck::frame_of(thread.id);
    if (frame.sp == 0) return false;
    RawStack stack = copier_.copy(frame);
    const WrapperFrame after = MpiProgressCheck::frame_of(thread.id);
    if (after.sp != frame.sp || after.mark != frame.mark) return false;
    thread.stack = std::move(stack);
    return true;
  }

  // Returns whether the thread has to be waited for, since it has no stack until its next poll.
  bool ask_wrappers(Awaited& awaited) {
    awaited.is_next_poll_held = stack_bytes_ > 0 && !copy_from_wrapper(*awaited.thread) &&
                                MpiProgressCheck::hold_next_poll(awaited.thread->id, true);
    return awaited.is_next_poll_held;
  }

  // Asks a running thread for its registers. Returns false if it cannot be asked.
  bool ask(Awaited& awaited, std::optional<StackSignal>& signal) {
    ThreadActivity& thread = *awaited.thread;
    const auto refuse = [&](const char* reason) {
      thread.why_no_stack = reason;
      return false;
    };
    if (stack_bytes_ == 0) return false;
    if (thread.status == ThreadStatus::blocked)
      return refuse("it was asleep, and the process is not dumpable, as at mode 711");
    if (!awaited.timer) {
      if (stack_signal_ == "never") return refuse("it was running, and stack.signal=never");
      const bool is_safe = cpu_timers_spare_system_calls();
      if (!is_safe && stack_signal_ != "always") return refuse(on_old_kernel);
      has_risked_signal_ = !is_safe;
      if (has_small_stack(thread.id))
        return refuse("it was running, and its stack may have no room for a signal");
      const std::uint64_t blocked =
          number_after(proc_text(thread_file(thread.id, "status")), "SigBlk:", 16);
      if (!signal || signal->number() == 0) signal.emplace(blocked);
      if (!signal->reaches(blocked))
        return refuse("it was running, and it blocks or uses SIGURG and every real-time signal");
      awaited.timer.emplace(thread.id, signal->number());
    }
    return awaited.timer->arm() || refuse("it was running, and the kernel gave no timer for it");
  }

  void describe_interrupted(ThreadActivity& thread, const Interruptions::Found& interruption,
                            RawStack stack) const {
    thread.signal = interruption.signal_name;
    thread.status = ThreadStatus::running;
    stack.in_handler = interruption.by == Interrupter::signal_unknown;
    if (stack.in_handler) {
      thread.status = ThreadStatus::unknown;
    } else if (const auto call = interrupted_call(interruption.registers, copier_.memory())) {
      describe_call(thread, *call);
      if (call->was_asleep && interruption.by == Interrupter::signal)
        thread.status = ThreadStatus::blocked;
    }
    if (stack_bytes_ > 0) thread.stack = std::move(stack);
  }

  void describe_call(ThreadActivity& thread, const SystemCall& call) const {
    const SystemCallInfo* const info = info_of(call);
    if (info == nullptr) {
      thread.system_call = call.number == SystemCall::unknown
                               ? "a system call"
                               : concat({"system call ", call.number});
      return;
    }
    thread.system_call = info->name;
    thread.has_timeout = call.number == SYS_futex && call.arguments[3] != 0;
    if (info->file == FileArgument::descriptor) {
      const auto descriptor = static_cast<int>(call.arguments[0]);
      const std::string link = concat({"/proc/thread-self/fd/", descriptor});
      PathBuffer target;
      thread.file = valid_utf8(link_target(link.c_str(), target));
      thread.is_regular_file =
          cached_status(link.c_str(), STATX_TYPE).is_regular &&
          is_programs_file(thread.file,
                           proc_text(concat({"/proc/thread-self/fdinfo/", descriptor}).c_str()));
    } else if (info->file == FileArgument::second_is_path) {
      std::array<char, PATH_MAX> path{};
      copier_.memory().read(path.data(), path.size() - 1, call.arguments[1]);
      thread.file = valid_utf8(path.data());
    }
  }

  void add_identity(ThreadActivity& thread, const Snapshot& recording) {
    thread.name = valid_utf8(trimmed(proc_text(thread_file(thread.id, "comm"))));
    for (const ThreadLane* lane = process_.recorder.lanes(); lane != nullptr; lane = lane->next) {
      if (relaxed(lane->os_thread) == thread.id && relaxed(lane->owner) != nullptr)
        thread.lane = lane->number;
    }
    if (thread.lane || thread.id == process_.self.pid) thread.owner = ThreadOwner::program;
    const auto number = static_cast<std::size_t>(thread.lane.value_or(INT_MAX));
    if (!thread.stack || number >= recording.lanes.size()) return;
    const LaneSample& lane = recording.lanes[number];
    if (lane.innermost == 0) return;
    for (const PathNode* node = lane.paths[lane.innermost].node; node->depth > 0;
         node = &node->up()) {
      const auto site = reinterpret_cast<std::uintptr_t>(relaxed(stored(*node->name).site));
      if (site == 0) continue;
      thread.stack->sites[static_cast<int>(node->depth) - 1] = site;
      copier_.note_module_of(site);
    }
  }

  const Process& process_;
  const std::int64_t stack_bytes_;
  const std::string stack_signal_;
  ActivitySampler& activity_;
  const std::vector<int> ids_;  // read before the mappings, so that those have their stacks
  StackCopier copier_;
  bool has_risked_signal_ = false;
  bool has_left_out_stack_ = false;
};

}  // namespace ranklap::detail
