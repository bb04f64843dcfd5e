// Answers the watchdog's questions about MPI calls. This runs on the watchdog's thread while the
// program's threads may be stopped anywhere, so it calls no MPI and does not wait for a lock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/mpi_activity.hpp>
#include <ranklap/system/text_conversion.hpp>

#include "communicator_times.hpp"
#include "network.hpp"
#include "pending_calls.hpp"
#include "returned_errors.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

template <class Visit>
void for_each_watched_thread(const Visit& visit) {
  for (WatchedThread* thread = acquire(watch.threads); thread != nullptr; thread = thread->next)
    visit(*thread);
}

inline std::uint64_t steps_of_all_threads() {
  std::uint64_t steps = static_cast<std::uint64_t>(relaxed_enum(watch.phase));
  for_each_watched_thread([&](const WatchedThread& thread) { steps += acquire(thread.steps); });
  return steps;
}

// Holds what the watchdog saw at its last check.
struct LastCheck {
  std::uint64_t steps = 0;
  Nanoseconds progress_at = 0;
  Nanoseconds at = 0;
};

inline LastCheck last_check;
inline IoStretch io_stretch;

// Returns `steps`, or during a stretch of I/O what they were at its start.
inline std::uint64_t steps_outside_io(Nanoseconds now, std::uint64_t steps) {
  std::uint64_t io = 0;
  auto others = static_cast<std::uint64_t>(relaxed_enum(watch.phase));
  bool is_in_call = false;
  for_each_watched_thread([&](const WatchedThread& thread) {
    io += relaxed(thread.calls.io);
    others += relaxed(thread.calls.others);
    is_in_call = is_in_call || relaxed(thread.call) != nullptr;
  });
  static std::uint64_t at_start = 0;
  if (!io_stretch.check(now, io, others, is_in_call)) at_start = steps;
  return at_start;
}

inline void check_mpi_progress(std::int64_t now, std::int64_t stall, MpiProgress* found) noexcept {
  constexpr Nanoseconds patience_without_stall = 30'000'000'000;
  const std::uint64_t steps = steps_of_all_threads();
  const bool has_progressed = steps != last_check.steps || last_check.at == 0;
  if (has_progressed) set_relaxed(watch.period, relaxed(watch.period) + 1);
  last_check = {steps, has_progressed ? now : last_check.progress_at, now};
  *found = {steps_outside_io(now, steps), -1, 0, io_stretch.is_going_on()};
  for_each_watched_thread([&](WatchedThread& thread) {
    PollMeter& polls = thread.polls;
    polls.check(now, has_progressed || relaxed(thread.id) == 0,
                stall > 0 ? stall / 2 : patience_without_stall);
    if (!polls.is_polling()) return;
    found->polled_ns = std::max(found->polled_ns, polls.idle_ns(now));
    if (polls.idle_ns(now) > 0 && !polls.sleeps_between_polls())
      found->spinning_thread = relaxed(thread.id);
  });
}

// A CallCopy is a copy of one thread's call, or of its loop of polls.
struct CallCopy {
  const char* call = nullptr;
  bool needs_any = false;
  bool is_poll = false;
  std::vector<Operation> operations;

  void add(const Operation& operation, bool also_sends) {
    if (operation.kind != OperationKind::none) operations.push_back(operation);
    if (also_sends) operations.emplace_back();
  }
};

inline CallCopy copy_of_call(const WatchedThread& thread) {
  CallCopy copy{acquire(thread.call), relaxed(thread.needs_any), false, {}};
  if (copy.call == nullptr) return copy;
  for (std::uint32_t i = 0, count = relaxed(thread.count); i < count; ++i)
    copy.add(thread.operations[i].load(), false);
  for (int i = 0, count = acquire(thread.request_count); i < count; ++i)
    copy.add(thread.requests[i].operation.load(), relaxed(thread.requests[i].also_sends));
  return copy;
}

