// Keeps a record of each request, for the watchdog and for the counts of messages and bytes. The
// watchdog reads them while the threads go on, so shared members are accessed atomically.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "communicators.hpp"
#include "metrics.hpp"

namespace ranklap::detail {

// Clang does not accept a scoped enum in the built-ins that relaxed() and set_relaxed() use.
template <class Enum>
inline Enum relaxed_enum(const Enum& place) noexcept {
  Enum value{};
  __atomic_load(&place, &value, __ATOMIC_RELAXED);
  return value;
}

template <class Enum>
inline void set_relaxed_enum(Enum& place, Enum value) noexcept {
  __atomic_store(&place, &value, __ATOMIC_RELAXED);
}

// The kind `none` is that of a request with MPI_PROC_NULL as its peer.
enum class OperationKind : unsigned char { none, other, receive, send, collective };

// An Operation is one thing that a call or a request waits for.
struct Operation {
  OperationKind kind = OperationKind::other;
  Communicator* comm = nullptr;
  std::uint32_t generation = 0;  // of `comm`, at the start
  int peer = -1;                 // a rank of `comm`; negative for a wildcard, as is the tag
  int tag = -1;
  std::uint64_t number = 0;    // a position among the collectives, or among the sends to the peer
  const char* call = nullptr;  // the one that began it
  bool is_large = false;

  bool is_send() const { return kind == OperationKind::send; }
  bool has_wildcard() const { return kind == OperationKind::receive && (peer < 0 || tag < 0); }

  // Returns null if the communicator is unknown, or was freed long ago.
  Communicator* communicator() const {
    return comm != nullptr && relaxed(comm->generation) == generation ? comm : nullptr;
  }

  // A message counts as sent from the start of its call, since it may arrive before that ends.
  [[gnu::always_inline]] void count_if_send() noexcept {
    if (is_send() && communicator() != nullptr) number = comm->count_sent(peer, tag);
  }

  void give_up_if_receive() const noexcept {
    if (kind == OperationKind::receive && communicator() != nullptr)
      set_relaxed(comm->has_uncounted_receive, true);
  }

  Operation load() const noexcept {
    return {relaxed_enum(kind), relaxed(comm),   relaxed(generation), relaxed(peer),
            relaxed(tag),       relaxed(number), relaxed(call),       relaxed(is_large)};
  }

  void store(const Operation& from) noexcept {
    set_relaxed_enum(kind, from.kind);
    set_relaxed(comm, from.comm);
    set_relaxed(generation, from.generation);
    set_relaxed(peer, from.peer);
    set_relaxed(tag, from.tag);
    set_relaxed(number, from.number);
    set_relaxed(call, from.call);
    set_relaxed(is_large, from.is_large);
  }
};

struct Request {
  Operation operation;
  std::int64_t bytes;  // of each start of a persistent request
  // The state is odd while the request is active, and only rises. So a thread that has completed a
  // request can tell whether MPI has given its handle to another thread since.
  std::uint32_t state;
  std::uint32_t polled_in_period;
  Traffic traffic;  // counted on completion if it is `received`, and otherwise at each start
  bool is_persistent;
  bool is_cancelled;
  bool also_sends;  // from MPI_Isendrecv, whose receive is `operation`

  static bool is_active(std::uint32_t state) { return state % 2 != 0; }

  void forget() noexcept {
    set_relaxed(is_persistent, false);
    set_relaxed(state, (relaxed(state) | 1U) + 1);
  }
};

RANKLAP_DETAIL_LOCAL inline HandleTable<Request, 12> known_requests;

// The messages that MPI_Mprobe has matched. One is of the kind `none` once its receive has begun.
RANKLAP_DETAIL_LOCAL inline HandleTable<Operation, 6> matched_messages;

// Once memory has run out, a record is not kept for its handle's next use. It must stay if another
// call could be reading the table. The lock keeps the watchdog out.
[[gnu::noinline]] inline void erase_request(MPI_Request ended) noexcept {
  if (relaxed(calls_may_overlap)) return;
  const Lock lock{communicators().mutex};
  known_requests.erase(to_word(ended));
}

// A RequestList is a copy of the records of the requests that a thread's call may complete. It is
// taken before the call, since MPI may give a handle to another thread before the call returns.
// Programs pass a long array again and again, so the next call looks up only the handles that
// differ, unless a request may have changed through some other call meanwhile.
class RequestList {
 public:
  struct Item {
    Operation operation;  // of the kind `none` unless it is awaited
    std::uint32_t state;
    bool also_sends;
    bool is_awaited;  // active, or made by a call that is not wrapped
    bool is_persistent;
    bool is_sized;
  };

  // Any change to a request that is not made through complete() must call this.
  static void invalidate() noexcept {
    if (relaxed(current_) != nullptr) set_relaxed<RequestList*>(current_, nullptr);
  }

  // `poll_period` is 0 unless the call is a poll, which marks its requests with it.
  [[gnu::always_inline]] void look_up(const CallArguments& call,
                                      std::uint32_t poll_period) noexcept {
    constexpr int long_array = 16;
    const int count = call.request_count();
    if (count >= long_array || count > capacity_) return look_up_changes(call, count, poll_period);
    invalidate();
    restart(poll_period);
    for (int index = 0; index < count; ++index) fill(index, call.request_at(index));
    size_ = count;
  }

