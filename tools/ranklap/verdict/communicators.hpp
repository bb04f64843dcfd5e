// Brings together what the members of each communicator say about it, and compares their sequences
// of collectives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "verdict/rank_states.hpp"

namespace ranklap::command {

// On an intercommunicator, messages come only from the remote group.
enum class MemberSet { all, message_sources };

inline SteppedRanges members_of(const CommunicatorActivity& comm,
                                MemberSet which = MemberSet::all) {
  SteppedRanges ranges = comm.remote_members;
  if (which == MemberSet::all || ranges.empty())
    ranges.insert(ranges.end(), comm.members.begin(), comm.members.end());
  return ranges;
}

// Returns null if the rank has exchanged no message with that peer, or has not counted them.
inline const PeerMessages* messages_with(const CommunicatorActivity& comm, int peer) {
  const auto found = std::partition_point(comm.peers.begin(), comm.peers.end(),
                                          [&](const PeerMessages& it) { return it.rank < peer; });
  return found != comm.peers.end() && found->rank == peer ? &*found : nullptr;
}

// Calls with large counts match those without. I/O libraries such as PnetCDF also mix the file
// calls with and without an offset, and MPI libraries accept that.
inline std::string matching_name_of(std::string call) {
  if (call.size() > 2 && call.compare(call.size() - 2, 2, "_c") == 0) call.resize(call.size() - 2);
  if (const std::size_t at = call.find("_at_all"); at != std::string::npos) call.erase(at, 3);
  return call;
}

// The ranks that have made the same collective call.
struct CallGroup {
  CollectiveCall call;
  std::vector<int> ranks;
};

struct Mismatch {
  const CommunicatorActivity* comm;
  std::int64_t position;
  std::vector<CallGroup> groups;  // smallest first
  bool is_awaited;                // whether a rank waits in a call that does not match
};

// A SharedCommunicator holds the records of the members that have counted all their calls.
struct SharedCommunicator {
  const CommunicatorActivity* record_of(int rank) const {
    const auto found = records.find(rank);
    return found == records.end() ? nullptr : found->second;
  }

  // Returns the first position at which the members differ, among their last few collectives.
  std::optional<Mismatch> first_mismatch() const {
    std::map<std::int64_t, std::map<std::pair<std::string, int>, CallGroup>> positions;
    for (const auto& [rank, record] : records) {
      auto position = record->collectives - static_cast<long>(record->last_collectives.size());
      for (const CollectiveCall& call : record->last_collectives) {
        CallGroup& group = positions[++position][{matching_name_of(call.call), call.root}];
        if (group.ranks.empty()) group.call = call;
        group.ranks.push_back(rank);
      }
    }
    std::optional<Mismatch> first;
    for (const auto& [position, groups] : positions) {
      if (groups.size() < 2) continue;
      if (!first) {
        first = {records.begin()->second, position, {}, false};
        for (const auto& entry : groups) first->groups.push_back(entry.second);
      }
      first->is_awaited = first->is_awaited || awaited_positions.count(position) > 0;
    }
    return first;
  }

  std::map<int, const CommunicatorActivity*> records;
  // For each collective that some rank waits for, the ranks that have begun it and are
  // doing something else, such as writing their part of a file.
  std::map<std::int64_t, std::vector<int>> awaited_positions;
};

class Communicators {
 public:
  explicit Communicators(const RankStates& states) {
    for (const int rank : states.with_file()) {
      const MpiActivity* const mpi = states[rank].mpi();
      if (mpi == nullptr || mpi->has_missed_calls) continue;
      for (const CommunicatorActivity& comm : mpi->communicators) {
        if (!comm.id.empty()) by_id_[comm.id].records[rank] = &comm;
      }
    }
    // The waiting ranks come first, since they decide which positions are awaited.
    for (const bool waits : {true, false}) {
      for (const int rank : states.with_file()) {
        const MpiActivity* const mpi = states[rank].mpi();
        if (mpi == nullptr || states[rank].has_pending_calls != waits) continue;
        for (const MpiCall& call : mpi->calls) add_collectives(rank, *mpi, call.operations, waits);
        if (!waits) add_collectives(rank, *mpi, mpi->requests, waits);
      }
    }
  }

  // Returns null if this rank's record cannot be compared with those of other ranks.
  const SharedCommunicator* find(int rank, const CommunicatorActivity& comm) const {
    const auto found = by_id_.find(comm.id);
    return found != by_id_.end() && found->second.record_of(rank) == &comm ? &found->second
                                                                           : nullptr;
  }

  // Looks only at communicators on which some rank waits. It prefers a mismatch that is awaited.
  std::optional<Mismatch> find_mismatch() const {
    std::optional<Mismatch> best;
    for (const auto& entry : by_id_) {
      if (entry.second.awaited_positions.empty() || (best && best->is_awaited)) continue;
      std::optional<Mismatch> found = entry.second.first_mismatch();
      if (found && (!best || found->is_awaited)) best = std::move(found);
    }
    return best;
  }

 private:
  void add_collectives(int rank, const MpiActivity& mpi,
                       const std::vector<MpiOperation>& unfinished, bool waits) {
    for (const MpiOperation& operation : unfinished) {
      if (operation.kind != MpiOperation::Kind::collective) continue;
      const CommunicatorActivity& comm = mpi.communicators[operation.communicator];
      if (find(rank, comm) == nullptr) continue;
      auto& awaited = by_id_[comm.id].awaited_positions;
      if (waits) {
        awaited.try_emplace(operation.number);
      } else if (const auto found = awaited.find(operation.number); found != awaited.end()) {
        found->second.push_back(rank);
      }
    }
  }

  std::map<std::string_view, SharedCommunicator> by_id_;
};

}  // namespace ranklap::command