// A loop may end as soon as any of its polls succeeds, unless it has only one MPI_Testall. The
// caller has the lock of the communicators.
inline CallCopy copy_of_polls(const WatchedThread& thread) {
  CallCopy copy{relaxed(thread.last_poll), true, true, {}};
  const std::uint32_t period = relaxed(watch.period);
  std::uint32_t polled = 0;
  known_requests.for_each([&](const Request& request) {
    if (!Request::is_active(acquire(request.state)) || relaxed(request.polled_in_period) != period)
      return;
    ++polled;
    copy.add(request.operation.load(), relaxed(request.also_sends));
  });
  const std::size_t of_requests = copy.operations.size();
  communicators().for_each([&](Communicator& comm) {
    if (relaxed(comm.probed_in_period) != period) return;
    copy.operations.push_back({OperationKind::receive, &comm, relaxed(comm.generation),
                               relaxed(comm.probed_source), relaxed(comm.probed_tag), 0,
                               "MPI_Iprobe"});
  });
  if (relaxed(thread.polled_other_in_period) == period) copy.operations.emplace_back();
  copy.needs_any =
      copy.operations.size() > of_requests || polled != relaxed(thread.needed_by_last_poll);
  return copy;
}

inline CallCopy copy_of_call_or_polls(const WatchedThread& thread) {
  CallCopy copy = copy_of_call(thread);
  return copy.call == nullptr && thread.polls.is_polling() ? copy_of_polls(thread) : copy;
}

// Returns a text such as "from rank 1, tag 7", of the first few messages. The caller has the lock.
inline std::string peers_text(const CallCopy& copy) {
  constexpr int most = 3;
  std::string text;
  int messages = 0;
  for (const Operation& operation : copy.operations) {
    const Communicator* const comm = operation.communicator();
    if (comm == nullptr || operation.kind == OperationKind::collective || ++messages > most)
      continue;
    const int peer = comm->members->peers().at(operation.peer);
    append(text, {text.empty() ? "" : "; ", operation.is_send() ? "to " : "from ",
                  peer < 0 ? "any rank" : concat({"rank ", peer}), ", ",
                  operation.tag < 0 ? "any tag" : concat({"tag ", operation.tag})});
  }
  if (messages > most) append(text, {"; and ", messages - most, " more"});
  return text;
}

// Runs `work` under the lock of the communicators, unless a stopped thread holds that.
template <class Work>
void with_communicators(const Work& work) noexcept {
  constexpr Nanoseconds longest_wait = 20'000'000;
  guarded([&] {
    if (!communicators().mutex.lock_within(longest_wait)) return;
    const Lock lock{communicators().mutex, std::adopt_lock};
    work();
  });
}

// Describes the call of a thread, whose address is the first value, for the region of that call.
inline void describe_peers(const std::int64_t* values, TextSink sink) noexcept {
  const auto* const thread = from_word<const WatchedThread*>(static_cast<Word>(values[0]));
  with_communicators([&] { write_to(sink, peers_text(copy_of_call(*thread))); });
}

// Describes the oldest thread that is in MPI, as in "MPI_Recv (from rank 1, tag 7)".
inline void describe_mpi_call(TextSink sink) noexcept {
  with_communicators([&] {
    std::string text = relaxed_enum(watch.phase) == Phase::finalising ? "MPI_Finalize" : "";
    for_each_watched_thread([&](const WatchedThread& thread) {
      const CallCopy copy = copy_of_call_or_polls(thread);
      if (copy.call == nullptr) return;
      const std::string peers = peers_text(copy);
      text = concat({copy.is_poll ? "a loop of " : "", copy.call, peers.empty() ? "" : " (", peers,
                     peers.empty() ? "" : ")"});
    });
    write_to(sink, text);
  });
}

inline std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

inline std::vector<SteppedRange> stepped_ranges_of(const RankList& ranks) {
  std::vector<SteppedRange> ranges;
  for (const RankList::Range& range : ranks.sorted().ranges)
    ranges.push_back({range.first, range.first + (range.count - 1) * range.step, range.step});
  return ranges;
}

