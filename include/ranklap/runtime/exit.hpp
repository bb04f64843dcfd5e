// Ends the runtime when the process exits, from whatever state the program has left it in.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include <ranklap/runtime/runtime.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/process_copy.hpp>

namespace ranklap::detail {

// This is the longest that one thread waits for another at exit. The other may never go on, if it
// is stopped in a signal handler.
inline constexpr Nanoseconds longest_wait_at_exit = 30'000'000'000;

// A second call of exit() would end the process while the first is still writing the reports. It
// first runs the handlers that are left, so this object adds one that waits.
class SecondExitGuard {
 public:
  SecondExitGuard() noexcept {
    writer_ = pthread_self();
    ::on_exit(wait_for_writer, nullptr);
  }
  SecondExitGuard(const SecondExitGuard&) = delete;
  SecondExitGuard& operator=(const SecondExitGuard&) = delete;
  ~SecondExitGuard() { writer_ = 0; }

 private:
  static void wait_for_writer(int /*status*/, void* /*argument*/) noexcept {
    if (writer_ == 0) return;
    if (writer_ != pthread_self()) {
      ::on_exit(wait_for_writer, nullptr);  // There may be a third.
      const Nanoseconds until = steady_ns() + longest_wait_at_exit;
      while (writer_ != 0 && steady_ns() < until) sleep_for(1'000'000);
      // The first exit() would have ended the process by now, so it gets the chance to.
      if (writer_ == 0) return sleep_for(500'000'000);
    }
    write_to_stream(STDERR_FILENO,
                    "ranklap: exit() was called a second time while the reports were being "
                    "written, so some are missing. Call it only once.\n");
  }

  static inline std::atomic<pthread_t> writer_{0};
};

// Returns a line that says why there are no reports, or null.
inline const char* end_runtime(Runtime& runtime, bool is_interrupted) noexcept {
  const int status = runtime.exit_status;
  const bool has_sampled = runtime.sessions.cpu_sampler.has_sampled_a_program();
  const auto write = [&] { guarded([&] { runtime.write_last_reports(status, has_sampled); }); };
  if (!runtime.sessions.mutex.lock_within(longest_wait_at_exit)) {
    return "ranklap: another thread has been inside a call to ranklap for 30 s, so no report "
           "could be written at exit.\n";
  }
  const Lock lock{runtime.sessions.mutex, std::adopt_lock};
  if (is_interrupted) {
    runtime.process.recorder.update_usage();  // The copy cannot measure this thread.
    if (!finishes_in_copy(write)) {
      return "ranklap: a signal handler called exit() in the middle of malloc or of a call to "
             "ranklap, so no report could be written. Let the handler set a flag, and exit from "
             "main.\n";
    }
  } else {
    write();
  }
  guarded([&] { runtime.end_threads(status); });
  return nullptr;
}

// Counts the two events of an exit, which come in either order, and ends the runtime after both.
// One is the on_exit handler, which learns the status. The other is the unloading of the module,
// which comes after the program's own handlers and static destructors.
inline void note_exit(Runtime& runtime, bool is_interrupted = false) noexcept {
  if (++runtime.exit_events_seen != 2 || runtime.process.self.is_forked_child()) return;
  const CancellationBlocker blocker;
  const SecondExitGuard guard;
  on_new_stack([&] {
    // The signal stack that this thread may have come from is still in use.
    const stack_t none{nullptr, SS_DISABLE, 0};
    ::sigaltstack(&none, nullptr);
    mark_stack_as_large();
    runtime.sessions.cpu_sampler.warn_if_children_worked();
    const char* const obstacle =
        end_runtime(runtime, is_interrupted || guarded_depth > 0 || is_in_signal_handler());
    if (obstacle != nullptr && runtime.process.recorder.lanes() != nullptr)
      write_to_stream(STDERR_FILENO, obstacle);
  });
}

inline void end_without_exit(Runtime& runtime, int status, bool is_interrupted = false) noexcept {
  if (runtime.process.self.is_forked_child()) return;
  if (const Lock lock{runtime.sessions.mutex}; !runtime.awaiting_finalize.empty()) return;
  runtime.exit_status = status;
  // If the two events of an exit come after all, they count past 2 and do nothing.
  note_exit(runtime, is_interrupted);
  note_exit(runtime, is_interrupted);
}

// A program that has only samples cannot flush them before it calls _exit, as shells and Python's
// os._exit do.
inline void before_exit_at_once(Runtime& runtime, int status) noexcept {
  if (runtime.sessions.cpu_sampler.is_wanted() && runtime.process.recorder.lanes() == nullptr &&
      is_process_of_run_command())
    end_without_exit(runtime, status, /*is_interrupted=*/true);
}

}  // namespace ranklap::detail