  [[gnu::always_inline]] void complete(int index) noexcept {
    Item& item = items_[index];
    MPI_Request handle = std::exchange(handles_[index], MPI_REQUEST_NULL);
    set_relaxed_enum(item.operation.kind, OperationKind::none);
    set_relaxed(item.also_sends, false);
    item.is_awaited = false;
    --awaited;
    Request* const request = known_requests.find(to_word(handle));
    if (request == nullptr) return;
    if (relaxed(calls_may_overlap)) {
      __atomic_compare_exchange_n(&request->state, &item.state, item.state + 1, false,
                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    } else if (relaxed(request->state) == item.state) {
      set_relaxed(request->state, item.state + 1);
      if (watch_memory.has_run_out() && !item.is_persistent) erase_request(handle);
    }
  }

  // Another thread may cancel a request during the call.
  bool is_cancelled(int index) const noexcept {
    if (!has_wildcard_or_cancelled && !relaxed(calls_may_overlap)) return false;
    const Request* const request = known_requests.find(to_word(handles_[index]));
    return request != nullptr && relaxed(request->is_cancelled);
  }

  int size() const noexcept { return size_; }
  MPI_Request handle(int index) const noexcept { return handles_[index]; }
  const Item& operator[](int index) const noexcept { return acquire(items_)[index]; }

  std::uint32_t awaited = 0;
  bool has_unknown = false;
  // These two may stay set after such a request has gone.
  bool has_sized = false;
  bool has_wildcard_or_cancelled = false;

 private:
  void restart(std::uint32_t poll_period) noexcept {
    size_ = 0;
    awaited = 0;
    has_unknown = has_sized = has_wildcard_or_cancelled = false;
    poll_period_ = poll_period;
  }

  [[gnu::noinline]] void look_up_changes(CallArguments call, int count,
                                         std::uint32_t poll_period) noexcept {
    if (relaxed(current_) != this || poll_period != poll_period_ || count > capacity_) {
      restart(poll_period);
      set_relaxed(current_, this);
    }
    if (count > capacity_ && !grow(count)) count = capacity_;
    const auto bytes = static_cast<std::size_t>(count) * sizeof(MPI_Request);
    if (count == size_ && count > 0 && !call.is_fortran() &&
        std::memcmp(handles_, from_word<void*>(call.word(Arg::requests)), bytes) == 0)
      return;
    has_unknown = false;
    for (; size_ > count; --size_) awaited -= items_[size_ - 1].is_awaited ? 1 : 0;
    for (int index = 0, kept = size_; index < count; ++index) {
      MPI_Request handle = call.request_at(index);
      if (index < kept && handle == handles_[index]) continue;
      if (index < kept && items_[index].is_awaited) --awaited;
      fill(index, handle);
    }
    size_ = count;
  }

  [[gnu::always_inline]] void fill(int index, MPI_Request handle) noexcept {
    Item& item = items_[index];
    const bool is_null = handle == MPI_REQUEST_NULL;
    Request* const request = is_null ? nullptr : known_requests.find(to_word(handle));
    item.state = request == nullptr ? 0 : acquire(request->state);
    item.is_persistent = request != nullptr && relaxed(request->is_persistent);
    const bool is_active = Request::is_active(item.state);
    const bool is_unknown = !is_null && !is_active && !item.is_persistent;
    // An unknown request is looked up again by each call.
    handles_[index] = is_unknown ? MPI_Request{} : handle;
    has_unknown |= is_unknown;
    item.is_awaited = is_active || is_unknown;
    awaited += item.is_awaited ? 1 : 0;
    item.is_sized = is_active && relaxed_enum(request->traffic) == Traffic::received;
    set_relaxed(item.also_sends, is_active && relaxed(request->also_sends));
    if (!is_active)
      return item.operation.store({is_unknown ? OperationKind::other : OperationKind::none});
    const Operation operation = request->operation.load();
    item.operation.store(operation);
    has_sized |= item.is_sized;
    has_wildcard_or_cancelled |= operation.has_wildcard() || relaxed(request->is_cancelled);
    if (poll_period_ != 0) set_relaxed(request->polled_in_period, poll_period_);
  }

  bool grow(int count) noexcept {
    const auto larger = static_cast<std::size_t>(std::max({count, 2 * capacity_, 8}));
    if (!watch_memory.take(larger * (sizeof(MPI_Request) + sizeof(Item)))) return false;
    auto* const handles = new (std::nothrow) MPI_Request[larger];
    auto* const items = handles == nullptr ? nullptr : new (std::nothrow) Item[larger]{};
    if (items == nullptr) {
      delete[] handles;
      return false;
    }
    delete[] std::exchange(handles_, handles);
    release(items_, items);  // The watchdog may still be reading the old ones.
    capacity_ = static_cast<int>(larger);
    return true;
  }

  RANKLAP_DETAIL_LOCAL static inline RequestList* current_ = nullptr;  // the one that is up to date
  MPI_Request* handles_ = nullptr;
  Item* items_ = nullptr;
  int size_ = 0;
  int capacity_ = 0;
  std::uint32_t poll_period_ = 0;
};

// Once calls go untracked, MPI may reuse a handle without the wrappers knowing.
inline void forget_all_requests() {
  const Lock lock{communicators().mutex};
  known_requests.for_each([](Request& request) { request.forget(); });
  RequestList::invalidate();
}

}  // namespace ranklap::detail
