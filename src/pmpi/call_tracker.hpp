// Follows one MPI call. For the watchdog it notes what the call waits for, and counts messages and
// collectives by communicator. For the metrics it counts them with their bytes. A call with known
// handles takes no lock and reads no clock.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>

#include "communicator_calls.hpp"
#include "predefined_types.hpp"
#include "returned_errors.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

constexpr bool is_frequent(Action action) {
  return action == Action::message || action == Action::complete || action == Action::collective;
}

// before() and after() go around the call. The program's error handler may throw in between. The
// frequent actions are `known` at compile time, and Action::other stands for the rest. The members
// stay in registers as long as no function that is not inlined gets the address of one. Clang's
// `flatten` goes only one level deep, so the frequent paths ask to be inlined too.
template <Action known>
class CallTracker {
 public:
  CallTracker(WatchedThread& thread, CallArguments arguments, const char* call, bool watches,
              bool counts) noexcept
      : thread_(thread), arguments_(arguments), call_(call), watches_(watches), counts_(counts) {
    thread_.is_inside = true;
  }
  CallTracker(const CallTracker&) = delete;
  CallTracker& operator=(const CallTracker&) = delete;
  ~CallTracker() {
    set_relaxed<const char*>(thread_.call, nullptr);
    thread_.is_inside = false;
  }

  [[gnu::always_inline]] void before(const void* caller) noexcept {
    set_relaxed(thread_.count, 0U);
    set_relaxed(thread_.request_count, 0);
    set_relaxed(thread_.needs_any, false);
    if (needs_result()) arguments_.ensure_error_code(&thread_.spare_error_code);
    if (is(Action::complete)) {
      look_up_requests();
    } else if (is_collective()) {
      if (watches_) enter_collective();
    } else if (action() >= Action::cancel) {
      cancel_or_free_request();
    } else if (action() >= Action::receive_matched && !plan().makes_request) {
      wait_for_messages();
    }
    if (is(Action::receive_matched)) forget_matched_message();
    if (!watches_) return;
    set_relaxed(thread_.last_call, call_);
    if (known == Action::other && plan().makes == Arg::file) thread_.calls.note_opener(caller);
    thread_.calls.count(known == Action::other && starts_with(call_, "MPI_File_"), caller);
    if (is_poll()) {
      thread_.frames.begin_poll();
      is_sampled_ = thread_.polls.begin_poll();
    } else {
      thread_.frames.begin_call();
      release(thread_.call, call_);  // publishes the operations and the frame
      thread_.step();
    }
  }

  // The metrics go to the innermost region, so they are left out unless that is the call's own.
  [[gnu::always_inline]] void after(int result, bool is_in_region) noexcept {
    counts_ = counts_ && is_in_region;
    succeeded_ = needs_result() && arguments_.succeeded(result);
    if (is_poll()) return after_poll();
    set_relaxed<const char*>(thread_.call, nullptr);
    thread_.step();
    if (needs_result() && !succeeded_ && watches_)
      note_returned_error(thread_, call_, arguments_.error_code(result));
    if (is(Action::complete)) return static_cast<void>(complete_requests());
    if (is(Action::make_from_group) && plan().has(Arg::group) && watches_) {
      return settle_coming_communicator(
          to_word(&thread_), succeeded_ ? arguments_.new_handle() : to_word(MPI_COMM_NULL));
    }
    if (!is_collective() && plan().has(Arg::status)) count_own_receive();
    if (!succeeded_) return;
    if (is(Action::start)) return start_requests();
    if (action() >= Action::duplicate && plan().makes != Arg::_ && watches_)
      add_new_handle(arguments_, given_, call_);
    if (plan().makes_request) add_request();
    if (counts_ && !plan().is_persistent) count_own_traffic();
  }

 private:
  using Kind = OperationKind;

