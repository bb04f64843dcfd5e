// Counts the messages and bytes of one MPI call, when a channel asks for that. The literal numbers
// here are positions in MPI's argument lists, counted from 0.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "call_arguments.hpp"
#include "call_sizes.hpp"
#include "counted_requests.hpp"
#include "metrics.hpp"

namespace ranklap::detail {

// This is the state that is kept from one call to the next.
struct WatcherState {
  KnownRequests requests;
  MpiMetrics metrics;
  std::atomic<std::uint64_t> unsized_collectives{0};
  std::atomic<std::uint64_t> uncounted_messages{0};
};

// A watcher observes one call from inside its region. before() and after() go around the call.
class CallWatcher {
 public:
  CallWatcher(WatcherState& state, CallArguments arguments, Role role, bool is_persistent) noexcept
      : state_(state), arguments_(arguments), role_(role), is_persistent_(is_persistent) {}

  void before() {
    arguments_.ensure_error_code(&spare_error_code_);
    if (role_ == Role::receive) ensure_statuses(6, 1);
    if (role_ == Role::exchange) ensure_statuses(11, 1);
    if (role_ == Role::exchange_in_place) ensure_statuses(8, 1);
    if (role_ == Role::receive_matched) ensure_statuses(4, 1);
    if (role_ >= Role::start && role_ <= Role::free_request) look_up_requests();
  }

  void after(int result) {
    if (arguments_.succeeded(result)) {
      remember_request();
      count_traffic();
    }
    for (const GivenRequest& given : given_requests_) {
      if (arguments_.request_at(requests_position(), given.index) == MPI_REQUEST_NULL)
        state_.requests.forget(given.handle, given.request);
    }
  }

 private:
  using Counts = KnownRequest::Counts;

  // This is a known request among those that the call was given.
  struct GivenRequest {
    int index;
    MPI_Request handle;
    KnownRequest request;
  };

  // Only a status tells the size of what arrived, so one is supplied if the program wants none.
  void ensure_statuses(std::size_t position, int count) {
    statuses_position_ = position;
    if (!arguments_.ignores_status(position)) return;
    if (count > 1) spare_statuses_.resize(static_cast<std::size_t>(count));
    arguments_.replace(position, count > 1 ? spare_statuses_.data() : &spare_status_);
  }

  bool takes_one_request() const {
    return role_ == Role::start || role_ == Role::wait || role_ == Role::test ||
           role_ == Role::free_request;
  }

  std::size_t requests_position() const { return takes_one_request() ? 0 : 1; }

  void look_up_requests() {
    if (arguments_.is_null(requests_position())) return;
    const int count = takes_one_request() ? 1 : arguments_.integer(0);
    bool receives = false;
    for (int index = 0; index < count; ++index) {
      MPI_Request handle = arguments_.request_at(requests_position(), index);
      if (arguments_.is_fortran() && handle != MPI_REQUEST_NULL) active_.push_back(index);
      if (const std::optional<KnownRequest> request = state_.requests.find(handle)) {
        given_requests_.push_back({index, handle, *request});
        receives = receives || request->receives();
      }
    }
    if (!receives) return;
    if (role_ == Role::wait) ensure_statuses(1, 1);
    if (role_ == Role::test) ensure_statuses(2, 1);
    if (role_ == Role::wait_any) ensure_statuses(3, 1);
    if (role_ == Role::test_any) ensure_statuses(4, 1);
    if (role_ == Role::wait_all) ensure_statuses(2, count);
    if (role_ == Role::test_all) ensure_statuses(3, count);
    if (role_ == Role::wait_some) ensure_statuses(4, count);
  }

  void remember_request() {
    if (const std::optional<KnownRequest> request = describe_new_request())
      state_.requests.add(arguments_.new_request(), *request);
  }

  // Returns nothing unless the call has made a request that later calls need to know.
  std::optional<KnownRequest> describe_new_request() const {
    switch (role_) {
      case Role::prepare_send:
        if (arguments_.integer(3) == MPI_PROC_NULL) return {};
        return {{Counts::message_on_start, true, block(1, 2)}};
      case Role::post_receive:
      case Role::prepare_receive:
        if (arguments_.integer(3) == MPI_PROC_NULL) return {};
        return {{Counts::on_completion, is_persistent_}};
      case Role::post_matched:
        return {{Counts::on_completion}};
      case Role::prepare_partitioned_send:
      case Role::prepare_partitioned_receive:
        return {{Counts::left_out_on_start, true}};
      default:
        if (!is_persistent_) return {};
        return {{Counts::collective_on_start, true, collective_bytes()}};
    }
  }

