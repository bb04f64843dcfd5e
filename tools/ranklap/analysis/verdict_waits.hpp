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
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/base/tag_checksum.hpp>

#include "analysis/verdict_communicators.hpp"
#include "analysis/verdict_graph.hpp"

namespace ranklap::command {

enum class Partner {
  missing,
  found,
  other_message,  // The peer has sent more than has been received, but perhaps not this message.
  too_few_receives,  // The peer has posted a receive that fits, but has more messages than receives.
  not_counted,    // The counts that would tell are missing or incomplete.
  unknown         // ranklap does not follow this kind of operation.
};

// This is what is known about one operation of a call.
struct Wait {
  const MpiCall* call = nullptr;
  const MpiOperation* operation = nullptr;  // It is null if the call has no known operation.
  Partner partner = Partner::unknown;
  Span span{};                   // The partners were in their calls throughout this time.
  int sender = mpi_any;          // This rank's message has not been received.
  int last_tag = 0;              // This is the last tag that it sent.
  WaitGraph::Node edges{};       // Its member `needs` is empty unless the partner is missing.
  std::vector<std::size_t> certain_needs{};  // MPI cannot end the operation without these nodes.
};

class Waits {
 public:
  Waits(const std::vector<RankState>& states, const Communicators& communicators)
      : graph(states.size()), states_(states), communicators_(communicators) {
    WaitGraph::Node everyone;
    for (NodeId rank = 0; rank < states.size(); ++rank) everyone.may_wait_for.push_back(rank);
    everyone_ = graph.add(std::move(everyone));
    for (int rank = 0; rank < static_cast<int>(states.size()); ++rank) {
      if (state_of(rank).has_pending_calls) add_rank(rank);
    }
  }

  WaitGraph graph;
  // This has the ranks with a call that has had all the partners it needs, for long enough.
  std::map<int, Wait> matched;
  // For each other waiting rank, this has the first operation that the files leave in doubt.
  std::map<int, Wait> doubtful;

 private:
  using NodeId = WaitGraph::NodeId;
  using Kind = MpiOperation::Kind;
  using Comm = CommunicatorActivity;

  // These nodes stand for a set of ranks.
  struct Group {
    NodeId any = 0;
    NodeId all = 0;
    Span span{};
    bool is_empty = true;
    bool is_complete = true;  // Every member's file says whether it belongs in the set.
  };

  // This counts a rank's receives by communicator, source and tag.
  using Posted = std::map<std::tuple<const Comm*, int, int>, std::int64_t>;

  struct Sender {
    int rank;
    const PeerMessages* messages;
  };

  static NodeId node_of(int rank) { return static_cast<NodeId>(rank); }
  const RankState& state_of(int rank) const { return states_[node_of(rank)]; }

  void add_rank(int rank) {
    WaitGraph::Node node{{}, true};
    for (const MpiCall& call : state_of(rank).mpi()->calls) add_call(rank, call, node);
    graph[node_of(rank)] = std::move(node);
  }

