// Works out from one rank's save whether the rank waits in MPI, and what it does if not.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "symbols/frames.hpp"
#include "text.hpp"

namespace ranklap::command {

// If ranks in several of these states hold a job up, the state that comes first gives the verdict.
enum class RankStatus {
  in_comm_option,  // A rank that is past MPI_Init will never join these, whatever it does.
  slow_io,
  blocked,
  busy,
  in_set_up,  // A rank of the kinds above may yet join these.
  finalised,
  out_of_date,
  no_file,
  unclear,
  starting,
  waiting
};

// A Span is the time during which a rank is known to have been in its calls, by its host's clock.
struct Span {
  std::int64_t begin = INT64_MIN / 2;
  std::int64_t end = INT64_MAX / 2;

  Span overlap(const Span& other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

struct Activity {
  RankStatus status = RankStatus::unclear;
  const ThreadActivity* thread = nullptr;  // the one that shows the status best
};

struct RankState : Activity {
  const Profile* save = nullptr;
  bool has_pending_calls = false;  // when it was saved, however long ago

  const MpiActivity* mpi() const { return save != nullptr && save->mpi ? &*save->mpi : nullptr; }

  const CommunicatorActivity& communicator_of(const MpiOperation& operation) const {
    return mpi()->communicators[operation.communicator];
  }

  bool polls() const {
    const auto is_poll = [](const MpiCall& call) { return call.polled_ns.has_value(); };
    return mpi() != nullptr && std::any_of(mpi()->calls.begin(), mpi()->calls.end(), is_poll);
  }

  // Returns whether no file says what the rank does now.
  bool is_unseen() const {
    return status == RankStatus::no_file || status == RankStatus::out_of_date;
  }

  // The rank had made all the calls that its file counts by the start of this span.
  Span idle_span() const {
    const std::int64_t taken = std::min<std::int64_t>(save->taken_unix_ns, INT64_MAX / 4);
    return {taken - std::min<std::int64_t>(mpi()->idle_ns, INT64_MAX / 4), taken};
  }

  Span span() const { return has_pending_calls ? idle_span() : Span{}; }

  // Returns whether this rank and others were in their calls together for long enough that MPI
  // would have ended any that it could.
  bool has_waited_along_with(const Span& others) const {
    const Nanoseconds stall = save->process->stall_ns;
    const Span both = span().overlap(others);
    return both.end - both.begin >= (stall > 0 ? std::min(stall / 4, one_second) : one_second);
  }
};

// Returns the first thread for which `fits` is true, or null.
template <class Fits>
const ThreadActivity* find_thread(const ProcessState& process, const Fits& fits) {
  const auto found = std::find_if(process.threads.begin(), process.threads.end(), fits);
  return found == process.threads.end() ? nullptr : &*found;
}

inline const ThreadActivity* thread_with_id(const ProcessState& process, int id) {
  return find_thread(process, [&](const ThreadActivity& thread) { return thread.id == id; });
}

template <class Fits>
const ThreadActivity* program_thread(const ProcessState& process, const Fits& fits) {
  return find_thread(process, [&](const ThreadActivity& it) {
    return it.owner != ThreadOwner::mpi && it.owner != ThreadOwner::runtime && fits(it);
  });
}

inline bool is_computing(const ThreadActivity& thread, const ProcessState& process) {
  return thread.status == ThreadStatus::running || thread.cpu_ns > process.interval_ns / 4;
}

inline bool is_in_file_call(const MpiCall& call) {
  const auto is_for_file = [](const auto& it) { return starts_with(it.call, "MPI_File_"); };
  return is_for_file(call) ||
         std::any_of(call.operations.begin(), call.operations.end(), is_for_file);
}

inline const ThreadActivity* thread_in_regular_file(const ProcessState& process) {
  return find_thread(process, [](const ThreadActivity& it) { return it.is_regular_file; });
}

// Returns the bytes of all reads and writes, those of pipes and sockets included.
inline double all_bytes_of(const ProcessState& process) {
  return static_cast<double>(process.bytes_read) + static_cast<double>(process.bytes_written);
}

// Returns the bytes that went to or came from regular files. The counters of system calls serve
// only where a file is known to be in use.
inline double file_bytes_of(const ProcessState& process) {
  double named = 0;
  for (const FileActivity& file : process.files) named += static_cast<double>(file.bytes);
  if (named > 0) return named;
  const double stored = static_cast<double>(process.storage_bytes_read) +
                        static_cast<double>(process.storage_bytes_written);
  const bool uses_file = !process.files.empty() || thread_in_regular_file(process) != nullptr;
  const double counted_bytes = uses_file ? all_bytes_of(process) : 0;
  return counted_bytes > 0 ? counted_bytes : stored;
}

inline bool moves_file_bytes(const ProcessState& process) {
  return file_bytes_of(process) > 0 || !process.files.empty();
}

// A solver that logs a line now and then is busy, and not slow at I/O.
inline bool only_logs(const ProcessState& process) {
  constexpr double most_bytes_per_cpu_ns = 100e3 / 1e9;
  return process.cpu_ns > process.interval_ns / 20 &&
         file_bytes_of(process) < most_bytes_per_cpu_ns * static_cast<double>(process.cpu_ns);
}

inline bool is_more_than_a_log(double bytes, const ProcessState& process) {
  constexpr double most_bytes_per_ns = 10e3 / 1e9;
  return bytes > most_bytes_per_ns * static_cast<double>(process.interval_ns);
}

// Slow writes take little CPU time, so only the bytes show that a rank makes them between its
// polls.
inline bool does_more_than_log(const ProcessState& process) {
  return thread_in_regular_file(process) != nullptr ||
         is_more_than_a_log(file_bytes_of(process), process);
}

// pread leaves no trace on a file, so inside an MPI call that reads one, the counter must do.
inline bool reads_under(const MpiCall& call, const ProcessState& process) {
  return starts_with(call.call, "MPI_File_read") &&
         is_more_than_a_log(static_cast<double>(process.bytes_read), process);
}

// Returns whether a rank has done nothing but I/O through MPI for longer than is usual for it.
inline bool is_in_long_io(const Profile& save) {
  constexpr Nanoseconds shortest = 500'000'000;
  if (!save.mpi || !save.process || save.mpi->io_ns == 0) return false;
  const Nanoseconds stall = save.process->stall_ns;
  const Nanoseconds length = save.mpi->io_ns;
  const bool is_long = (length >= shortest && length / 2 >= save.mpi->longest_io_ns) ||
                       (stall > 0 && length >= stall);
  // A rank that has been in one call for much of that time is judged by that call.
  return is_long && (save.mpi->is_moving || save.mpi->idle_ns < length / 4);
}

inline bool waits_in_openmp(const ThreadActivity& thread) {
  return thread.waits_in == RuntimeWait::openmp || thread.waits_in == RuntimeWait::openmp_team;
}

// A thread that waits in OpenMP or for a GPU may spin, so one that does real work says more. So
// does a member of its team that is held up elsewhere. One that has no stack may be waiting too.
inline Activity activity_beside_runtime(const ThreadActivity& waiting,
                                        const ProcessState& process) {
  const auto* thread = program_thread(process, [&](const ThreadActivity& it) {
    return it.waits_in == RuntimeWait::none && !it.place.empty() && is_computing(it, process);
  });
  if (thread == nullptr && waits_in_openmp(waiting))
    thread = program_thread(process,
                            [](auto& it) { return it.is_openmp_worker && !waits_in_openmp(it); });
  if (thread == nullptr) thread = &waiting;
  return {is_computing(*thread, process) ? RankStatus::busy : RankStatus::blocked, thread};
}

inline bool has_running_child(const ProcessState& process) {
  return process.child && process.child->is_running;
}

inline bool waits_for_child(const ThreadActivity& thread, const ProcessState& process) {
  return has_running_child(process) && detail::is_one_of(thread.system_call, "wait4|waitid");
}

inline Activity activity_outside_mpi(const ProcessState& process) {
  const ThreadActivity* const first = program_thread(process, [](const auto&) { return true; });
  if (first == nullptr) return {};
  const ThreadActivity* const in_file = thread_in_regular_file(process);
  if (moves_file_bytes(process) && (in_file != nullptr || !only_logs(process)))
    return {RankStatus::slow_io, in_file != nullptr ? in_file : first};
  if (in_file != nullptr) return {RankStatus::blocked, in_file};
  if (waits_for_child(*first, process)) return {RankStatus::busy, first};
  if (first->waits_in != RuntimeWait::none) return activity_beside_runtime(*first, process);
  // Idle OpenMP threads may spin while the main thread sleeps on a pipe.
  if (!first->file.empty() && !is_computing(*first, process)) return {RankStatus::blocked, first};
  if (const auto* thread =
          program_thread(process, [&](const auto& it) { return is_computing(it, process); }))
    return {RankStatus::busy, thread};
  // A thread that waits for a lock says less than one that sleeps in another call.
  const auto* const sleeper = program_thread(process, [&](const ThreadActivity& it) {
    return it.status == ThreadStatus::blocked && it.system_call != "futex" &&
           it.owner == ThreadOwner::program;
  });
  if (sleeper != nullptr) return {RankStatus::blocked, sleeper};
  return {first->status == ThreadStatus::blocked ? RankStatus::blocked : RankStatus::unclear,
          first};
}

// Returns a thread outside MPI that may yet bring about the call that others wait for, or null. It
// may make that call itself, or at any thread level hand work to a thread that polls. Only a thread
// that waits for a lock or a signal, with no time-out, cannot go on by itself.
inline const ThreadActivity* thread_that_may_end_wait(const Profile& save) {
  const auto is_poll = [](const MpiCall& call) { return call.polled_ns.has_value(); };
  if (!save.mpi->any_thread_may_call() &&
      std::none_of(save.mpi->calls.begin(), save.mpi->calls.end(), is_poll))
    return nullptr;
  const ProcessState& process = *save.process;
  const auto is_outside = [&](const ThreadActivity& thread) {
    return std::none_of(save.mpi->calls.begin(), save.mpi->calls.end(),
                        [&](const MpiCall& call) { return call.thread_id == thread.id; });
  };
  const auto* const computing = program_thread(process, [&](const auto& thread) {
    return is_outside(thread) && is_computing(thread, process);
  });
  if (computing != nullptr) return computing;
  return program_thread(process, [&](const ThreadActivity& thread) {
    return is_outside(thread) && (!detail::is_one_of(thread.system_call, "futex|pause") ||
                                  thread.has_timeout || thread.cpu_ns > process.interval_ns / 100);
  });
}

// Reads a death from a save that has only its reason. There, a launcher's SIGTERM may have replaced
// the reason while the handler of a crash still ran.
inline std::optional<Death> death_by_reason(const Profile& save) {
  const ThreadActivity* const crashed =
      save.process ? program_thread(*save.process, has_crashed) : nullptr;
  Death death{"", DeathOrder::unknown, save.process ? save.process->pid : 0, save.taken_unix_ns};
  const bool is_in_mpi =
      save.mpi ? save.mpi->phase == MpiActivity::Phase::running : save.world_size > 1;
  if (is_crash(save.reason) || (save.reason == "SIGTERM" && crashed != nullptr)) {
    death.cause = "got " + (crashed != nullptr ? crashed->signal : save.reason);
    if (crashed != nullptr) death.thread_id = crashed->id;
  } else if (save.reason == "MPI_Abort" || (starts_with(save.reason, "exit(") && is_in_mpi)) {
    death.cause = "called " + save.reason;
  }
  return death.cause.empty() ? std::nullopt : std::optional{death};
}

// Returns the rank's failure, if it had one. Once a job is being ended, ranks exit and abort, and
// MPI fails for lack of their peers. Then only a fault in the program's own code counts.
inline std::optional<Death> death_in(const Profile& save) {
  if (!save.process || !save.process->death) return death_by_reason(save);
  const Death& death = *save.process->death;
  const ThreadActivity* const thread = thread_with_id(*save.process, death.thread_id);
  const bool is_own_fault = detail::is_one_of(save.reason, "SIGSEGV|SIGFPE|SIGILL") &&
                            thread != nullptr && thread->owner != ThreadOwner::mpi &&
                            thread->mpi_call.empty();
  const bool counts =
      death.order <= DeathOrder::later || (death.order == DeathOrder::after_signal && is_own_fault);
  return counts ? std::optional{death} : std::nullopt;
}

inline bool works_between_polls(const MpiCall& call, const ProcessState& process) {
  return call.polled_ns && (process.stall_ns == 0 || *call.polled_ns < process.stall_ns);
}

// Returns whether a thread may be waiting in an MPI call that the wrappers did not see.
inline bool may_be_in_unseen_call(const Profile& save, const ThreadActivity& thread) {
  if (save.mpi && (save.mpi->is_moving || !save.mpi->calls.empty())) return false;
  if (thread.mpi_call.empty()) {
    return !save.mpi && save.world_size > 1 && thread.status != ThreadStatus::blocked &&
           thread.place.empty();
  }
  return !detail::is_one_of(thread.mpi_call, "MPI_Wtime|MPI_Wtick|MPI_Comm_rank|MPI_Comm_size");
}

inline Activity activity_in_mpi(const Profile& save) {
  const ProcessState& process = *save.process;
  for (const MpiCall& call : save.mpi->calls) {
    const ThreadActivity* const thread = thread_with_id(process, call.thread_id);
    if (call.polled_ns && does_more_than_log(process)) {
      const Activity outside = activity_outside_mpi(process);
      if (outside.status == RankStatus::slow_io) return outside;
    }
    if (works_between_polls(call, process) || (call.polled_ns && has_running_child(process)))
      return {RankStatus::busy, thread};
    if (!is_in_file_call(call)) continue;
    const ThreadActivity* const in_file = thread_in_regular_file(process);
    if (moves_file_bytes(process) || reads_under(call, process))
      return {RankStatus::slow_io, in_file != nullptr ? in_file : thread};
    if (in_file != nullptr) return {RankStatus::blocked, in_file};
    if (thread != nullptr && thread->status == ThreadStatus::blocked &&
        (call.operations.empty() || starts_with(thread->file, "/")))
      return {RankStatus::blocked, thread};
  }
  return {RankStatus::waiting, thread_with_id(process, save.mpi->calls.front().thread_id)};
}

inline Activity activity_of(const Profile& save) {
  if (!save.process || save.process->threads.empty()) return {};
  const ThreadActivity* const first = &save.process->threads.front();
  if (save.process->set_up == SetUp::option) return {RankStatus::in_comm_option, first};
  if (save.process->set_up == SetUp::call) return {RankStatus::in_set_up, first};
  if (is_in_long_io(save)) {
    const auto* const in_mpi =
        program_thread(*save.process, [](auto& it) { return !it.mpi_call.empty(); });
    return {RankStatus::slow_io, in_mpi != nullptr ? in_mpi : first};
  }
  if (save.mpi && !save.mpi->calls.empty()) return activity_in_mpi(save);
  if (save.mpi && save.mpi->phase == MpiActivity::Phase::starting)
    return {RankStatus::starting, first};
  if (save.mpi && save.mpi->phase >= MpiActivity::Phase::finalising)
    return {RankStatus::finalised, first};
  const Activity outside = activity_outside_mpi(*save.process);
  const bool uses_file = outside.status == RankStatus::slow_io ||
                         (outside.thread != nullptr && outside.thread->is_regular_file);
  if (!uses_file && outside.thread != nullptr && may_be_in_unseen_call(save, *outside.thread))
    return {RankStatus::unclear, outside.thread};
  return outside;
}

// A stalled rank saves again and again. One that has not, while others have, has moved on, been
// stopped or died.
inline bool is_out_of_date(const Profile& save, std::int64_t newest_unix_ns) {
  constexpr double slack = 2e9;
  const Nanoseconds promised = save.process ? save.process->next_save_ns : 0;
  return promised > 0 && static_cast<double>(newest_unix_ns - save.taken_unix_ns) >
                             1.5 * static_cast<double>(promised) + slack;
}

// `newest_unix_ns` is the time of the launch's latest save.
inline RankState state_in(const Profile& save, std::int64_t newest_unix_ns) {
  const Activity activity = activity_of(save);
  RankState state{activity, &save, activity.status == RankStatus::waiting};
  const bool is_final = state.status == RankStatus::finalised;
  if (!is_final && is_out_of_date(save, newest_unix_ns)) state.status = RankStatus::out_of_date;
  return state;
}

}  // namespace ranklap::command
