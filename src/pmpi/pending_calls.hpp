// This is what the wrappers keep for the watchdog: the call that each thread is in, and the
// requests that are active. The watchdog reads it while the threads go on, so shared members are
// accessed atomically.
#pragma once

#include <mpi.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "communicators.hpp"
#include "poll_meter.hpp"

namespace ranklap::detail {

// Clang does not accept a scoped enum in the built-ins that relaxed() and set_relaxed() use.
template <class Enum>
[[gnu::always_inline]] inline Enum relaxed_enum(const Enum& place) noexcept {
  Enum value{};
  __atomic_load(&place, &value, __ATOMIC_RELAXED);
  return value;
}

template <class Enum>
[[gnu::always_inline]] inline void set_relaxed_enum(Enum& place, Enum value) noexcept {
  __atomic_store(&place, &value, __ATOMIC_RELAXED);
}

// The kind `none` is that of a request with MPI_PROC_NULL as its peer.
enum class OperationKind : unsigned char { none, other, receive, send, collective };

// An Operation is one thing that a call or a request waits for.
struct Operation {
  OperationKind kind = OperationKind::other;
  Communicator* comm = nullptr;
  std::uint32_t generation = 0;  // This is that of `comm` when the operation began.
  int peer = -1;                 // It is a rank of `comm`. A negative peer or tag is a wildcard.
  int tag = -1;
  std::uint64_t number = 0;    // This is a collective's position in the sequence.
  const char* call = nullptr;  // This is the call that began it.

  bool is_send() const { return kind == OperationKind::send; }
  bool has_wildcard() const { return kind == OperationKind::receive && (peer < 0 || tag < 0); }

  // Returns null if the communicator is unknown, or was freed long ago.
  Communicator* communicator() const {
    return comm != nullptr && relaxed(comm->generation) == generation ? comm : nullptr;
  }

  [[gnu::always_inline]] Operation load() const noexcept {
    return {relaxed_enum(kind), relaxed(comm),   relaxed(generation), relaxed(peer),
            relaxed(tag),       relaxed(number), relaxed(call)};
  }

  [[gnu::always_inline]] void store(const Operation& from) noexcept {
    set_relaxed_enum(kind, from.kind);
    set_relaxed(comm, from.comm);
    set_relaxed(generation, from.generation);
    set_relaxed(peer, from.peer);
    set_relaxed(tag, from.tag);
    set_relaxed(number, from.number);
    set_relaxed(call, from.call);
  }
};

struct Request {
  Operation operation;
  // It is odd while the request is active, and only rises. So a thread that has completed a request
  // can tell whether MPI has given its handle to another thread since.
  std::uint32_t state;
  std::uint32_t polled_in_period;
  bool is_persistent;
  bool is_cancelled;
  bool also_sends;  // It is from MPI_Isendrecv, and `operation` is its receive.

  static bool is_active(std::uint32_t state) { return state % 2 != 0; }
};

// This is one operation of a thread's call. The last three members are for the thread alone.
struct Awaited {
  Operation operation;
  Request* request;
  std::uint32_t state;
  int index;  // This is the request's place in the call's array.
};

// A record is reused for a later thread when its own has ended.
struct WatchedThread {
  // Returns the place for one more operation of the call, or null if memory has run out.
  [[gnu::always_inline]] Awaited* add(const Operation& operation) noexcept {
    const std::uint32_t used = relaxed(count);
    if (used == capacity_ && !grow()) return nullptr;
    awaited[used].operation.store(operation);
    release(count, used + 1);  // A reader that sees this count sees an array that is long enough.
    return &awaited[used];
  }

  // The watchdog reads `steps` before and after all else, and discards what it read if they differ.
  // So a step comes before any change that would make an ended call look as if it still waited.
  [[gnu::always_inline]] void step() noexcept {
    release(steps, relaxed(steps) + 1);
#ifndef __SANITIZE_THREAD__
    __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
  }

  // It rises when a call begins or ends, but not for a poll that completes nothing.
  std::uint64_t steps = 0;
  const char* call = nullptr;  // It is null outside MPI, and in a poll.
  bool is_inside = false;      // MPI and its Fortran bindings call MPI too.
  bool needs_any = false;      // One of the operations is enough to end the call.
  std::uint32_t count = 0;
  Awaited* awaited = nullptr;

  const char* last_poll = nullptr;
  std::uint32_t needed_by_last_poll = 0;  // This is how many requests it needs, if it needs all.
  std::uint32_t polled_other_in_period = 0;
  PollMeter polls;

  long id = 0;  // This is Linux's thread id, or 0 if the record is free.
  WatchedThread* next = nullptr;

 private:
  [[gnu::noinline]] bool grow() noexcept {
    const std::uint32_t larger = std::max(2 * capacity_, 8U);
    auto* const array = watch_memory.make<Awaited>(larger);
    if (array == nullptr) return false;
    std::copy_n(awaited, capacity_, array);
    release(awaited, array);
    capacity_ = larger;
    return true;
  }

  std::uint32_t capacity_ = 0;
};

enum class Phase : unsigned char { not_started, starting, running, finalising, finalised };

// This is constant-initialised, since static constructors may call MPI.
struct WatchState {
  HandleTable<Request, 12> requests;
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

RANKLAP_DETAIL_LOCAL inline Communicators& communicators() {
  static Communicators& instance = *new Communicators;
  return instance;
}

RANKLAP_DETAIL_LOCAL inline WorldRanks& world_ranks() {
  static WorldRanks& instance = *new WorldRanks;
  return instance;
}

// Gives the calling thread a record. Returns null if memory has run out.
[[gnu::noinline]] RANKLAP_DETAIL_LOCAL inline WatchedThread* watch_this_thread() noexcept {
  static Mutex mutex;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* record) {
      watched_thread = nullptr;
      release(static_cast<WatchedThread*>(record)->id, 0L);  // The next owner acquires this.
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
