// Converts the member "mpi" of a watchdog's save. Each function throws a BadFile for a bad value.
#pragma once

#include <array>
#include <climits>
#include <string_view>
#include <vector>

#include <ranklap/profile/mpi_activity.hpp>

#include "input/process_parts.hpp"

namespace ranklap::command {

inline std::vector<SteppedRange> stepped_ranges_from(const Json& json) {
  int highest = -1;
  return list_from(json, [&](const Json& element) {
    const auto [first, last, step] = tuple_from<3>(element);
    const SteppedRange range{rank_from(*first), rank_from(*last), count_of_ranks(*step)};
    if (range.first <= highest || range.last < range.first)
      element.reject("must be in rising order");
    highest = range.last;
    return range;
  });
}

inline PeerMessages peer_messages_from(const Json& json) {
  const auto [rank, sent, received, last_tag, sent_tags, received_tags] = tuple_from<6>(json);
  return {rank_from(*rank),
          static_cast<int>(last_tag->integer(INT_MIN, INT_MAX)),
          static_cast<std::uint32_t>(sent_tags->integer(0, UINT32_MAX)),
          static_cast<std::uint32_t>(received_tags->integer(0, UINT32_MAX)),
          amount_from(*sent),
          amount_from(*received)};
}

inline CommunicatorActivity communicator_from(const Json& json) {
  CommunicatorActivity comm;
  read_if_present(json, "id", comm.id, text_from);
  read_if_present(json, "made_by", comm.made_by, text_from);
  comm.members = stepped_ranges_from(json.at("members"));
  read_if_present(json, "remote_members", comm.remote_members, stepped_ranges_from);
  comm.collectives = amount_from(json.at("collectives"));
  comm.last_collectives = list_from(json.at("last_collectives"), [](const Json& element) {
    CollectiveCall collective{element.at("call").text()};
    read_if_present(element, "root", collective.root, rank_from);
    return collective;
  });
  comm.peers = sorted_list_from(json.at("peers"), peer_messages_from,
                                [](const PeerMessages& peer) { return peer.rank; });
  read_if_present(json, "past_max_peers", comm.is_past_max_peers, boolean_from);
  read_if_present(json, "uncounted_receive", comm.has_uncounted_receive, boolean_from);
  return comm;
}

inline std::vector<MpiOperation> operations_from(const Json& json, std::size_t communicators) {
  static constexpr std::array<std::string_view, 4> kinds = {"other", "receive", "send",
                                                            "collective"};
  return list_from(json, [&](const Json& element) {
    MpiOperation operation;
    operation.kind = enum_from<MpiOperation::Kind>(element.at("kind"), kinds);
    read_if_present(element, "call", operation.call, text_from);
    if (operation.kind == MpiOperation::Kind::other) return operation;
    operation.communicator = static_cast<std::size_t>(amount_from(element.at("communicator")));
    if (operation.communicator >= communicators)
      element.at("communicator").reject("must be the index of a communicator");
    read_if_present(element, "peer", operation.peer, rank_from);
    read_if_present(element, "tag", operation.tag, id_from);
    read_if_present(element, "number", operation.number, amount_from);
    return operation;
  });
}

inline MpiActivity mpi_from(const Json& json) {
  constexpr std::array<std::string_view, 5> phases = {"not started", "starting", "running",
                                                      "finalising", "finalised"};
  MpiActivity mpi;
  mpi.phase = enum_from<MpiActivity::Phase>(json.at("phase"), phases);
  if (const Json* level = json.find("thread_level"))
    mpi.any_thread_may_call = level->text() != "single" && level->text() != "funneled";
  read_if_present(json, "missed_calls", mpi.has_missed_calls, boolean_from);
  read_if_present(json, "moving", mpi.is_moving, boolean_from);
  read_if_present(json, "idle_ns", mpi.idle_ns, amount_from);
  mpi.communicators = list_from(json.at("communicators"), communicator_from);
  mpi.requests = operations_from(json.at("requests"), mpi.communicators.size());
  if (mpi.is_moving) return mpi;
  mpi.calls = list_from(json.at("calls"), [&](const Json& element) {
    MpiCall call;
    call.thread_id = id_from(element.at("thread_id"));
    call.call = element.at("call").text();
    call.needs_any = element.at("needs").text() != "all";
    read_if_present(element, "polled_ns", call.polled_ns, amount_from);
    call.operations = operations_from(element.at("operations"), mpi.communicators.size());
    return call;
  });
  return mpi;
}

}  // namespace ranklap::command
