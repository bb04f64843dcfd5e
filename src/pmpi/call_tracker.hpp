// Notes for the watchdog what one MPI call waits for, and counts its messages and collectives. A
// call with known handles takes no lock, reads no clock and allocates nothing. The literal numbers
// here are positions in MPI's argument lists, counted from 0.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "communicator_calls.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

// before() and after() go around the call. The program's error handler may throw in between.
class CallTracker {
 public:
  [[gnu::always_inline]] CallTracker(WatchedThread& thread, CallArguments arguments,
                                     const char* call, Role role, CallPlan plan,
                                     bool is_persistent) noexcept
      : thread_(thread),
        arguments_(arguments),
        call_(call),
        role_(role),
        plan_(plan),
        is_persistent_(is_persistent) {
    thread_.is_inside = true;
  }
  CallTracker(const CallTracker&) = delete;
  CallTracker& operator=(const CallTracker&) = delete;
  [[gnu::always_inline]] ~CallTracker() {
    set_relaxed<const char*>(thread_.call, nullptr);
    thread_.is_inside = false;
  }

  [[gnu::always_inline]] void before() noexcept {
    set_relaxed(thread_.count, 0U);
    set_relaxed(thread_.needs_any, false);
    if (plan_.action != Action::other || plan_.makes_request)
      arguments_.ensure_error_code(&spare_error_code_);
    if (is_poll()) return before_poll();
    if (plan_.action >= Action::collective) {
      before_collective();
    } else if (plan_.action == Action::cancel) {
      if (Request* request = find_request(0, 0)) set_relaxed(request->is_cancelled, true);
    } else if (plan_.action != Action::other) {
      before_point_to_point();
    }
    release(thread_.call, call_);  // This publishes the operations.
    thread_.step();
  }

  [[gnu::always_inline]] void after(int result) noexcept {
    if (is_poll()) return after_poll(result);
    set_relaxed<const char*>(thread_.call, nullptr);
    thread_.step();
    if (plan_.action >= Action::collective || plan_.makes_request) {
      if (plan_.made_kind != HandleKind::none || plan_.makes_request) after_making(result);
    } else if (plan_.action != Action::other && plan_.action != Action::cancel) {
      after_point_to_point(result);
    }
  }

 private:
  using Kind = OperationKind;

  bool is_poll() const {
    return plan_.action >= Action::poll_probe && plan_.action <= Action::poll_other;
  }

  [[gnu::always_inline]] Operation message(Kind kind, std::size_t peer, std::size_t comm) const {
    const int rank = arguments_.integer(peer);
    if (rank == MPI_PROC_NULL) return {Kind::none};
    Communicator* const record = communicator_of(arguments_.comm(comm));
    if (record == nullptr) return {Kind::other};
    return {kind, record, relaxed(record->generation), rank, arguments_.integer(peer + 1),
            0,    call_};
  }

  // A message counts as sent from the start of its call, since it may arrive before that ends.
  [[gnu::always_inline]] static Operation counted_as_sent(const Operation& send) {
    if (Communicator* comm = send.communicator()) comm->count_sent(send.peer, send.tag);
    return send;
  }

  [[gnu::always_inline]] void wait_to_send(std::size_t comm) {
    const Operation send = message(Kind::send, 3, comm);
    if (send.kind != Kind::none) thread_.add(counted_as_sent(send));
  }

  [[gnu::always_inline]] void wait_to_receive(std::size_t source, std::size_t comm,
                                              std::size_t status) {
    const Operation receive = message(Kind::receive, source, comm);
    if (receive.kind == Kind::none) return;
    thread_.add(receive);
    if (receive.has_wildcard()) ensure_statuses(status, 1);
  }

  // Only a status tells what a wildcard has matched, so one is supplied if the program wants none.
  [[gnu::noinline]] void ensure_statuses(std::size_t position, int count) noexcept {
    if (arguments_.ignores_status(position)) {
      if (count > 1 &&
          !catch_exceptions([&] { spare_statuses_.resize(static_cast<std::size_t>(count)); }))
        return;
      arguments_.replace(position, count > 1 ? spare_statuses_.data() : &spare_status_);
    }
    statuses_position_ = position;
  }