inline CommunicatorActivity activity_of(const Communicator& comm) {
  const Members& members = *comm.members;
  const std::uint64_t entered = acquire(comm.collectives);
  CommunicatorActivity activity;
  if (comm.id != 0) activity.id = std::to_string(comm.id);
  activity.made_by = text_or_empty(comm.made_by);
  activity.members = stepped_ranges_of(members.local);
  activity.remote_members = stepped_ranges_of(members.remote);
  activity.is_freed = comm.is_freed;
  activity.collectives = static_cast<std::int64_t>(entered);
  // The oldest slot is left out, since the next collective may be replacing it.
  const std::size_t kept = comm.last_collectives.size();
  for (std::uint64_t i = entered - std::min<std::uint64_t>(entered, kept - 1); i < entered; ++i) {
    const Communicator::Collective& collective = comm.last_collectives[i % kept];
    const int root = members.remote.size > 0 ? mpi_any : members.local.at(relaxed(collective.root));
    activity.last_collectives.push_back({text_or_empty(relaxed(collective.call)),
                                         std::max(root, mpi_any), relaxed(collective.bytes)});
  }
  for (const std::uint32_t& slot : comm.tags_plus_one) {
    if (const auto tag = static_cast<int>(relaxed(slot) - 1); tag >= 0)
      activity.tags.push_back(tag);
  }
  const PeerCounts* const table = acquire(comm.peers);
  for (std::uint32_t slot = 0; table != nullptr && slot < comm.peer_slots; ++slot) {
    const PeerCounts& peer = table[slot];
    const int rank = members.peers().at(relaxed(peer.rank_plus_one) - 1);
    if (rank < 0) continue;
    activity.peers.push_back({rank, relaxed(peer.last_tag_sent), relaxed(peer.sent_tags),
                              relaxed(peer.received_tags),
                              static_cast<std::int64_t>(relaxed(peer.sent)),
                              static_cast<std::int64_t>(relaxed(peer.received))});
  }
  activity.is_past_max_peers = relaxed(comm.is_past_max_peers);
  activity.has_uncounted_receive = relaxed(comm.has_uncounted_receive);
  activity.has_freed_receive = relaxed(comm.has_freed_receive);
  return activity;
}

using CommunicatorIndices = std::map<const Communicator*, std::size_t>;

inline MpiOperation activity_of(const Operation& operation, const CommunicatorIndices& indices) {
  const auto index = indices.find(operation.communicator());
  if (index == indices.end() || operation.kind == OperationKind::none)
    return {MpiOperation::Kind::other, text_or_empty(operation.call)};
  return {static_cast<MpiOperation::Kind>(static_cast<int>(operation.kind) - 1),
          text_or_empty(operation.call),
          index->second,
          std::max(index->first->members->peers().at(operation.peer), mpi_any),
          std::max(operation.tag, mpi_any),
          static_cast<std::int64_t>(operation.number),
          operation.is_large};
}

inline MpiError activity_of(const ReturnedError& error) {
  // A call takes two steps.
  return {error.call, valid_utf8(error.text.data()),
          static_cast<std::int64_t>((relaxed(error.thread->steps) - error.steps) / 2),
          error.communicator_id != 0 ? std::to_string(error.communicator_id) : "",
          static_cast<std::int64_t>(error.number)};
}

