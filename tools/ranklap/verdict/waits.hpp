// Finds the partner of each pending operation in the other ranks' saves, and builds the WaitGraph.
//
// Ranks save at different moments. A cycle is real all the same if each of its ranks needs a call
// that the next had not made by its own save, since none can then be the first to move. That holds
// for receives, synchronous sends, and collectives that need data from the missing rank. MPI may
// end another send or collective without the partner, and a loop of polls may give up. Those count
// only if both sides were seen waiting at the same time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "verdict/communicators.hpp"
#include "verdict/graph.hpp"
#include "verdict/messages.hpp"

namespace ranklap::command {

// Whether another rank has made the call that an operation waits for.
enum class Partner {
  missing,
  found,
  other_message,     // the peer has sent more than has been received, but perhaps not this message
  too_few_receives,  // a receive of the peer's fits, but an earlier message may have taken it
  not_counted,       // the counts that would tell are missing or incomplete
  unknown            // a kind of operation that ranklap does not follow
};

// What is known about one operation of a call.
struct Wait {
  const MpiCall* call = nullptr;
  const MpiOperation* operation = nullptr;  // null if the call has no known operation
  Partner partner = Partner::unknown;
  Span span{};                     // while the partners were in their calls
  int sender = mpi_any;            // a rank whose message has not been received
  std::optional<int> stray_tag{};  // of such a message, for which no receive is posted
  bool has_ended = false;          // It has its partner, and no network lies between them.
  // The member `needs` has the missing partners that MPI might do without, as for a small send.
  WaitGraph::Node edges{};
  std::vector<std::size_t> certain_needs{};  // the nodes without which MPI cannot end it
};

// Such a rank is not stuck, but what it polls for may be what holds the job up.
inline bool polls_and_works(const RankState& state) {
  return state.status == RankStatus::busy && state.polls() &&
         !has_running_child(*state.save->process);
}

class Waits {
 public:
  Waits(const RankStates& states, const Communicators& communicators)
      : graph(states), states_(states), communicators_(communicators) {
    WaitGraph::Node everyone;
    everyone.may_wait_for = {graph.add_without_file(states.world())};
    for (const int rank : states.with_file()) everyone.may_wait_for.push_back(node_of(rank));
    everyone_ = graph.add(std::move(everyone));
    for (const int rank : states.with_file()) {
      if (state_of(rank).has_pending_calls || polls_and_works(state_of(rank))) add_rank(rank);
    }
  }

  WaitGraph graph;
  // The ranks with a call that has had all the partners it needs, for long enough.
  std::map<int, Wait> matched;
  // For each other waiting rank, the first operation that the files leave in doubt.
  std::map<int, Wait> doubtful;
  // For a rank that waits for one tag and has been sent another, that receive.
  std::map<int, Wait> with_stray;
  std::set<const MpiOperation*> without_partner;

 private:
  using NodeId = WaitGraph::NodeId;
  using Kind = MpiOperation::Kind;
  using Comm = CommunicatorActivity;
  using NeededReceives = std::map<std::size_t, Envelopes>;  // of one call, by communicator

  // A Group has two nodes that stand for a set of ranks.
  struct Group {
    NodeId any = 0;
    NodeId all = 0;
    Span span{};
    bool is_empty = true;
    bool is_complete = true;  // whether every member's file says if it belongs in the set
  };

  NodeId node_of(int rank) { return graph.node_of(rank); }
  const RankState& state_of(int rank) const { return states_[rank]; }

  void add_rank(int rank) {
    WaitGraph::Node node{{}, true};
    for (const MpiCall& call : state_of(rank).mpi()->calls) add_call(rank, call, node);
    if (!state_of(rank).has_pending_calls) node.needs.clear();
    graph[node_of(rank)] = std::move(node);
  }