  [[gnu::always_inline]] void before_point_to_point() {
    switch (role_) {
      case Role::send:
        return wait_to_send(5);
      case Role::receive:
        return wait_to_receive(3, 5, 6);
      case Role::exchange:
        wait_to_send(10);
        return wait_to_receive(8, 10, 11);
      case Role::exchange_in_place:
        wait_to_send(7);
        return wait_to_receive(5, 7, 8);
      case Role::probe:
        return wait_to_receive(0, 2, plan_.action == Action::matching_probe ? 4 : 3);
      case Role::free_request:
        return free_request();
      default:
        if (role_ >= Role::wait) look_up_requests();
    }
  }

  [[gnu::always_inline]] void after_point_to_point(int result) {
    if (role_ >= Role::wait) {
      if (role_ != Role::free_request) complete_requests(result);
    } else if (role_ == Role::receive || role_ == Role::exchange ||
               role_ == Role::exchange_in_place || plan_.action == Action::matching_probe) {
      if (thread_.count > 0)
        count_if_received(thread_.awaited[thread_.count - 1].operation, 0, result);
    } else if (role_ != Role::send && role_ != Role::probe && arguments_.succeeded(result)) {
      after_posting();
    }
  }

  [[gnu::always_inline]] void count_if_received(const Operation& operation, int status, int result,
                                                bool is_cancelled = false) const {
    Communicator* const comm = operation.communicator();
    if (operation.kind != Kind::receive || comm == nullptr) return;
    if (!operation.has_wildcard() && !is_cancelled && arguments_.succeeded(result))
      return comm->count_received(operation.peer, operation.tag);
    count_from_status(*comm, status, result);
  }

  [[gnu::noinline]] void count_from_status(Communicator& comm, int index, int result) const {
    if (statuses_position_ == 0 || !arguments_.succeeded(result))
      return set_relaxed(comm.has_uncounted_receive, true);
    MPI_Status status = arguments_.status_at(statuses_position_, index);
    int was_cancelled = 0;
    if (role_ >= Role::wait) PMPI_Test_cancelled(&status, &was_cancelled);
    if (was_cancelled == 0) comm.count_received(status.MPI_SOURCE, status.MPI_TAG);
  }

  [[gnu::always_inline]] void after_posting() {
    if (role_ == Role::start || role_ == Role::start_all) return start_requests();
    if (role_ == Role::post_receive || role_ == Role::prepare_receive) {
      add_request(message(Kind::receive, 3, 5));
    } else if (role_ == Role::post_send || role_ == Role::prepare_send) {
      const Operation send = message(Kind::send, 3, 5);
      add_request(is_persistent_ ? send : counted_as_sent(send));
    } else {
      after_posting_exchange();
    }
  }

  [[gnu::noinline]] void after_posting_exchange() {
    const bool in_place = role_ == Role::post_exchange_in_place;
    const Operation send = counted_as_sent(message(Kind::send, 3, in_place ? 7 : 10));
    const Operation receive = message(Kind::receive, in_place ? 5 : 8, in_place ? 7 : 10);
    // MPICH's status does not tell what such a request has received.
    if (receive.has_wildcard()) set_relaxed(receive.comm->has_uncounted_receive, true);
    if (receive.kind == Kind::none) return add_request(send);
    add_request(receive, send.kind != Kind::none);
  }

  // An MPI may give one handle to all sends that complete at once. The last of them then stands for
  // the others, which is harmless.
  [[gnu::always_inline]] void add_request(const Operation& operation, bool also_sends = false) {
    Request* const request = watch.requests.find_or_add(to_word(arguments_.new_request()));
    if (request == nullptr) return;
    request->operation.store(operation);
    set_relaxed(request->polled_in_period, 0U);
    set_relaxed(request->is_persistent, is_persistent_);
    set_relaxed(request->is_cancelled, false);
    set_relaxed(request->also_sends, also_sends);
    release(request->state, (relaxed(request->state) | 1U) + (is_persistent_ ? 1 : 2));
  }

