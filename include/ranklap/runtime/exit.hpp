// Ends the runtime when the process exits, from whatever state the program has left it in.
#pragma once

#include <pthread.h>

#include <cstdio>

#include <ranklap/runtime/runtime.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/interrupted_code.hpp>
#include <ranklap/system/mpi_run.hpp>
#include <ranklap/system/process_copy.hpp>

namespace ranklap::detail {

// This is the longest that one thread waits for another at exit. The other may never go on, if it
// is stopped in a signal handler.
inline constexpr Nanoseconds longest_wait_at_exit = 30'000'000'000;

// Returns a line that says why there are no reports, or null.
inline const char* write_reports_and_end_threads(Runtime& runtime, int status,
                                                 bool needs_copy) noexcept {
  bool is_wanted = false;
  for (const auto& service : runtime.process.services) is_wanted |= service->wants_report_at_exit();
  const auto write = [&] { guarded([&] { runtime.write_last_reports(status, is_wanted); }); };
  if (!runtime.sessions.mutex.lock_within(longest_wait_at_exit)) {
    return "ranklap: another thread has been inside a call to ranklap for 30 s, so no report "
           "could be written at exit.\n";
  }
  const Lock lock{runtime.sessions.mutex, std::adopt_lock};
  if (needs_copy) {
    runtime.process.recorder.update_usage();  // The copy cannot measure this thread.
    if (const CopyOutcome copy = run_in_forked_copy(write); copy != CopyOutcome::finished) {
      if (!runtime.may_write_reports()) return nullptr;
      if (copy == CopyOutcome::refused) {
        return "ranklap: a signal handler called exit(), and the system refused the copy of the "
               "process that would have written the reports. Let the handler set a flag, and exit "
               "from main.\n";
      }
      return "ranklap: a signal handler called exit() at a moment when it was not safe to allocate "
             "memory, so no report could be written. Let the handler set a flag, and exit from "
             "main.\n";
    }
  } else {
    write();
  }
  guarded([&] { runtime.end_threads(status); });
  return nullptr;
}

// The first thread to come here ends the runtime, and any other waits for it.
inline void end_runtime(Runtime& runtime, int status) noexcept {
  if (runtime.has_ended || runtime.process.self.is_forked_child()) return;
  const CancellationBlocker blocker;
  pthread_t first = 0;
  if (!runtime.ending_thread.compare_exchange_strong(first, pthread_self())) {
    const Nanoseconds until = first == pthread_self() ? 0 : steady_ns() + longest_wait_at_exit;
    while (!runtime.has_ended && steady_ns() < until) sleep_for(1'000'000);
    if (runtime.has_ended.exchange(true)) return;
    write_to_stream(STDERR_FILENO,
                    "ranklap: exit() was called a second time while the reports were being "
                    "written, so some are missing. Call it only once.\n");
    return;
  }
  if (const auto notify = runtime.process.before_exit.load()) notify(status, true);
  const auto end = [&] {
    // The signal stack that this thread may have come from is still in use.
    const stack_t none{nullptr, SS_DISABLE, 0};
    ::sigaltstack(&none, nullptr);
    const char* const obstacle = write_reports_and_end_threads(
        runtime, status, guarded_depth > 0 || may_have_interrupted_allocator());
    if (obstacle != nullptr && runtime.process.recorder.lanes() != nullptr)
      write_to_stream(STDERR_FILENO, obstacle);
  };
  // Finding the thread's stack would allocate.
  thread_stack.is_known() ? with_room_on_stack(end) : on_spare_stack(end);
  runtime.has_ended = true;
}

// Counts the two events of an exit, which come in either order, and ends the runtime after both.
// One is the on_exit handler, which learns the status. The other is the unloading of the module,
// which comes after the program's own handlers and static destructors.
inline void note_exit(Runtime& runtime) noexcept {
  runtime.is_exiting = true;
  if (++runtime.exit_events_seen != 2 && runtime.ending_thread == 0) return;
  // Without MPI_Finalize, the first rank to end has the others killed, even while they save. So the
  // program's buffers are written first. This is exit's own next step, and closes nothing.
  if (runtime.process.before_exit != nullptr && MpiRun::is_under_way()) ::fcloseall();
  end_runtime(runtime, runtime.exit_status);
}

// A second call of exit(), from another thread, a handler or a destructor, ends the process without
// waiting for the first. So the reports cannot wait for the first either.
inline void before_call_of_exit(Runtime& runtime, int status) noexcept {
  if (!runtime.process.self.is_forked_child() && runtime.is_exiting.exchange(true))
    end_runtime(runtime, status);
}

// This is for a process that will end without exit handlers.
inline void end_without_exit(Runtime& runtime, int status) noexcept {
  if (runtime.process.self.is_forked_child()) return;
  if (const Lock lock{runtime.sessions.mutex}; !runtime.awaiting_finalize.empty()) return;
  end_runtime(runtime, status);
}

// A program that has no annotations cannot flush before it calls _exit, as shells and Python's
// os._exit do.
inline void before_underscore_exit(Runtime& runtime, int status) noexcept {
  if (const auto notify = runtime.process.before_exit.load()) notify(status, false);
  if (runtime.process.records_without_regions() && runtime.process.recorder.lanes() == nullptr &&
      is_process_of_run_command())
    end_without_exit(runtime, status);
}

}  // namespace ranklap::detail