  const CallPlan& plan() const { return arguments_.plan(); }
  Action action() const { return known != Action::other ? known : plan().action; }
  bool is(Action one) const { return is_frequent(one) ? one == known : one == action(); }
  bool is_poll() const { return !is(Action::message) && !is_collective() && plan().is_poll; }
  bool is_collective() const { return action() >= Action::collective; }
  bool needs_result() const { return !is(Action::other) || plan().makes_request; }
  bool has_set_flag() const { return succeeded_ && arguments_.integer_at(Arg::flag) != 0; }
  bool has_peer(Arg peer) const {
    return plan().has(peer) && arguments_.integer(peer) != MPI_PROC_NULL;
  }

  [[gnu::always_inline]] Operation message(Kind kind) const {
    const Arg peer = kind == Kind::send ? Arg::dest : Arg::source;
    if (!has_peer(peer)) return {Kind::none};
    Communicator* const comm = watches_ ? communicator_of(arguments_.comm()) : nullptr;
    if (comm == nullptr) return {Kind::other};
    const int tag = arguments_.integer(kind == Kind::send ? Arg::tag : Arg::receive_tag);
    return {kind, comm, relaxed(comm->generation), arguments_.integer(peer), tag, 0, call_};
  }

  [[gnu::always_inline]] void wait_for_messages() {
    if (Operation send = message(Kind::send); send.kind != Kind::none) {
      send.count_if_send();
      thread_.wait_for(send);
    }
    const Operation receive = message(Kind::receive);
    if (receive.kind != Kind::none) thread_.wait_for(receive);
    if (plan().has(Arg::status) && (counts_ || receive.has_wildcard())) ensure_statuses();
  }

  void ensure_statuses() noexcept { statuses_ = thread_.ensure_statuses(arguments_); }

  [[gnu::always_inline]] void count_own_receive() const {
    if (thread_.count > 0) count_if_received(thread_.operations[thread_.count - 1], 0, false);
    if (is(Action::matching_probe)) return note_matched_message();
    if (counts_ && succeeded_) count_bytes_received(0);
  }

  // It counts as received, since no other receive can take it, but its sender may have to wait.
  void note_matched_message() const {
    if (!succeeded_ || thread_.count == 0) return;
    Operation message = thread_.operations[0];
    if (message.has_wildcard() && statuses_ != Arg::_) {
      const MPI_Status status = arguments_.status_at(statuses_, 0);
      message.peer = status.MPI_SOURCE;
      message.tag = status.MPI_TAG;
    }
    if (Operation* const kept = matched_messages.find_or_add(arguments_.message()))
      kept->store(message);
  }

  void forget_matched_message() const {
    if (Operation* const kept = matched_messages.find(arguments_.message()))
      set_relaxed_enum(kept->kind, Kind::none);
  }

  // No MPI that is known buffers a message of this size, unless it is told to.
  [[gnu::always_inline]] bool sends_large_message() const {
    constexpr std::int64_t most_buffered = std::int64_t{256} * 1024;
    constexpr std::int64_t least_count_to_ask = 1024;
    return arguments_.count(Arg::count) > least_count_to_ask &&
           block_bytes(arguments_) > most_buffered;
  }

  [[gnu::always_inline]] void count_if_received(const Operation& operation, int status,
                                                bool is_cancelled) const {
    if (operation.kind != Kind::receive || operation.communicator() == nullptr) return;
    if (!operation.has_wildcard() && !is_cancelled && succeeded_)
      return operation.comm->count_received(operation.peer, operation.tag);
    count_from_status(operation, status);
  }

  void count_from_status(const Operation& receive, int index) const {
    if (statuses_ == Arg::_ || !succeeded_) return receive.give_up_if_receive();
    MPI_Status status = arguments_.status_at(statuses_, index);
    int was_cancelled = 0;
    if (is(Action::complete)) PMPI_Test_cancelled(&status, &was_cancelled);
    if (was_cancelled == 0) receive.comm->count_received(status.MPI_SOURCE, status.MPI_TAG);
  }

  void count_bytes_received(int index) const {
    if (statuses_ == Arg::_) return;
    if (const auto bytes = bytes_received(arguments_.status_at(statuses_, index)))
      mpi_metrics().add(Traffic::received, *bytes);
  }