  Request* find_request(std::size_t position, int index) const {
    if (arguments_.is_null(position)) return nullptr;
    return watch.requests.find(to_word(arguments_.request_at(position, index)));
  }

  void start_requests() {
    const bool is_one = role_ == Role::start;
    for (int index = 0; index < (is_one ? 1 : arguments_.integer(0)); ++index) {
      Request* const request = find_request(is_one ? 0 : 1, index);
      if (request == nullptr) continue;
      const Operation operation = request->operation.load();
      if (operation.is_send()) counted_as_sent(operation);
      set_relaxed(request->is_cancelled, false);
      release(request->state, relaxed(request->state) | 1U);
    }
  }

  [[gnu::noinline]] void free_request() {
    Request* const request = find_request(0, 0);
    if (request == nullptr) return;
    const Operation operation = request->operation.load();
    const std::uint32_t state = relaxed(request->state);
    if (Request::is_active(state) && operation.kind == Kind::receive && operation.communicator())
      set_relaxed(operation.comm->has_uncounted_receive, true);
    set_relaxed(request->is_persistent, false);
    set_relaxed(request->state, (state | 1U) + 1);
  }

  bool takes_one_request() const { return role_ == Role::wait || role_ == Role::test; }
  std::size_t requests_position() const { return takes_one_request() ? 0 : 1; }
  bool completes_any() const {
    return role_ == Role::wait_any || role_ == Role::test_any || role_ == Role::wait_some;
  }

  [[gnu::always_inline]] void look_up_requests() {
    if (arguments_.is_null(requests_position())) return;
    const int count = takes_one_request() ? 1 : arguments_.integer(0);
    bool needs_statuses = false;
    for (int index = 0; index < count; ++index) {
      MPI_Request handle = arguments_.request_at(requests_position(), index);
      if (handle == MPI_REQUEST_NULL) continue;
      Request* request = watch.requests.find(to_word(handle));
      const std::uint32_t state = request == nullptr ? 0 : acquire(request->state);
      if (!Request::is_active(state)) {
        if (request != nullptr && relaxed(request->is_persistent)) continue;
        request = nullptr;  // A call that is not wrapped has made it.
      }
      Awaited* const awaited =
          thread_.add(request != nullptr ? request->operation.load() : Operation{});
      if (awaited == nullptr) continue;
      set_relaxed(awaited->request, request);
      awaited->state = state;
      awaited->index = index;
      if (request != nullptr &&
          (awaited->operation.has_wildcard() || relaxed(request->is_cancelled)))
        needs_statuses = true;
    }
    set_relaxed(thread_.needs_any, completes_any());
    if (needs_statuses) {
      const bool has_one_status =
          takes_one_request() || role_ == Role::wait_any || role_ == Role::test_any;
      ensure_statuses(arguments_.c_size() - 1, has_one_status ? 1 : count);
    }
  }

  // Returns whether the call has completed any request.
  [[gnu::always_inline]] bool complete_requests(int result) {
    if (thread_.count == 0) return false;
    if (!arguments_.succeeded(result)) return give_up_requests();
    if (completes_any()) return complete_by_indices(result);
    if (is_poll() && arguments_.integer_at(takes_one_request() ? 1 : 2, 0) == 0) return false;
    if (is_poll()) thread_.step();
    for (std::uint32_t i = 0; i < thread_.count; ++i)
      complete(thread_.awaited[i], thread_.awaited[i].index, result);
    return true;
  }

