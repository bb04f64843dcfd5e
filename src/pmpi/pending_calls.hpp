// Keeps the call that each thread is in. The watchdog reads it while the threads go on, so shared
// members are accessed atomically.
#pragma once

#include <mpi.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <vector>

#include <ranklap/system/guarded.hpp>

#include "io_meter.hpp"
#include "poll_meter.hpp"
#include "requests.hpp"
#include "wrapper_frames.hpp"

namespace ranklap::detail {

struct Completion {
  Word request;
  std::uint32_t state;  // 0 if it is persistent
  int status;           // its index
};

// A record is reused for a later thread when its own has ended.
struct WatchedThread {
  void wait_for(const Operation& operation) noexcept {
    operations[count].store(operation);
    set_relaxed(count, count + 1);
  }

  // Returns null if memory has run out.
  [[gnu::noinline]] MPI_Status* spare_statuses(int needed) noexcept {
    if (needed <= 1) return &spare_status_;
    const auto size = static_cast<std::size_t>(needed);
    const std::size_t had = spare_statuses_.size();
    if (size > had && watch_memory.take((size - had) * sizeof(MPI_Status)))
      catch_exceptions([&] { spare_statuses_ = std::vector<MPI_Status>(size); });
    return size <= spare_statuses_.size() ? spare_statuses_.data() : nullptr;
  }

  // Only a status tells what has arrived, so one is supplied if the program wants none. Returns the
  // argument that has them, or `_` if memory has run out.
  [[gnu::always_inline]] Arg ensure_statuses(CallArguments given) noexcept {
    const Arg name = given.has(Arg::statuses) ? Arg::statuses : Arg::status;
    if (!given.ignores_status(name)) return name;
    MPI_Status* const spare = spare_statuses(name == Arg::statuses ? given.request_count() : 1);
    if (spare != nullptr) given.replace(name, spare);
    return spare != nullptr ? name : Arg::_;
  }

  [[gnu::noinline]] void note_completion(int index, int status) const noexcept {
    const RequestList::Item& item = requests[index];
    completions->push_back(
        {to_word(requests.handle(index)), item.is_persistent ? 0 : item.state, status});
  }

  // The watchdog reads `steps` before and after all else, and discards what it read if they differ.
  // So a step comes before any change that would make an ended call look as if it still waited.
  void step() noexcept {
    release(steps, relaxed(steps) + 1);
#ifndef __SANITIZE_THREAD__
    __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
  }

  std::uint64_t steps = 0;     // rises when a call begins or ends, but not for a poll in vain
  const char* call = nullptr;  // null outside MPI, and in a poll
  const char* last_call = nullptr;
  std::uint64_t collectives = 0;
  bool is_inside = false;   // MPI and its Fortran bindings call MPI too
  bool needs_any = false;   // one of the requests is enough to end the call
  std::uint32_t count = 0;  // of `operations`
  int request_count = 0;
  WrapperFrames frames;
  IoCalls calls;
  std::array<Operation, 2> operations;  // the call's own
  RequestList requests;
  std::vector<Completion>* completions = nullptr;  // for mpi.nan, with room for all the call's
  mpi::FortranInt spare_error_code = MPI_SUCCESS;

  const char* last_poll = nullptr;
  std::uint32_t needed_by_last_poll = 0;  // the number of its requests, if it needs them all
  std::uint32_t polled_other_in_period = 0;
  PollMeter polls;

  long id = 0;  // Linux's thread id, or 0 if the record is free
  WatchedThread* next = nullptr;

 private:
  MPI_Status spare_status_{};
  std::vector<MPI_Status> spare_statuses_;
};

enum class Phase : unsigned char { not_started, starting, running, finalising, finalised };

// It is constant-initialised, since static constructors may call MPI.
struct WatchState {
  WatchedThread* threads = nullptr;
  // The watchdog begins a new period whenever it sees progress. So what has been polled in the
  // present period is all that a stalled loop of polls is waiting for.
  std::uint32_t period = 1;
  Phase phase = Phase::not_started;
  int thread_level = -1;
  // The program has communicated while no watchdog ran, so the counts are not whole.
  bool has_missed_calls = false;
};

RANKLAP_DETAIL_LOCAL inline WatchState watch;
RANKLAP_DETAIL_LOCAL inline thread_local WatchedThread* watched_thread = nullptr;

// Gives the calling thread a record. Returns null if memory has run out.
[[gnu::noinline]] RANKLAP_DETAIL_LOCAL inline WatchedThread* watch_this_thread() noexcept {
  static Mutex mutex;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* record) {
      watched_thread = nullptr;
      release(static_cast<WatchedThread*>(record)->id, 0L);  // the next owner acquires this
    });
    return made;
  }();
  const Lock lock{mutex};
  WatchedThread* thread = watch.threads;
  while (thread != nullptr && acquire(thread->id) != 0) thread = thread->next;
  if (thread == nullptr) {
    thread = watch_memory.make<WatchedThread>();
    if (thread == nullptr) return nullptr;
    thread->next = watch.threads;
    release(watch.threads, thread);
  }
  thread->polls.adopt_this_thread();
  set_relaxed(thread->id, ::syscall(SYS_gettid));
  pthread_setspecific(key, thread);
  return watched_thread = thread;
}

}  // namespace ranklap::detail
