// Brings together what the members of each communicator say about it, and compares their sequences
// of collectives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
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

// These calls count as the first collective of the communicator that they make.
inline bool is_made_from_group(const std::string& call) {
  return detail::is_one_of(call, "MPI_Comm_create_group|MPI_Comm_create_from_group");
}

// MPI requires all ranks to give these calls the same amount of data.
inline bool has_common_size(const std::string& call) {
  return detail::is_one_of(call,
                           "MPI_Bcast|MPI_Ibcast|MPI_Reduce|MPI_Ireduce|MPI_Allreduce|"
                           "MPI_Iallreduce|MPI_Scan|MPI_Iscan|MPI_Exscan|MPI_Iexscan|MPI_Allgather|"
                           "MPI_Iallgather|MPI_Alltoall|MPI_Ialltoall|MPI_Reduce_scatter_block|"
                           "MPI_Ireduce_scatter_block");
}

// Returns null if the rank has not come that far, or has gone on for too long since.
inline const CollectiveCall* collective_at(const CommunicatorActivity& comm,
                                           std::int64_t position) {
  const auto age = static_cast<std::size_t>(comm.collectives - position);
  return age < comm.last_collectives.size() ? &comm.last_collectives.rbegin()[long(age)] : nullptr;
}

// Some programs give a broadcast sizes that differ and get away with it, so sizes are compared only
// to explain a call that does not end.
enum class CompareBy { calls, sizes_too };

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

  // Returns a position at which the members differ, among their last few collectives: the first of
  // those that most of them still show.
  std::optional<Mismatch> first_mismatch(CompareBy compare = CompareBy::calls) const {
    std::map<std::int64_t, std::map<std::tuple<std::string, int, std::int64_t>, CallGroup>>
        positions;
    for (const auto& [rank, record] : records) {
      auto position = record->collectives - static_cast<long>(record->last_collectives.size());
      for (CollectiveCall call : record->last_collectives) {
        const std::string name = matching_name_of(call.call);
        ++position;
        if (compare == CompareBy::calls || !has_common_size(name) ||
            !record->remote_members.empty()) {
          call.bytes = -1;
        } else if (call.bytes < 0) {
          continue;
        }
        CallGroup& group = positions[position][{name, call.root, call.bytes}];
        if (group.ranks.empty()) group.call = call;
        group.ranks.push_back(rank);
      }
    }
    std::optional<Mismatch> first;
    std::size_t most_ranks = 0;
    bool is_awaited = false;
    for (const auto& [position, groups] : positions) {
      if (groups.size() < 2) continue;
      is_awaited = is_awaited || awaited_positions.count(position) > 0;
      std::size_t ranks = 0;
      for (const auto& entry : groups) ranks += entry.second.ranks.size();
      if (ranks <= most_ranks) continue;
      most_ranks = ranks;
      first = {records.begin()->second, position, {}, false};
      for (const auto& entry : groups) first->groups.push_back(entry.second);
    }
    if (first) first->is_awaited = is_awaited;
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

  const SharedCommunicator& at(std::string_view id) const { return by_id_.at(id); }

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