  [[gnu::always_inline]] void complete(const Awaited& awaited, int status, int result) const {
    Request* const request = awaited.request;
    if (request == nullptr) return;
    count_if_received(awaited.operation, status, result, relaxed(request->is_cancelled));
    std::uint32_t expected = awaited.state;
    if (!relaxed(calls_may_overlap)) return set_relaxed(request->state, expected + 1);
    __atomic_compare_exchange_n(&request->state, &expected, expected + 1, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
  }

  // After an error it is not known which messages have been received.
  [[gnu::noinline]] bool give_up_requests() {
    thread_.step();
    for (std::uint32_t i = 0; i < thread_.count; ++i) {
      const Operation& operation = thread_.awaited[i].operation;
      if (operation.kind == Kind::receive && operation.communicator() != nullptr)
        set_relaxed(operation.comm->has_uncounted_receive, true);
    }
    return true;
  }

  bool complete_by_indices(int result) {
    const bool is_some = role_ == Role::wait_some;
    const std::size_t indices = is_some ? 3 : 2;
    if (role_ == Role::test_any && arguments_.integer_at(3, 0) == 0) return false;
    // MPI_UNDEFINED is negative.
    const int completed = is_some ? arguments_.integer_at(2, 0) : 1;
    if (completed <= 0 || arguments_.integer_at(indices, 0) < 0) return false;
    thread_.step();
    const int first_index = arguments_.is_fortran() ? fortran_first_index(indices, completed) : 0;
    Awaited* const end = thread_.awaited + thread_.count;
    for (int i = 0; i < completed; ++i) {
      const int index = arguments_.integer_at(indices, i) - first_index;
      const Awaited* const found = std::partition_point(
          thread_.awaited, end, [&](const Awaited& awaited) { return awaited.index < index; });
      if (found != end && found->index == index) complete(*found, i, result);
    }
    return true;
  }

  // Fortran's indices should start from 1, but those of MPICH 4.0's mpi_f08 start from 0. The first
  // request that the call has set to null shows which it is, unless a persistent one comes before.
  [[gnu::noinline]] int fortran_first_index(std::size_t indices, int completed) const {
    int lowest = arguments_.integer_at(indices, 0);
    for (int i = 1; i < completed; ++i)
      lowest = std::min(lowest, arguments_.integer_at(indices, i));
    for (std::uint32_t i = 0; lowest > 0 && i < thread_.count; ++i) {
      const Awaited& awaited = thread_.awaited[i];
      if (awaited.request != nullptr && relaxed(awaited.request->is_persistent)) break;
      if (arguments_.request_at(1, awaited.index) == MPI_REQUEST_NULL)
        return awaited.index == lowest ? 0 : 1;
    }
    return lowest == 0 ? 0 : 1;
  }

  [[gnu::always_inline]] void before_poll() {
    if (plan_.action == Action::poll_requests) {
      look_up_requests();
    } else if (plan_.action < Action::poll_requests) {
      wait_to_receive(0, 2, arguments_.c_size() - 1);
    }
    is_sampled_ = thread_.polls.begin_poll();
  }

  [[gnu::always_inline]] void after_poll(int result) {
    if (is_sampled_) thread_.polls.end_sample();
    if (plan_.action == Action::poll_requests && complete_requests(result)) return;
    if (plan_.action == Action::poll_matching_probe && thread_.count > 0 &&
        has_set_flag(3, result)) {
      thread_.step();
      return count_if_received(thread_.awaited->operation, 0, result);
    }
    const std::uint32_t period = relaxed(watch.period);
    if (plan_.action == Action::poll_other) set_relaxed(thread_.polled_other_in_period, period);
    if (plan_.action == Action::poll_status) note_status_poll(period, result);
    for (std::uint32_t i = 0; i < thread_.count; ++i) {
      const Awaited& awaited = thread_.awaited[i];
      if (plan_.action == Action::poll_requests && awaited.request != nullptr) {
        set_relaxed(awaited.request->polled_in_period, period);
      } else if (awaited.operation.kind == Kind::receive) {
        note_probe(awaited.operation, period, result);
      } else {
        set_relaxed(thread_.polled_other_in_period, period);
      }
    }
    set_relaxed(thread_.last_poll, call_);
    set_relaxed(thread_.needed_by_last_poll, role_ == Role::test_all ? thread_.count : 0);
  }

  // MPI_Request_get_status takes its request by value, and leaves it active.
  [[gnu::noinline]] void note_status_poll(std::uint32_t period, int result) {
    Request* const request =
        watch.requests.find(handle_at(arguments_, 0, false, mpi::request_from_fortran));
    const bool is_known = request != nullptr && Request::is_active(acquire(request->state));
    if (!is_known) return set_relaxed(thread_.polled_other_in_period, period);
    if (!has_set_flag(1, result)) return set_relaxed(request->polled_in_period, period);
    if (relaxed(request->polled_in_period) == period) thread_.step();
  }

  // Probes for different sources or tags on one communicator are kept as one with wildcards. A loop
  // does not wait for what it has found, so a success is progress only after a failure.
  void note_probe(const Operation& probe, std::uint32_t period, int result) {
    Communicator& comm = *probe.comm;
    const bool is_first = relaxed(comm.probed_in_period) != period;
    const bool has_same_source = relaxed(comm.probed_source) == probe.peer;
    const bool has_same_tag = relaxed(comm.probed_tag) == probe.tag;
    if (has_set_flag(3, result)) {
      if (!is_first && has_same_source && has_same_tag) thread_.step();
      return;
    }
    set_relaxed(comm.probed_source, is_first || has_same_source ? probe.peer : -1);
    set_relaxed(comm.probed_tag, is_first || has_same_tag ? probe.tag : -1);
    set_relaxed(comm.probed_in_period, period);
  }

  bool has_set_flag(std::size_t position, int result) const {
    return arguments_.succeeded(result) && arguments_.integer_at(position, 0) != 0;
  }

  [[gnu::always_inline]] void before_collective() {
    if (plan_.given_kind == HandleKind::none) return;
    const bool frees = plan_.action >= Action::free;
    const Word handle = handle_at(arguments_, plan_.given_kind, plan_.given, frees);
    given_ = plan_.given_kind == HandleKind::comm && !frees
                 ? communicator_of(from_word<MPI_Comm>(handle))
                 : find_communicator(handle);
    if (given_ != nullptr && plan_.action != Action::make_from_group &&
        plan_.action != Action::free) {
      const int root = plan_.root == 0 ? -1 : arguments_.integer(plan_.root);
      thread_.add({Kind::collective, given_, relaxed(given_->generation), -1, -1,
                   given_->enter_collective(call_, root), call_});
    }
    // It also waits for the other group, whose ranks are not known yet.
    if (plan_.action == Action::join_groups) thread_.add({});
    // Another thread may be given the same handle as soon as MPI has freed it.
    if (frees && given_ != nullptr) guarded([&] { communicators().retire(handle); });
  }

  [[gnu::noinline]] void after_making(int result) {
    if (!arguments_.succeeded(result)) return;
    if (plan_.made_kind != HandleKind::none) add_new_handle(plan_, arguments_, given_, call_);
    if (!plan_.makes_request) return;
    // Persistent collectives may be started in any order, so they have no place in the sequence.
    const bool is_known = thread_.count > 0 && !is_persistent_;
    add_request(is_known ? thread_.awaited->operation
                         : Operation{Kind::other, nullptr, 0, -1, -1, 0, call_});
  }

  WatchedThread& thread_;
  CallArguments arguments_;
  const char* const call_;
  const Role role_;
  const CallPlan plan_;
  const bool is_persistent_;
  bool is_sampled_ = false;
  Communicator* given_ = nullptr;
  std::size_t statuses_position_ = 0;
  mpi::FortranInt spare_error_code_ = MPI_SUCCESS;
  MPI_Status spare_status_{};
  std::vector<MPI_Status> spare_statuses_;
};

}  // namespace ranklap::detail
#pragma GCC visibility pop