  // MPICH's status does not tell what the request of an MPI_Isendrecv has received.
  bool is_posted_exchange() const {
    return plan().makes_request && plan().has(Arg::dest) && plan().has(Arg::source);
  }

  // Returns what the call moves that its arguments show, as opposed to a status.
  [[gnu::always_inline]] Traffic own_traffic() const {
    if (is_collective() && action() < Action::synchronise) return Traffic::collective;
    if (is(Action::partitioned) || is_posted_exchange()) return Traffic::left_out;
    if (has_peer(Arg::dest)) return Traffic::sent;
    const bool gets = is(Action::one_sided) && has_peer(Arg::source);
    return gets ? Traffic::received : Traffic::none;
  }

  std::int64_t own_bytes(Traffic traffic) const {
    if (traffic == Traffic::none || traffic == Traffic::left_out) return 0;
    return traffic == Traffic::collective ? collective_bytes(arguments_) : block_bytes(arguments_);
  }

  [[gnu::always_inline]] void count_own_traffic() const {
    const Traffic traffic = own_traffic();
    if (traffic != Traffic::none) mpi_metrics().add(traffic, own_bytes(traffic));
  }

  [[gnu::always_inline]] void add_request() {
    if (!is(Action::message)) {
      // Persistent collectives may be started in any order, so they have no place in the sequence.
      const bool is_known = thread_.count > 0 && !plan().is_persistent;
      return store_request(
          is_known ? thread_.operations[0] : Operation{Kind::other, nullptr, 0, -1, -1, 0, call_},
          is(Action::receive_matched), false);
    }
    Operation send = message(Kind::send);
    const Operation receive = message(Kind::receive);
    send.is_large = send.is_send() && sends_large_message();
    if (!plan().is_persistent) send.count_if_send();
    if (receive.kind == Kind::none) return store_request(send, false, false);
    if (receive.has_wildcard() && is_posted_exchange()) receive.give_up_if_receive();
    store_request(receive, !is_posted_exchange(), send.kind != Kind::none);
  }

  // An MPI may give one handle to all sends that complete at once. The last of them then stands for
  // the others, which is harmless.
  [[gnu::always_inline]] void store_request(const Operation& operation, bool is_sized,
                                            bool also_sends) {
    Request* const request = known_requests.find_or_add(to_word(arguments_.new_request()));
    if (request == nullptr) return;
    const std::uint32_t state = relaxed(request->state);
    if (Request::is_active(state) || relaxed(request->is_persistent)) RequestList::invalidate();
    const bool is_persistent = plan().is_persistent;
    const Traffic at_start = is_persistent ? own_traffic() : Traffic::none;
    if (is_persistent) set_relaxed(request->bytes, own_bytes(at_start));
    set_relaxed_enum(request->traffic, is_sized ? Traffic::received : at_start);
    request->operation.store(operation);
    set_relaxed(request->polled_in_period, 0U);
    set_relaxed(request->is_persistent, is_persistent);
    set_relaxed(request->is_cancelled, false);
    set_relaxed(request->also_sends, also_sends);
    release(request->state, (state | 1U) + (is_persistent ? 1 : 2));
  }

  void start_requests() {
    RequestList::invalidate();
    for (int index = 0, count = arguments_.request_count(); index < count; ++index) {
      Request* const request = known_requests.find(to_word(arguments_.request_at(index)));
      if (request == nullptr || !relaxed(request->is_persistent)) continue;
      Operation operation = request->operation.load();
      operation.count_if_send();
      if (operation.is_send()) set_relaxed(request->operation.number, operation.number);
      const Traffic traffic = relaxed_enum(request->traffic);
      if (counts_ && traffic != Traffic::received)
        mpi_metrics().add(traffic, relaxed(request->bytes));
      set_relaxed(request->is_cancelled, false);
      release(request->state, relaxed(request->state) | 1U);
    }
  }