// The caller has the lock of the communicators.
inline MpiActivity mpi_activity() {
  MpiActivity mpi;
  mpi.phase = static_cast<MpiActivity::Phase>(relaxed_enum(watch.phase));
  mpi.thread_level = static_cast<MpiActivity::ThreadLevel>(relaxed(watch.thread_level) + 1);
  mpi.has_missed_calls = relaxed(watch.has_missed_calls) || watch_memory.has_run_out();
  mpi.idle_ns = last_check.at - last_check.progress_at;
  mpi.io_ns = io_stretch.length(last_check.at);
  mpi.longest_io_ns = io_stretch.longest_that_ended();
  CommunicatorIndices indices;
  communicators().for_each([&](const Communicator& comm) {
    indices.emplace(&comm, indices.size());
    mpi.communicators.push_back(activity_of(comm));
  });
  known_requests.for_each([&](const Request& request) {
    const Operation operation = request.operation.load();
    if (!Request::is_active(acquire(request.state)) || operation.kind == OperationKind::none)
      return;
    const MpiOperation& added = mpi.requests.emplace_back(activity_of(operation, indices));
    if (added.kind == MpiOperation::Kind::receive && relaxed(request.is_cancelled))
      mpi.communicators[added.communicator].has_uncounted_receive = true;
  });
  matched_messages.for_each([&](const Operation& kept) {
    if (const Operation message = kept.load(); message.kind == OperationKind::receive)
      mpi.matched.push_back(activity_of(message, indices));
  });
  for (const ReturnedError& error : returned_errors) {
    if (error.call != nullptr) mpi.errors.push_back(activity_of(error));
  }
  for_each_watched_thread([&](const WatchedThread& thread) {
    const CallCopy copy = copy_of_call_or_polls(thread);
    if (copy.call == nullptr) return;
    MpiCall& call = mpi.calls.emplace_back();
    call.thread_id = static_cast<int>(relaxed(thread.id));
    call.call = copy.call;
    call.needs_any = copy.needs_any;
    if (copy.is_poll) call.polled_ns = thread.polls.idle_ns(last_check.at);
    for (const Operation& operation : copy.operations)
      call.operations.push_back(activity_of(operation, indices));
  });
#ifndef __SANITIZE_THREAD__
  __atomic_thread_fence(__ATOMIC_ACQUIRE);  // pairs with the fence in step()
#endif
  // If a call has begun or ended since the check, the counts may not belong to these calls.
  mpi.is_moving = steps_of_all_threads() != last_check.steps;
  if (mpi.is_moving) mpi.calls.clear();
  return mpi;
}

inline void encode_mpi_activity(TextSink sink) noexcept {
  std::vector<MpiSocket> sockets;
  if (const MpiNetwork* network = MpiNetwork::started)
    guarded([&] { sockets = network->sockets(); });
  with_communicators([&] {
    MpiActivity mpi = mpi_activity();
    mpi.sockets = std::move(sockets);
    write_to(sink, encode(mpi));
  });
}

inline void add_to_save(Report* report) noexcept {
  guarded([&] { report_network(report); });
  guarded([&] { communicator_times.add_to(report); });
}

inline void find_wrapper_frame(long id, WrapperFrame* frame) noexcept {
  for_each_watched_thread([&](const WatchedThread& thread) {
    if (relaxed(thread.id) != id) return;
    const std::uint64_t steps = acquire(thread.steps);
    *frame = thread.frames.find(steps, acquire(thread.call) != nullptr);
  });
}

inline bool hold_next_poll(long id, bool is_wanted) noexcept {
  bool polls = false;
  for_each_watched_thread([&](WatchedThread& thread) {
    if (relaxed(thread.id) != id) return;
    polls = thread.polls.is_polling();
    thread.frames.ask(is_wanted && polls);
  });
  return polls;
}

// A call takes one step as it begins, and one as it ends.
inline void count_mpi_calls(long id, MpiCounts* counts) noexcept {
  *counts = {};
  for_each_watched_thread([&](const WatchedThread& thread) {
    counts->calls += (relaxed(thread.steps) + 1) / 2;
    counts->collectives += relaxed(thread.collectives);
    if (relaxed(thread.id) != id) return;
    counts->last_call = relaxed(thread.last_call);
    counts->is_pending = relaxed(thread.call) != nullptr;
  });
}

inline constexpr MpiWatch mpi_watch{check_mpi_progress, describe_mpi_call,  encode_mpi_activity,
                                    add_to_save,        find_wrapper_frame, hold_next_poll,
                                    count_mpi_calls};

}  // namespace ranklap::detail
#pragma GCC visibility pop