  // A call that needs all its operations is stuck if MPI certainly cannot end one of them. Failing
  // that, it is stuck only if all are that may be unfinished.
  void add_call(int rank, const MpiCall& call, WaitGraph::Node& of_rank) {
    const RankState& state = state_of(rank);
    std::vector<Wait> waits;
    waits.reserve(call.operations.size());
    NeededReceives needed;
    for (const MpiOperation& it : call.operations) {
      if (it.kind == Kind::receive && !call.needs_any) needed[it.communicator].add(it.peer, it.tag);
    }
    for (const MpiOperation& operation : call.operations)
      waits.push_back(wait_of(rank, call, operation, needed));
    if (waits.empty()) waits.push_back(unknown_wait({&call}));

    WaitGraph::Node any_operation{{}, true};
    WaitGraph::Node whole_call;
    std::vector<const Wait*> found;
    const Wait* missing = nullptr;
    for (Wait& wait : waits) {
      const bool is_simultaneous = state.has_waited_along_with(wait.span);
      if (!call.needs_any && (is_simultaneous || !call.polled_ns))
        append_to(whole_call.needs, wait.certain_needs);
      if (!is_simultaneous) wait.edges.needs.clear();
      if (is_simultaneous || !call.polled_ns) append_to(wait.edges.needs, wait.certain_needs);
      if (call.needs_any || !wait.has_ended)
        any_operation.needs.push_back(graph.add({wait.edges.needs}));
      if (wait.partner == Partner::missing) without_partner.insert(wait.operation);
      if (wait.stray_tag && wait.partner == Partner::missing) with_stray.emplace(rank, wait);
      append_to(of_rank.waits_for, wait.edges.waits_for);
      append_to(of_rank.may_wait_for, wait.edges.may_wait_for);
      if (wait.partner == Partner::found && is_simultaneous) {
        found.push_back(&wait);
      } else if (wait.partner != Partner::missing || wait.edges.needs.empty()) {
        doubtful.emplace(rank, wait);
      } else if (missing == nullptr) {
        missing = &wait;
      }
    }
    whole_call.needs.push_back(graph.add(std::move(any_operation)));
    of_rank.needs.push_back(graph.add(std::move(whole_call)));
    if (found.size() >= (call.needs_any ? 1 : waits.size())) {
      matched.emplace(rank, *found.front());
    } else if (!found.empty()) {
      doubtful.emplace(rank, missing != nullptr ? *missing : *found.front());
    }
  }

  static void append_to(std::vector<NodeId>& list, const std::vector<NodeId>& more) {
    list.insert(list.end(), more.begin(), more.end());
  }

  Wait unknown_wait(Wait wait) const {
    wait.edges.may_wait_for = {everyone_};
    return wait;
  }

  Wait wait_of(int rank, const MpiCall& call, const MpiOperation& operation,
               NeededReceives& needed) {
    Wait wait{&call, &operation};
    if (operation.kind == Kind::other || operation.peer >= states_.world_size())
      return unknown_wait(wait);
    const Comm& comm = state_of(rank).communicator_of(operation);
    const SharedCommunicator* const shared = communicators_.find(rank, comm);
    const int peer = operation.peer;
    wait.partner = Partner::not_counted;
    if (peer != mpi_any) wait.span = state_of(peer).span();
    const bool lacks_record =
        shared == nullptr || (peer != mpi_any && shared->record_of(peer) == nullptr);
    if (lacks_record && peer != mpi_any && !comm.id.empty() && state_of(peer).is_unseen()) {
      wait.partner = Partner::missing;
      wait.edges.waits_for = {node_of(peer)};
    } else if (lacks_record) {
      wait.edges.may_wait_for = {peer != mpi_any ? node_of(peer) : everyone_};
    } else if (operation.kind == Kind::collective) {
      match_collective(rank, comm, *shared, wait);
    } else if (operation.kind == Kind::receive) {
      match_receive(rank, comm, *shared, needed[operation.communicator], wait);
    } else if (peer != mpi_any) {
      match_send(rank, comm, *shared, wait);
    }
    return wait;
  }

  // `belongs` says whether a member with that record is in the group. For a communicator that is
  // still being made, a member without a record has not called for it.
  template <class Belongs>
  Group make_group(const SteppedRanges& members, const SharedCommunicator& shared,
                   bool is_being_made, const Belongs& belongs) {
    Group group;
    WaitGraph::Node node;
    if (!states_.without_file(members, 1).empty()) {
      group.is_complete = false;
      node.needs = node.waits_for = {graph.add_without_file(members)};
    }
    for (const int member : states_.with_file(members)) {
      const Comm* const record = shared.record_of(member);
      if (record != nullptr && !belongs(*record)) continue;
      const MpiActivity* const mpi = state_of(member).mpi();
      const bool is_known =
          record != nullptr || (is_being_made && mpi != nullptr && !mpi->has_missed_calls);
      group.is_complete = group.is_complete && is_known;
      const bool is_certain = is_known || state_of(member).is_unseen();
      (is_certain ? node.waits_for : node.may_wait_for).push_back(node_of(member));
      node.needs.push_back(is_known ? node_of(member) : graph.free_node());
      if (is_known) group.span = group.span.overlap(state_of(member).span());
    }
    group.is_empty = node.needs.empty();
    group.all = graph.add({node.needs});
    node.needs_any = true;
    group.any = graph.add(std::move(node));
    return group;
  }