  void cancel_or_free_request() {
    if (arguments_.request_count() == 0) return;
    MPI_Request handle = arguments_.request_at(0);
    Request* const request = known_requests.find(to_word(handle));
    if (request == nullptr) return;
    RequestList::invalidate();
    const Operation operation = request->operation.load();
    if (is(Action::cancel)) {
      // A send that may end without its receive has no sure place among the messages.
      if (operation.is_send()) set_relaxed<std::uint64_t>(request->operation.number, 0);
      return set_relaxed(request->is_cancelled, true);
    }
    if (Request::is_active(relaxed(request->state)) && operation.kind == Kind::receive &&
        operation.communicator() != nullptr) {
      operation.give_up_if_receive();
      if (!relaxed(request->is_cancelled)) set_relaxed(operation.comm->has_freed_receive, true);
    }
    request->forget();
    if (watch_memory.has_run_out()) erase_request(handle);
  }

  [[gnu::always_inline]] void look_up_requests() {
    RequestList& requests = thread_.requests;
    requests.look_up(arguments_, plan().is_poll ? relaxed(watch.period) : 0);
    release(thread_.request_count, requests.size());  // A reader then sees a long enough array.
    set_relaxed(thread_.needs_any, plan().has(Arg::indices));
    if (requests.has_wildcard_or_cancelled || (counts_ && requests.has_sized)) ensure_statuses();
  }

  // Returns whether the call has completed any request.
  [[gnu::always_inline]] bool complete_requests() {
    if (thread_.requests.awaited == 0) return false;
    if (!succeeded_) return give_up_requests();
    if (plan().has(Arg::flag) && !has_set_flag()) return false;
    if (plan().has(Arg::indices)) return complete_by_indices();
    if (plan().is_poll) thread_.step();
    for (int index = 0; index < thread_.requests.size(); ++index) complete(index, index);
    return true;
  }

  [[gnu::always_inline]] void complete(int index, int status) const {
    RequestList& requests = thread_.requests;
    if (!requests[index].is_awaited) return;
    count_if_received(requests[index].operation, status, requests.is_cancelled(index));
    if (counts_ && requests[index].is_sized) count_bytes_received(status);
    if (thread_.completions != nullptr) thread_.note_completion(index, status);
    requests.complete(index);
  }

  // MPI sets a request to null when it ends, unless it is persistent.
  bool has_ended(int index) const {
    return index < thread_.requests.size() && thread_.requests[index].is_awaited &&
           arguments_.request_at(index) == MPI_REQUEST_NULL;
  }

  // After an error it is not known which messages have been received.
  bool give_up_requests() {
    thread_.step();
    for (int index = 0; index < thread_.requests.size(); ++index) {
      thread_.requests[index].operation.give_up_if_receive();
      if (has_ended(index)) thread_.requests.complete(index);
    }
    return true;
  }

  bool complete_by_indices() {
    // MPI_UNDEFINED is negative.
    const int count = plan().has(Arg::index_count) ? arguments_.integer_at(Arg::index_count) : 1;
    if (count <= 0 || arguments_.integer_at(Arg::indices) < 0) return false;
    thread_.step();
    const int first_index = arguments_.is_fortran() ? fortran_first_index(count) : 0;
    for (int i = 0; i < count; ++i) {
      const int index = arguments_.integer_at(Arg::indices, i) - first_index;
      if (index < thread_.requests.size()) complete(index, i);
    }
    return true;
  }

  // Fortran's indices should start from 1, but those of MPICH 4.0's mpi_f08 start from 0. Which
  // request has ended shows that, unless it could be a persistent one.
  int fortran_first_index(int count) const {
    int lowest = arguments_.integer_at(Arg::indices);
    for (int i = 1; i < count; ++i)
      lowest = std::min(lowest, arguments_.integer_at(Arg::indices, i));
    if (lowest == 0) return 0;
    if (!has_ended(lowest) || has_ended(lowest - 1)) return 1;
    return thread_.requests[lowest - 1].is_persistent ? 1 : 0;
  }