  void count_traffic() {
    switch (role_) {
      case Role::send:
      case Role::post_send:
      case Role::put:
        return count_block(Direction::to, 1, 2, 3);
      case Role::get:
        return count_block(Direction::from, 1, 2, 3);
      case Role::get_accumulate:
        return count_block(Direction::from, 4, 5, 6);
      case Role::exchange:
      case Role::exchange_in_place:
        count_block(Direction::to, 1, 2, 3);
        return count_status(0);
      case Role::receive:
      case Role::receive_matched:
        return count_status(0);
      case Role::start:
      case Role::start_all:
        for (const GivenRequest& given : given_requests_) count_start(given.request);
        return;
      case Role::post_exchange:
      case Role::post_exchange_in_place:
        // MPICH's status does not tell what such a request has received.
        ++state_.uncounted_messages;
        return;
      default:
        if (role_ >= Role::barrier && !is_persistent_) return count_collective(collective_bytes());
        if (statuses_position_ != 0) count_completed();
    }
  }

  void count_start(const KnownRequest& request) {
    if (request.counts == Counts::message_on_start)
      count_message(Direction::to, request.bytes.value_or(0));
    if (request.counts == Counts::collective_on_start) count_collective(request.bytes);
    if (request.counts == Counts::left_out_on_start) ++state_.uncounted_messages;
  }

  void count_completed() {
    if (role_ == Role::wait_any || role_ == Role::test_any) return count_by_indices(2, 1);
    if (role_ == Role::wait_some) return count_by_indices(3, arguments_.integer_at(2, 0));
    const bool is_test = role_ == Role::test || role_ == Role::test_all;
    if (is_test && arguments_.integer_at(statuses_position_ - 1, 0) == 0) return;
    for (const GivenRequest& given : given_requests_) {
      if (given.request.receives()) count_status(given.index);
    }
  }

  // Counts the receives of a call that returns the indices of the requests it completed.
  void count_by_indices(std::size_t indices, int completed) {
    const int first_index = arguments_.is_fortran() ? fortran_first_index(indices, completed) : 0;
    for (int i = 0; i < completed; ++i) {
      const int index = arguments_.integer_at(indices, i) - first_index;
      const auto given =
          std::partition_point(given_requests_.begin(), given_requests_.end(),
                               [&](const GivenRequest& it) { return it.index < index; });
      if (given != given_requests_.end() && given->index == index && given->request.receives())
        count_status(i);
    }
  }

  // Returns the number that Fortran's request indices start from. It should be 1, but MPICH 4.0's
  // mpi_f08 counts from 0. The first request that the call has set to null shows which it is,
  // unless some requests are persistent, since those are never set to null.
  int fortran_first_index(std::size_t indices, int completed) const {
    const auto is_persistent = [](const GivenRequest& given) { return given.request.persistent; };
    const auto ended = std::find_if(active_.begin(), active_.end(), [&](int index) {
      return arguments_.request_at(requests_position(), index) == MPI_REQUEST_NULL;
    });
    if (ended == active_.end() ||
        std::any_of(given_requests_.begin(), given_requests_.end(), is_persistent))
      return 1;
    for (int i = 0; i < completed; ++i) {
      if (arguments_.integer_at(indices, i) == *ended) return 0;
    }
    return 1;
  }

  std::int64_t block(std::size_t count, std::size_t type) const {
    return bytes_of(arguments_.count(count), arguments_.type(type));
  }

  void count_block(Direction direction, std::size_t count, std::size_t type, std::size_t rank) {
    if (arguments_.integer(rank) != MPI_PROC_NULL) count_message(direction, block(count, type));
  }

  void count_status(int index) {
    if (const auto bytes = bytes_received(arguments_.status_at(statuses_position_, index)))
      count_message(Direction::from, *bytes);
  }

  void count_message(Direction direction, std::int64_t bytes) const {
    const MpiMetrics& metrics = state_.metrics;
    if (direction == Direction::to)
      return add({metrics.messages_sent.amount(1), metrics.bytes_sent.amount(bytes)});
    add({metrics.messages_received.amount(1), metrics.bytes_received.amount(bytes)});
  }

  std::optional<std::int64_t> collective_bytes() const {
    return CollectiveSize{arguments_, role_}.bytes();
  }

  void count_collective(std::optional<std::int64_t> bytes) {
    if (!bytes) ++state_.unsized_collectives;
    add({state_.metrics.collectives.amount(1),
         state_.metrics.bytes_collective.amount(bytes.value_or(0))});
  }

  static void add(std::initializer_list<MetricAmount> amounts) {
    client::call(&RuntimeTable::add_to_metrics, &ranklap_thread_state_v1, amounts.begin(),
                 amounts.size());
  }

  WatcherState& state_;
  CallArguments arguments_;
  const Role role_;
  const bool is_persistent_;
  std::vector<GivenRequest> given_requests_;  // They are sorted by index.
  std::vector<int> active_;  // In Fortran, these are the indices of non-null requests.
  std::size_t statuses_position_ = 0;
  mpi::FortranInt spare_error_code_ = MPI_SUCCESS;
  MPI_Status spare_status_{};
  std::vector<MPI_Status> spare_statuses_;
};

}  // namespace ranklap::detail
