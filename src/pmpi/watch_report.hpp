// Answers the watchdog's questions about MPI calls. This runs on the watchdog's thread while the
// program's threads may be stopped anywhere, so it calls no MPI and does not wait for a lock.
// docs/profile-format.md describes what it writes, under "mpi".
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/system/text_conversion.hpp>

#include "pending_calls.hpp"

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

inline void check_mpi_progress(std::int64_t now, std::int64_t stall, MpiProgress* found) noexcept {
  constexpr Nanoseconds patience_without_stall = 30'000'000'000;
  const std::uint64_t steps = steps_of_all_threads();
  const bool has_progressed = steps != last_check.steps || last_check.at == 0;
  if (has_progressed) set_relaxed(watch.period, relaxed(watch.period) + 1);
  last_check = {steps, has_progressed ? now : last_check.progress_at, now};
  *found = {steps, -1, 0};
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

// The caller has the lock of the communicators.
class MpiJson {
 public:
  explicit MpiJson(std::string& out) : out_(out), json_(out) {}

  void write() {
    constexpr std::array<std::string_view, 5> phases = {"not started", "starting", "running",
                                                        "finalising", "finalised"};
    constexpr std::array<std::string_view, 4> levels = {"single", "funneled", "serialized",
                                                        "multiple"};
    json_.open('{').field("phase", phases[static_cast<std::size_t>(relaxed_enum(watch.phase))]);
    if (const int level = relaxed(watch.thread_level); level >= 0)
      json_.field("thread_level", levels[static_cast<std::size_t>(level)]);
    if (relaxed(watch.has_missed_calls) || watch_memory.has_run_out())
      json_.field("missed_calls", true);
    json_.line().key("communicators").open('[');
    communicators().for_each([&](const Communicator& comm) { write_communicator(comm); });
    json_.close(']').line().key("requests").open('[');
    known_requests.for_each([&](const Request& request) {
      const Operation operation = request.operation.load();
      if (Request::is_active(acquire(request.state)) && operation.kind != OperationKind::none)
        write_operation(operation);
    });
    json_.close(']');
    const std::size_t before_calls = out_.size();
    json_.field("idle_ns", last_check.at - last_check.progress_at);
    json_.line().key("calls").open('[');
    for_each_watched_thread([&](const WatchedThread& thread) { write_call(thread); });
    json_.close(']');
#ifndef __SANITIZE_THREAD__
    __atomic_thread_fence(__ATOMIC_ACQUIRE);  // pairs with the fence in step()
#endif
    // If a call has begun or ended since the check, the counts may not belong to these calls.
    if (steps_of_all_threads() != last_check.steps) {
      out_.resize(before_calls);
      json_.field("moving", true);
    }
    json_.close('}');
  }

 private:
  void write_ranks(std::string_view name, const RankList& ranks) {
    json_.key(name).open('[');
    for (const RankList::Range& range : ranks.sorted().ranges) {
      json_.open('[').value(range.first).value(range.first + (range.count - 1) * range.step);
      json_.value(range.step).close(']');
    }
    json_.close(']');
  }

  void write_communicator(const Communicator& comm) {
    indices_.emplace(&comm, indices_.size());
    const Members& members = *comm.members;
    json_.line().open('{');
    if (comm.id != 0) json_.field("id", std::to_string(comm.id));
    if (comm.made_by != nullptr) json_.field("made_by", comm.made_by);
    write_ranks("members", members.local);
    if (members.remote.size > 0) write_ranks("remote_members", members.remote);
    if (comm.is_freed) json_.field("freed", true);
    const std::uint64_t entered = acquire(comm.collectives);
    const std::size_t kept = comm.last_collectives.size();
    json_.field("collectives", entered).key("last_collectives").open('[');
    // The oldest slot is left out, since the next collective may be replacing it.
    for (std::uint64_t i = entered - std::min<std::uint64_t>(entered, kept - 1); i < entered; ++i) {
      const Communicator::Collective& collective = comm.last_collectives[i % kept];
      json_.open('{').field("call", relaxed(collective.call));
      const int root = members.remote.size > 0 ? -1 : members.local.at(relaxed(collective.root));
      if (root >= 0) json_.field("root", root);
      json_.close('}');
    }
    json_.close(']');
    write_peers(comm);
    json_.close('}');
  }

  void write_peers(const Communicator& comm) {
    json_.key("peers").open('[');
    const PeerCounts* const table = acquire(comm.peers);
    for (std::uint32_t slot = 0; table != nullptr && slot < comm.peer_slots; ++slot) {
      const PeerCounts& peer = table[slot];
      const int rank = comm.members->peers().at(relaxed(peer.rank_plus_one) - 1);
      if (rank < 0) continue;
      json_.open('[').value(rank).value(relaxed(peer.sent)).value(relaxed(peer.received));
      json_.value(relaxed(peer.last_tag_sent));
      json_.value(relaxed(peer.sent_tags)).value(relaxed(peer.received_tags)).close(']');
    }
    json_.close(']');
    if (relaxed(comm.is_past_max_peers)) json_.field("past_max_peers", true);
    if (relaxed(comm.has_uncounted_receive)) json_.field("uncounted_receive", true);
  }

  void write_operation(const Operation& operation) {
    constexpr std::array<std::string_view, 5> kinds = {"other", "other", "receive", "send",
                                                       "collective"};
    const auto index = indices_.find(operation.communicator());
    const bool is_known = index != indices_.end();
    json_.line().open('{');
    json_.field("kind", kinds[is_known ? static_cast<std::size_t>(operation.kind) : 0]);
    if (operation.call != nullptr) json_.field("call", operation.call);
    if (is_known) {
      json_.field("communicator", index->second);
      const int peer = index->first->members->peers().at(operation.peer);
      if (peer >= 0) json_.field("peer", peer);
      if (operation.tag >= 0) json_.field("tag", operation.tag);
      if (operation.number > 0) json_.field("number", operation.number);
    }
    json_.close('}');
  }

  void write_call(const WatchedThread& thread) {
    const CallCopy copy = copy_of_call_or_polls(thread);
    if (copy.call == nullptr) return;
    json_.line().open('{').field("thread_id", relaxed(thread.id)).field("call", copy.call);
    json_.field("needs", copy.needs_any ? "any" : "all");
    if (copy.is_poll) json_.field("polled_ns", thread.polls.idle_ns(last_check.at));
    json_.key("operations").open('[');
    for (const Operation& operation : copy.operations) write_operation(operation);
    json_.close(']').close('}');
  }

  std::string& out_;
  JsonWriter json_;
  std::map<const Communicator*, std::size_t> indices_;
};

inline void write_mpi_json(TextSink sink) noexcept {
  with_communicators([&] {
    std::string text;
    MpiJson{text}.write();
    write_to(sink, text);
  });
}

inline constexpr MpiWatch mpi_watch{check_mpi_progress, describe_mpi_call, write_mpi_json};

}  // namespace ranklap::detail
#pragma GCC visibility pop