  void match_collective(int rank, const Comm& comm, const SharedCommunicator& shared, Wait& wait) {
    const std::int64_t position = wait.operation->number;
    const auto [entry, is_new] = missing_members_.try_emplace({&shared, position});
    Group& missing = entry->second;
    if (is_new) {
      const auto awaited = shared.awaited_positions.find(position);
      const std::vector<int> elsewhere =
          awaited != shared.awaited_positions.end() ? awaited->second : std::vector<int>{};
      missing = make_group(members_of(comm), shared, is_made_from_group(wait.operation->call),
                           [&](const Comm& record) { return record.collectives < position; });
      // A member that has begun the collective may still have to write, or to pass data on.
      for (const int member : elsewhere) {
        const MpiActivity& mpi = *state_of(member).mpi();
        const bool is_in_file = std::any_of(mpi.calls.begin(), mpi.calls.end(), is_in_file_call);
        WaitGraph::Node& node = graph[missing.any];
        (is_in_file ? node.waits_for : node.may_wait_for).push_back(node_of(member));
        node.needs.push_back(graph.free_node());
      }
      if (missing.is_empty) {
        missing.span = span_of_members_in(shared, position);
        // One that has left the call may still hold data that moves only while it is in MPI.
        for (const auto& record : shared.records)
          graph[missing.any].may_wait_for.push_back(node_of(record.first));
      }
    }
    wait.span = missing.span;
    wait.edges.waits_for = {missing.any};
    wait.partner = missing.is_empty      ? Partner::found
                   : missing.is_complete ? Partner::missing
                                         : Partner::not_counted;
    if (missing.is_empty) return;
    wait.edges.needs = {missing.any};
    const CollectiveCall* const own = collective_at(comm, position);
    const int root = own != nullptr ? own->root : mpi_any;
    const std::string call = matching_name_of(wait.operation->call);
    if (!comm.remote_members.empty()) return;
    if (needs_all_members(call, root == rank)) {
      wait.certain_needs = {missing.all};
    } else if (detail::is_one_of(call, "MPI_Bcast|MPI_Ibcast|MPI_Scatter|MPI_Iscatter")) {
      const Comm* const of_root = shared.record_of(root);
      if (of_root != nullptr && of_root->collectives < position)
        wait.certain_needs = {node_of(root)};
    }
  }

  // A collective can end only when the last member has come. That was before its present call.
  Span span_of_members_in(const SharedCommunicator& shared, std::int64_t position) const {
    Span span;
    for (const auto& [member, record] : shared.records) {
      if (record->collectives >= position) span.begin = std::max(span.begin, last_step_of(member));
    }
    return span;
  }

  std::int64_t last_step_of(int rank) const { return state_of(rank).idle_span().begin; }

  static bool needs_all_members(const std::string& call, bool is_root) {
    return detail::is_one_of(call,
                             "MPI_Barrier|MPI_Ibarrier|MPI_Allreduce|MPI_Iallreduce|MPI_Allgather|"
                             "MPI_Iallgather|MPI_Alltoall|MPI_Ialltoall|MPI_Reduce_scatter_block|"
                             "MPI_Ireduce_scatter_block|MPI_Comm_split") ||
           (is_root && detail::is_one_of(call, "MPI_Reduce|MPI_Ireduce|MPI_Gather|MPI_Igather"));
  }

  // Returns the ranks that a wildcard receive can hear from.
  const Group& sources_of(const Comm& comm, const SharedCommunicator& shared) {
    // The two groups of an intercommunicator have different sources.
    const int side = comm.remote_members.empty() ? mpi_any : comm.remote_members.front().first;
    const auto [entry, is_new] = sources_.try_emplace({&shared, side});
    if (is_new) {
      entry->second = make_group(members_of(comm, MemberSet::message_sources), shared, false,
                                 [](const Comm&) { return true; });
      for (const auto& record : shared.records) {
        if (record.second->is_past_max_peers) entry->second.is_complete = false;
      }
    }
    return entry->second;
  }