  [[gnu::always_inline]] void after_poll() {
    if (is_sampled_) thread_.polls.end_sample();
    if (is(Action::complete) && complete_requests()) return;
    if (is(Action::matching_probe) && thread_.count > 0 && has_set_flag()) {
      thread_.step();
      return count_own_receive();
    }
    const std::uint32_t period = relaxed(watch.period);
    const bool is_known =
        is(Action::complete) ? !thread_.requests.has_unknown : note_other_poll(period);
    if (!is_known) set_relaxed(thread_.polled_other_in_period, period);
    const bool needs_all = plan().has(Arg::statuses) && !plan().has(Arg::indices);
    set_relaxed(thread_.last_poll, call_);
    set_relaxed(thread_.needed_by_last_poll, needs_all ? thread_.requests.awaited : 0);
  }

  // Returns whether the wrappers know what the poll is for.
  bool note_other_poll(std::uint32_t period) {
    if (is(Action::other)) return false;
    if (!is(Action::get_status))
      return thread_.count == 0 || note_probe(thread_.operations[0], period);
    // MPI_Request_get_status leaves its request active.
    Request* const request = known_requests.find(to_word(arguments_.request()));
    if (request == nullptr || !Request::is_active(acquire(request->state))) return false;
    if (!has_set_flag()) {
      set_relaxed(request->polled_in_period, period);
    } else if (relaxed(request->polled_in_period) == period) {
      thread_.step();
    }
    return true;
  }

  // Probes for different sources or tags on one communicator are kept as one with wildcards. A loop
  // does not wait for what it has found, so a success is progress only after a failure.
  bool note_probe(const Operation& probe, std::uint32_t period) {
    if (probe.kind != Kind::receive) return false;
    Communicator& comm = *probe.comm;
    const bool is_first = relaxed(comm.probed_in_period) != period;
    const bool has_same_source = relaxed(comm.probed_source) == probe.peer;
    const bool has_same_tag = relaxed(comm.probed_tag) == probe.tag;
    if (!has_set_flag()) {
      set_relaxed(comm.probed_source, is_first || has_same_source ? probe.peer : -1);
      set_relaxed(comm.probed_tag, is_first || has_same_tag ? probe.tag : -1);
      set_relaxed(comm.probed_in_period, period);
    } else if (!is_first && has_same_source && has_same_tag) {
      thread_.step();
    }
    return true;
  }

  [[gnu::always_inline]] void enter_collective() {
    given_ = plan().has(Arg::comm) && !plan().frees_handle()
                 ? communicator_of(arguments_.comm())
                 : find_communicator(arguments_.handle());
    Communicator* comm = given_;
    if (is(Action::make_from_group)) {
      comm = plan().has(Arg::group)
                 ? add_coming_communicator(arguments_, given_, call_, to_word(&thread_))
                 : nullptr;
    }
    if (comm != nullptr && !is(Action::free)) {
      const int root = plan().has(Arg::root) ? arguments_.integer(Arg::root) : -1;
      set_relaxed(thread_.collectives, relaxed(thread_.collectives) + 1);
      thread_.wait_for({Kind::collective, comm, relaxed(comm->generation), -1, -1,
                        comm->enter_collective(call_, root, common_bytes(arguments_)), call_});
    }
    // It also waits for the other group, whose ranks are not known yet.
    if (is(Action::join_groups)) thread_.wait_for({});
    // Another thread may be given the same handle as soon as MPI has freed it.
    if (plan().frees_handle() && given_ != nullptr) retire_handle(arguments_.handle());
  }

  WatchedThread& thread_;
  CallArguments arguments_;
  const char* const call_;
  const bool watches_;
  bool counts_;
  bool succeeded_ = false;
  bool is_sampled_ = false;
  Arg statuses_ = Arg::_;  // the argument that has them, if they can be read
  Communicator* given_ = nullptr;
};

}  // namespace ranklap::detail
#pragma GCC visibility pop
