// Finds the partner of each pending operation in the other ranks' saves, and builds the WaitGraph.
//
// Ranks save at different moments. A cycle is real all the same if each of its ranks needs a call
// that the next had not made by its own save, since none can then be the first to move. That holds
// for receives, and for collectives that need data from the missing rank. MPI may end a send or
// another collective without the partner, and a loop of polls may give up. Those count only if both
// sides were seen waiting at the same time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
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
  Span span{};           // while the partners were in their calls
  int sender = mpi_any;  // a rank whose message has not been received
  int last_tag = 0;      // of that rank's last message
  // The member `needs` has the missing partners that MPI might do without, as for a small send.
  WaitGraph::Node edges{};
  std::vector<std::size_t> certain_needs{};  // the nodes without which MPI cannot end it
};

class Waits {
 public:
  Waits(const RankStates& states, const Communicators& communicators)
      : graph(states), states_(states), communicators_(communicators) {
    WaitGraph::Node everyone;
    everyone.may_wait_for = {graph.add_without_file(states.world())};
    for (const int rank : states.with_file()) everyone.may_wait_for.push_back(node_of(rank));
    everyone_ = graph.add(std::move(everyone));
    for (const int rank : states.with_file()) {
      if (state_of(rank).has_pending_calls) add_rank(rank);
    }
  }

  WaitGraph graph;
  // The ranks with a call that has had all the partners it needs, for long enough.
  std::map<int, Wait> matched;
  // For each other waiting rank, the first operation that the files leave in doubt.
  std::map<int, Wait> doubtful;

