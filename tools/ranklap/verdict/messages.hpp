// Answers questions about the messages that ranks have sent, and the receives that they have
// posted. A save has only counts, the last tag sent and checksums of the tags, so not every message
// is known.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/base/tag_checksum.hpp>

#include "verdict/communicators.hpp"

namespace ranklap::command {

// A rank, and its counts of the messages to one receiver.
struct Sender {
  int rank;
  const PeerMessages* messages;
};

// The messages that one rank has sent to another, less those that have been received.
struct UnreceivedMessages {
  // `received` is null if the receiver has counted no message from that sender.
  UnreceivedMessages(const Sender& from, const PeerMessages* received)
      : sender(from.rank),
        count(from.messages->sent - (received != nullptr ? received->received : 0)),
        tag_sum(from.messages->sent_tags - (received != nullptr ? received->received_tags : 0)),
        last_tag(from.messages->last_tag_sent) {}

  bool all_have_last_tag() const {
    return tag_sum == static_cast<std::uint32_t>(count) * detail::tag_checksum(last_tag);
  }

  int sender;
  std::int64_t count;
  std::uint32_t tag_sum;  // of tag_checksum() over them
  int last_tag;           // of the last message sent, which may have been received
};

// Its tables are made when they are first needed, so that a verdict takes linear time.
class PendingMessages {
 public:
  using Comm = CommunicatorActivity;

  struct Receives {
    std::int64_t count = 0;
    std::uint32_t tag_sum = 0;
  };

  explicit PendingMessages(const RankStates& states) : states_(states) {}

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

  // Returns the rank's receives that name just that source, which may be mpi_any.
  Receives receives_from(int rank, const Comm& comm, int source) {
    const Posted& posted = receives_posted_by(rank);
    const auto end = posted.lower_bound({&comm, source + 1, mpi_any});
    Receives receives;
    for (auto it = posted.lower_bound({&comm, source, mpi_any}); it != end; ++it) {
      const int tag = std::get<2>(it->first);
      receives.count += it->second;
      receives.tag_sum += static_cast<std::uint32_t>(it->second) * detail::tag_checksum(tag);
    }
    return receives;
  }

  std::int64_t receives_from_or_any(int rank, const Comm& comm, int source) {
    return receives_from(rank, comm, source).count + receives_from(rank, comm, mpi_any).count;
  }

  // Returns whether one of the messages is for the rank's receive with that tag. Other receives
  // may have been posted earlier and take their messages first, so there must be enough for all.
  bool has_message_for(int rank, const Comm& comm, int tag, const UnreceivedMessages& messages) {
    const Receives named = receives_from(rank, comm, messages.sender);
    const bool has_wildcard_source = receives_from(rank, comm, mpi_any).count > 0;
    if (!has_wildcard_source && named.count == messages.count && named.tag_sum == messages.tag_sum)
      return true;
    if (tag == mpi_any) return receives_from_or_any(rank, comm, messages.sender) <= messages.count;
    if (tag != messages.last_tag) return false;
    const std::int64_t receives = receives_for(rank, comm, messages.sender, tag);
    if (messages.all_have_last_tag()) return receives <= messages.count;
    // If just one is left, it has another tag, and so the last one sent has been received.
    return messages.count > 1 && receives <= 1;
  }

  // Returns how many messages the call needs from the source of one of its receives, or 0 if it
  // could end without any.
  std::int64_t count_needed_by(const MpiCall& call, const MpiOperation& receive) {
    if (call.needs_any || receive.peer == mpi_any) return 0;
    const auto [entry, is_new] = needed_.try_emplace(&call);
    if (is_new) {
      for (const MpiOperation& it : call.operations) {
        if (it.kind == Kind::receive) ++entry->second[{it.communicator, it.peer}];
      }
    }
    return entry->second[{receive.communicator, receive.peer}];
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

  bool has_active_send(int sender, int receiver) {
    const auto [entry, is_new] = destinations_.try_emplace(sender);
    if (is_new) {
      for (const MpiOperation& request : mpi_of(sender).requests) {
        if (request.kind == Kind::send) entry->second.insert(request.peer);
      }
    }
    return entry->second.count(receiver) != 0;
  }

 private:
  using Kind = MpiOperation::Kind;
  // The number of a rank's receives, by communicator, source and tag.
  using Posted = std::map<std::tuple<const Comm*, int, int>, std::int64_t>;

  const MpiActivity& mpi_of(int rank) const { return *states_[rank].mpi(); }

  const Posted& receives_posted_by(int rank) {
    const auto [entry, is_new] = posted_.try_emplace(rank);
    if (!is_new) return entry->second;
    const MpiActivity& mpi = mpi_of(rank);
    const auto add = [&, &posted = entry->second](const MpiOperation& it) {
      if (it.kind == Kind::receive)
        ++posted[{&mpi.communicators[it.communicator], it.peer, it.tag}];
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

  const RankStates& states_;
  std::map<int, Posted> posted_;
  std::map<const MpiCall*, std::map<std::pair<std::size_t, int>, std::int64_t>> needed_;
  std::map<const SharedCommunicator*, std::map<int, std::vector<Sender>>> senders_;
  std::map<int, std::set<int>> destinations_;
};

}  // namespace ranklap::command