  void match_receive(int rank, const Comm& comm, const SharedCommunicator& shared,
                     const Envelopes& needed, Wait& wait) {
    const MpiOperation& receive = *wait.operation;
    const int peer = receive.peer;
    const Inbox& inbox = messages_.inbox_of(rank, shared);
    const Group* const sources = peer == mpi_any ? &sources_of(comm, shared) : nullptr;
    const NodeId source = sources != nullptr ? sources->any : node_of(peer);
    if (sources != nullptr) wait.span = sources->span;
    wait.sender = peer == mpi_any ? inbox.last_sender : peer;
    const MpiActivity& mpi = *state_of(rank).mpi();
    const bool is_posted_last = receive.call == wait.call->call && !wait.call->polled_ns &&
                                mpi.thread_level != MpiActivity::ThreadLevel::multiple;
    const bool has_message = inbox.has_message_for(receive);
    if (!has_message && inbox.lacks_message_for(receive, needed, is_posted_last)) {
      wait.edges.waits_for = {source};
      if (sources != nullptr ? !sources->is_complete : !counts_sends(shared, peer, rank)) return;
      wait.partner = Partner::missing;
      wait.certain_needs = {source};
      const auto stray = inbox.stray_tags.find(wait.sender);
      if (stray != inbox.stray_tags.end()) wait.stray_tag = stray->second;
      return;
    }
    // A message may move only while its sender is in MPI.
    wait.edges.may_wait_for = {source};
    if (has_message) {
      note_partner(rank, wait.sender, peer != mpi_any, wait);
    } else if (inbox.is_exact) {
      wait.partner = Partner::other_message;
    }
  }

  static bool counts_sends(const SharedCommunicator& shared, int sender, int receiver) {
    const Comm& record = *shared.record_of(sender);
    return !record.is_past_max_peers || messages_with(record, receiver) != nullptr;
  }

  // `is_certain` says whether no other rank can be the partner.
  void note_partner(int rank, int partner, bool is_certain, Wait& wait) const {
    const RankState& own = state_of(rank);
    const RankState& other = state_of(partner);
    wait.partner = Partner::found;
    wait.span = {last_step_of(partner)};
    const auto& hosts = own.save->hosts;
    wait.has_ended = is_certain && other.has_pending_calls &&
                     own.has_waited_along_with(other.span()) && !hosts.empty() &&
                     other.save->hosts.count(hosts.begin()->first) != 0;
  }

  void match_send(int rank, const Comm& comm, const SharedCommunicator& shared, Wait& wait) {
    const MpiOperation& send = *wait.operation;
    const Comm& of_peer = *shared.record_of(send.peer);
    const Inbox& inbox = messages_.inbox_of(send.peer, shared);
    const NodeId peer = node_of(send.peer);
    const bool is_counted = counts_sends(shared, rank, send.peer);
    const bool is_left_over =
        inbox.left_over(rank, send.tag) > messages_.sent_after(send, rank, comm);
    const bool is_held = inbox.matched.overlapping(rank, send.tag) > 0;
    const auto takes_all = [&](int source) {
      return inbox.takes_all(source, send.tag) || inbox.takes_all(source, mpi_any);
    };
    if (is_counted && !is_held &&
        (takes_all(rank) || (takes_all(mpi_any) && sources_of(of_peer, shared).is_complete))) {
      wait.edges.may_wait_for = {peer};
      return note_partner(rank, send.peer, true, wait);
    }
    if (!is_left_over && inbox.receives.overlapping(rank, send.tag) > 0) {
      wait.edges.may_wait_for = {peer};
      if (is_counted && inbox.is_exact) wait.partner = Partner::too_few_receives;
      return;
    }
    // Unless it is left over, the message may have been received. The send has then ended.
    wait.edges.waits_for = {peer};
    if (of_peer.has_freed_receive) return;
    wait.partner = Partner::missing;
    wait.edges.needs = {peer};
    const auto is = [&](const char* mode) { return send.call.find(mode) != std::string::npos; };
    const bool is_unbuffered = send.is_large && !is("Bsend") && !is("Ibsend") &&
                               state_of(rank).has_waited_along_with(wait.span);
    if (is_left_over && (is("Ssend") || is("Issend") || is_unbuffered)) wait.certain_needs = {peer};
  }

  const RankStates& states_;
  const Communicators& communicators_;
  PendingMessages messages_{states_};
  NodeId everyone_ = 0;
  // These are worked out when they are first needed.
  std::map<std::pair<const SharedCommunicator*, std::int64_t>, Group> missing_members_;
  std::map<std::pair<const SharedCommunicator*, int>, Group> sources_;
};

}  // namespace ranklap::command