 private:
  using NodeId = WaitGraph::NodeId;
  using Kind = MpiOperation::Kind;
  using Comm = CommunicatorActivity;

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
    graph[node_of(rank)] = std::move(node);
  }

  // A call that needs all its operations is stuck if MPI certainly cannot end one of them. Failing
  // that, the files do not say which operations are unfinished, so it is stuck only if all are.
  void add_call(int rank, const MpiCall& call, WaitGraph::Node& of_rank) {
    const RankState& state = state_of(rank);
    std::vector<Wait> waits;
    waits.reserve(call.operations.size());
    for (const MpiOperation& operation : call.operations)
      waits.push_back(wait_of(rank, call, operation));
    if (waits.empty()) waits.push_back(unknown_wait({&call}));

    WaitGraph::Node any_operation{{}, true};
    WaitGraph::Node whole_call;
    std::vector<const Wait*> found;
    for (Wait& wait : waits) {
      const bool is_simultaneous = state.has_waited_along_with(wait.span);
      if (!call.needs_any && (is_simultaneous || !call.polled_ns))
        append_to(whole_call.needs, wait.certain_needs);
      if (!is_simultaneous) wait.edges.needs.clear();
      if (is_simultaneous || !call.polled_ns) append_to(wait.edges.needs, wait.certain_needs);
      any_operation.needs.push_back(graph.add({wait.edges.needs}));
      append_to(of_rank.waits_for, wait.edges.waits_for);
      append_to(of_rank.may_wait_for, wait.edges.may_wait_for);
      if (wait.partner == Partner::found && is_simultaneous) {
        found.push_back(&wait);
      } else if (wait.partner != Partner::missing || wait.edges.needs.empty()) {
        doubtful.emplace(rank, wait);
      }
    }
    whole_call.needs.push_back(graph.add(std::move(any_operation)));
    of_rank.needs.push_back(graph.add(std::move(whole_call)));
    if (found.size() >= (call.needs_any ? 1 : waits.size())) {
      matched.emplace(rank, *found.front());
    } else if (!found.empty()) {
      doubtful.emplace(rank, *found.front());
    }
  }

  static void append_to(std::vector<NodeId>& list, const std::vector<NodeId>& more) {
    list.insert(list.end(), more.begin(), more.end());
  }

  Wait unknown_wait(Wait wait) const {
    wait.edges.may_wait_for = {everyone_};
    return wait;
  }

  Wait wait_of(int rank, const MpiCall& call, const MpiOperation& operation) {
    Wait wait{&call, &operation};
    if (operation.kind == Kind::other || operation.peer >= states_.world_size())
      return unknown_wait(wait);
    const Comm& comm = state_of(rank).mpi()->communicators[operation.communicator];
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
      match_receive(rank, comm, *shared, wait);
    } else if (peer != mpi_any) {
      match_send(rank, comm, *shared->record_of(peer), wait);
    }
    return wait;
  }

  // `belongs` says whether a member with that record is in the group.
  template <class Belongs>
  Group make_group(const SteppedRanges& members, const SharedCommunicator& shared,
                   const Belongs& belongs) {
    Group group;
    WaitGraph::Node node;
    if (!states_.without_file(members, 1).empty()) {
      group.is_complete = false;
      node.needs = node.waits_for = {graph.add_without_file(members)};
    }
    for (const int member : states_.with_file(members)) {
      const Comm* const record = shared.record_of(member);
      if (record != nullptr && !belongs(*record)) continue;
      group.is_complete = group.is_complete && record != nullptr;
      const bool is_certain = record != nullptr || state_of(member).is_unseen();
      (is_certain ? node.waits_for : node.may_wait_for).push_back(node_of(member));
      node.needs.push_back(record != nullptr ? node_of(member) : graph.free_node());
      if (record != nullptr) group.span = group.span.overlap(state_of(member).span());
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
    const std::vector<int>& elsewhere = shared.awaited_positions.at(position);
    if (is_new) {
      missing = make_group(members_of(comm), shared,
                           [&](const Comm& record) { return record.collectives < position; });
      // A member that has begun the collective may still have to write, or to pass data on.
      for (const int member : elsewhere) {
        const MpiActivity& mpi = *state_of(member).mpi();
        const bool is_in_file = std::any_of(mpi.calls.begin(), mpi.calls.end(), is_in_file_call);
        WaitGraph::Node& node = graph[missing.any];
        (is_in_file ? node.waits_for : node.may_wait_for).push_back(node_of(member));
        node.needs.push_back(graph.free_node());
      }
      if (missing.is_empty) missing.span = span_of_members_in(shared, position);
    }
    wait.span = missing.span;
    wait.edges.waits_for = {missing.any};
    wait.partner = missing.is_empty      ? Partner::found
                   : missing.is_complete ? Partner::missing
                                         : Partner::not_counted;
    if (missing.is_empty) return;
    wait.edges.needs = {missing.any};
    const int root = root_at(comm, position);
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

  static int root_at(const Comm& comm, std::int64_t position) {
    const auto age = static_cast<std::size_t>(comm.collectives - position);
    return age < comm.last_collectives.size() ? comm.last_collectives.rbegin()[long(age)].root
                                              : mpi_any;
  }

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
      entry->second = make_group(members_of(comm, MemberSet::message_sources), shared,
                                 [](const Comm&) { return true; });
      for (const auto& record : shared.records) {
        if (record.second->is_past_max_peers) entry->second.is_complete = false;
      }
    }
    return entry->second;
  }

  void match_receive(int rank, const Comm& comm, const SharedCommunicator& shared, Wait& wait) {
    const int peer = wait.operation->peer;
    NodeId source = node_of(peer);
    bool is_counted = true;
    if (peer == mpi_any) {
      const Group& sources = sources_of(comm, shared);
      source = sources.any;
      is_counted = sources.is_complete;
      wait.span = sources.span;
      for (const Sender& sender : messages_.senders_to(rank, shared))
        compare_counts(rank, comm, sender, wait);
    } else if (const PeerMessages* sent = messages_with(*shared.record_of(peer), rank)) {
      compare_counts(rank, comm, {peer, sent}, wait);
    } else {
      is_counted = !shared.record_of(peer)->is_past_max_peers;
    }
    if (wait.sender != mpi_any) {
      // Any rank may end a wildcard receive, whatever else has been sent.
      if (wait.partner == Partner::not_counted ||
          (peer == mpi_any && wait.partner != Partner::found))
        wait.edges.may_wait_for.push_back(source);
      return;
    }
    wait.edges.waits_for = {source};
    if (!is_counted) return;
    wait.partner = Partner::missing;
    wait.certain_needs = {source};
  }

  // Sets `wait.sender` if that rank has sent more than has been received.
  void compare_counts(int rank, const Comm& comm, const Sender& sender, Wait& wait) {
    const PeerMessages* const own = messages_with(comm, sender.rank);
    const UnreceivedMessages unreceived{sender, own};
    if (unreceived.count <= 0 || wait.partner == Partner::found) return;
    wait.sender = sender.rank;
    wait.last_tag = unreceived.last_tag;
    if (comm.has_uncounted_receive || (own == nullptr && comm.is_past_max_peers)) return;
    if (messages_.count_needed_by(*wait.call, *wait.operation) > unreceived.count) {
      wait.sender = mpi_any;  // Whatever has been sent, the call needs another message.
    } else if (messages_.has_message_for(rank, comm, wait.operation->tag, unreceived)) {
      wait.partner = Partner::found;
      wait.span = {last_step_of(sender.rank)};
      // A large message moves only while its sender is in MPI.
      if (messages_.has_active_send(sender.rank, rank))
        wait.edges.may_wait_for = {node_of(sender.rank)};
    } else {
      wait.partner = Partner::other_message;
      const std::int64_t receives = messages_.receives_from(rank, comm, sender.rank).count;
      if (receives > unreceived.count && !wait.call->needs_any)
        wait.edges.may_wait_for = {node_of(sender.rank)};
    }
  }

  void match_send(int rank, const Comm& comm, const Comm& of_peer, Wait& wait) {
    const int peer = wait.operation->peer;
    const PeerMessages* const own = messages_with(comm, peer);
    const PeerMessages* const theirs = messages_with(of_peer, rank);
    const std::int64_t unreceived =
        own == nullptr ? 1 : own->sent - (theirs != nullptr ? theirs->received : 0);
    const bool has_receive = messages_.receives_for(peer, of_peer, rank, wait.operation->tag) > 0;
    if (has_receive || unreceived <= 0) {
      // An earlier message may have taken the receive.
      const bool is_certain = messages_.receives_from_or_any(peer, of_peer, rank) >= unreceived;
      wait.partner = is_certain ? Partner::found : Partner::too_few_receives;
      wait.span = {last_step_of(peer)};
      if (has_receive) wait.edges.may_wait_for = {node_of(peer)};
      return;
    }
    wait.edges.waits_for = {node_of(peer)};
    // A receive that is not counted may be one whose request was freed, and that is still posted.
    if (of_peer.has_uncounted_receive) return;
    wait.partner = Partner::missing;
    wait.edges.needs = {node_of(peer)};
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