  // A call that needs all its operations is stuck if one of them certainly is. Otherwise only one
  // is known to be unfinished, and not which, so it is stuck only if all are.
  void add_call(int rank, const MpiCall& call, WaitGraph::Node& of_rank) {
    const RankState& state = state_of(rank);
    std::vector<Wait> waits;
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
    if (operation.kind == Kind::other || operation.peer >= static_cast<int>(states_.size()))
      return unknown_wait(wait);
    const Comm& comm = state_of(rank).mpi()->communicators[operation.communicator];
    const SharedCommunicator* const shared = communicators_.find(rank, comm);
    const int peer = operation.peer;
    wait.partner = Partner::not_counted;
    if (peer != mpi_any) wait.span = state_of(peer).span();
    const bool lacks_record = shared == nullptr || (peer != mpi_any && shared->record_of(peer) == nullptr);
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
  Group make_group(const std::vector<int>& members, const SharedCommunicator& shared,
                   const Belongs& belongs) {
    Group group;
    WaitGraph::Node node;
    for (const int member : members) {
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
      missing = make_group(members_of(comm, states_.size()), shared,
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

  // Returns a time by which the rank had made all the calls that its file counts.
  std::int64_t last_step_of(int rank) const {
    const RankState& state = state_of(rank);
    return std::min<std::int64_t>(state.save->taken_unix_ns, INT64_MAX / 4) -
           std::min<std::int64_t>(state.mpi()->idle_ns, INT64_MAX / 4);
  }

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

  const Posted& receives_posted_by(int rank) {
    const auto [entry, is_new] = posted_.try_emplace(rank);
    if (!is_new) return entry->second;
    const MpiActivity& mpi = *state_of(rank).mpi();
    const auto add = [&, &posted = entry->second](const MpiOperation& it) {
      if (it.kind == Kind::receive) ++posted[{&mpi.communicators[it.communicator], it.peer, it.tag}];
    };
    for (const MpiOperation& request : mpi.requests) add(request);
    for (const MpiCall& call : mpi.calls) {
      for (const MpiOperation& operation : call.operations) {
        // The operations that other calls began are among the requests.
        if (operation.call == call.call || operation.call == "MPI_Iprobe") add(operation);
      }
    }
    return entry->second;
  }

  // Counts the rank's receives that could take a message with this source and tag.
  std::int64_t receives_for(int rank, const Comm& comm, int source, int tag) {
    const Posted& posted = receives_posted_by(rank);
    std::int64_t count = 0;
    for (const int posted_source : {source, mpi_any}) {
      for (const int posted_tag : {tag, mpi_any}) {
        const auto found = posted.find({&comm, posted_source, posted_tag});
        if (found != posted.end()) count += found->second;
      }
    }
    return count;
  }

  // Returns the number of the rank's receives from just that source, and the sum over their tags.
  std::pair<std::int64_t, std::uint32_t> receives_from(int rank, const Comm& comm, int source) {
    const Posted& posted = receives_posted_by(rank);
    std::pair<std::int64_t, std::uint32_t> total;
    for (auto it = posted.lower_bound({&comm, source, mpi_any});
         it != posted.lower_bound({&comm, source + 1, mpi_any}); ++it) {
      total.first += it->second;
      total.second +=
          static_cast<std::uint32_t>(it->second) * detail::tag_checksum(std::get<2>(it->first));
    }
    return total;
  }

  std::int64_t receives_from_or_any(int rank, const Comm& comm, int source) {
    return receives_from(rank, comm, source).first + receives_from(rank, comm, mpi_any).first;
  }

  const std::vector<Sender>& senders_to(int rank, const SharedCommunicator& shared) {
    const auto [entry, is_new] = senders_.try_emplace(&shared);
    if (is_new) {
      for (const auto& [sender, record] : shared.records) {
        for (const PeerMessages& messages : record->peers)
          entry->second[messages.rank].push_back({sender, &messages});
      }
    }
    return entry->second[rank];
  }

  // Returns the ranks that a wildcard receive can hear from.
  const Group& sources_of(const Comm& comm, const SharedCommunicator& shared) {
    // The two groups of an intercommunicator have different sources.
    const int side = comm.remote_members.empty() ? mpi_any : comm.remote_members.front().first;
    const auto [entry, is_new] = sources_.try_emplace({&shared, side});
    if (is_new) {
      entry->second = make_group(members_of(comm, states_.size(), true), shared,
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
      for (const Sender& sender : senders_to(rank, shared)) compare_counts(rank, comm, sender, wait);
    } else if (const PeerMessages* sent = messages_with(*shared.record_of(peer), rank)) {
      compare_counts(rank, comm, {peer, sent}, wait);
    } else {
      is_counted = !shared.record_of(peer)->is_past_max_peers;
    }
    if (wait.sender != mpi_any) {
      // Any rank may end a wildcard receive, whatever else has been sent.
      if (wait.partner == Partner::not_counted || (peer == mpi_any && wait.partner != Partner::found))
        wait.edges.may_wait_for.push_back(source);
      return;
    }
    wait.edges.waits_for = {source};
    if (!is_counted) return;
    wait.partner = Partner::missing;
    wait.certain_needs = {source};
  }

  // Returns how many messages from the operation's one source its call needs before it can end.
  std::int64_t receives_needed_with(const Wait& wait) {
    if (wait.call->needs_any || wait.operation->peer == mpi_any) return 0;
    const auto [entry, is_new] = needed_.try_emplace(wait.call);
    if (is_new) {
      for (const MpiOperation& it : wait.call->operations) {
        if (it.kind == Kind::receive) ++entry->second[{it.communicator, it.peer}];
      }
    }
    return entry->second[{wait.operation->communicator, wait.operation->peer}];
  }

  // Sets `wait.sender` if that rank has sent more than has been received.
  void compare_counts(int rank, const Comm& comm, const Sender& sender, Wait& wait) {
    const PeerMessages* const own = messages_with(comm, sender.rank);
    const std::int64_t unreceived = sender.messages->sent - (own != nullptr ? own->received : 0);
    if (unreceived <= 0 || wait.partner == Partner::found) return;
    wait.sender = sender.rank;
    wait.last_tag = sender.messages->last_tag_sent;
    if (comm.has_uncounted_receive || (own == nullptr && comm.is_past_max_peers)) return;
    if (receives_needed_with(wait) > unreceived) {
      wait.sender = mpi_any;  // Whatever has been sent, the call needs another message.
      return;
    }
    const int tag = wait.operation->tag;
    const auto [receives, tags] = receives_from(rank, comm, sender.rank);
    const std::uint32_t unreceived_tags =
        sender.messages->sent_tags - (own != nullptr ? own->received_tags : 0);
    // A receive from any source may have taken one of the messages.
    const bool all_fit =
        receives_from(rank, comm, mpi_any).first == 0 && receives == unreceived && tags == unreceived_tags;
    // The last message may have been received ahead of an earlier one with another tag.
    const bool all_have_last_tag = unreceived_tags == static_cast<std::uint32_t>(unreceived) * detail::tag_checksum(wait.last_tag);
    const bool last_is_left = unreceived > 1 || all_have_last_tag;
    // Receives that were posted earlier take their messages first.
    const std::int64_t rivals = tag == mpi_any ? receives_from_or_any(rank, comm, sender.rank) : receives_for(rank, comm, sender.rank, tag);
    const bool last_fits = tag == mpi_any ? rivals <= unreceived
                                          : tag == wait.last_tag && last_is_left && rivals <= (all_have_last_tag ? unreceived : 1);
    wait.partner = all_fit || last_fits ? Partner::found : Partner::other_message;
    if (wait.partner == Partner::found) {
      wait.span = {last_step_of(sender.rank)};
      // A large message moves only while its sender is in MPI.
      if (has_active_send(sender.rank, rank)) wait.edges.may_wait_for = {node_of(sender.rank)};
    } else if (receives > unreceived && !wait.call->needs_any) {
      wait.edges.may_wait_for = {node_of(sender.rank)};
    }
  }

  bool has_active_send(int sender, int receiver) {
    const auto [entry, is_new] = destinations_.try_emplace(sender);
    std::vector<int>& destinations = entry->second;
    if (is_new) {
      for (const MpiOperation& request : state_of(sender).mpi()->requests) {
        if (request.kind == Kind::send) destinations.push_back(request.peer);
      }
      std::sort(destinations.begin(), destinations.end());
    }
    return std::binary_search(destinations.begin(), destinations.end(), receiver);
  }

  void match_send(int rank, const Comm& comm, const Comm& of_peer, Wait& wait) {
    const int peer = wait.operation->peer;
    const PeerMessages* const own = messages_with(comm, peer);
    const PeerMessages* const theirs = messages_with(of_peer, rank);
    const std::int64_t unreceived =
        own == nullptr ? 1 : own->sent - (theirs != nullptr ? theirs->received : 0);
    const bool has_receive = receives_for(peer, of_peer, rank, wait.operation->tag) > 0;
    if (has_receive || unreceived <= 0) {
      // An earlier message may have taken the receive.
      const bool is_certain = receives_from_or_any(peer, of_peer, rank) >= unreceived;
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

  const std::vector<RankState>& states_;
  const Communicators& communicators_;
  NodeId everyone_ = 0;
  // These are worked out when they are first needed.
  std::map<std::pair<const SharedCommunicator*, std::int64_t>, Group> missing_members_;
  std::map<std::pair<const SharedCommunicator*, int>, Group> sources_;
  std::map<const SharedCommunicator*, std::map<int, std::vector<Sender>>> senders_;
  std::map<int, Posted> posted_;
  std::map<const MpiCall*, std::map<std::pair<std::size_t, int>, std::int64_t>> needed_;
  std::map<int, std::vector<int>> destinations_;
};

}  // namespace ranklap::command
