// Matches the messages that ranks have sent and not yet received with the receives that are posted.
// A save has only counts and checksums of tags, so a message's tag may stay unknown. The answers
// rest on MPI's order: messages that fit the same receives are taken in the order they were sent,
// and equal receives are served in the order they were posted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "verdict/communicators.hpp"
#include "verdict/tag_search.hpp"

namespace ranklap::command {

// Counts messages or receives by source and tag, either of which may be mpi_any.
class Envelopes {
 public:
  void add(int source, int tag, std::int64_t count = 1) {
    for (const int one_source : {source, every}) {
      for (const int one_tag : {tag, every}) counts_[{one_source, one_tag}] += count;
    }
  }

  std::int64_t exactly(int source, int tag) const {
    const auto found = counts_.find({source, tag});
    return found == counts_.end() ? 0 : found->second;
  }

  // Counts those that certainly fit the pattern.
  std::int64_t within(int source, int tag) const {
    return exactly(source == mpi_any ? every : source, tag == mpi_any ? every : tag);
  }

  // Counts those that may.
  std::int64_t overlapping(int source, int tag) const {
    const auto from = [&](int one) {
      return tag == mpi_any ? exactly(one, every) : exactly(one, tag) + exactly(one, mpi_any);
    };
    return source == mpi_any ? from(every) : from(source) + from(mpi_any);
  }

  // Returns the tags of one source, without the wildcard.
  TagCounts tags_of(int source) const {
    TagCounts tags;
    for (auto it = counts_.lower_bound({source, 0});
         it != counts_.end() && it->first.first == source; ++it)
      tags[it->first.second] = it->second;
    return tags;
  }

 private:
  static constexpr int every = -2;

  std::map<std::pair<int, int>, std::int64_t> counts_;
};

inline bool is_probe(const MpiOperation& operation) {
  return detail::is_one_of(operation.call, "MPI_Probe|MPI_Iprobe|MPI_Mprobe|MPI_Improbe");
}

// An Inbox is what one rank has been sent on one communicator, and what it has posted there.
struct Inbox {
  Envelopes messages;  // not yet received; one of an unknown tag has mpi_any
  Envelopes receives;
  Envelopes matched;              // by MPI_Mprobe, and so counted as received
  bool is_exact = true;           // Otherwise some of the messages or the receives may be gone.
  int last_sender = mpi_any;      // of those with a message here, the last to make a call
  std::map<int, int> stray_tags;  // by sender, a tag that no receive takes

  // `needed` are the receives without which the call cannot end.
  bool lacks_message_for(const MpiOperation& receive, const Envelopes& needed,
                         bool is_posted_last) const {
    const int source = receive.peer;
    const std::int64_t most = messages.overlapping(source, receive.tag);
    const std::int64_t in_line =
        receives.exactly(source, receive.tag) + (is_probe(receive) ? 1 : 0);
    return most == 0 || needed.within(source, receive.tag) > most ||
           (is_posted_last && is_exact && in_line > most) ||
           (source != mpi_any && needed.within(source, mpi_any) > messages.within(source, mpi_any));
  }

  // Other receives may have been posted earlier, so there must be enough messages for all. A poll's
  // wildcard may stand for several probes, none of which fits.
  bool has_message_for(const MpiOperation& receive) const {
    const bool has_wildcard = receive.peer == mpi_any || receive.tag == mpi_any;
    if (!is_exact || (receive.call == "MPI_Iprobe" && has_wildcard)) return false;
    return messages.within(receive.peer, receive.tag) >=
           receives.overlapping(receive.peer, receive.tag) + (is_probe(receive) ? 1 : 0);
  }

  // Returns whether the receives of this one pattern are enough for all messages that may fit it.
  bool takes_all(int source, int tag) const {
    const std::int64_t most = messages.overlapping(source, tag);
    return most == 0 || (is_exact && receives.exactly(source, tag) >= most);
  }

  // Returns how many of the last messages with this source and tag certainly have no receive.
  std::int64_t left_over(int source, int tag) const {
    return is_exact ? messages.within(source, tag) - receives.overlapping(source, tag) : 0;
  }
};

// Its tables are made when they are first needed, so that a verdict takes linear time.
class PendingMessages {
 public:
  using Comm = CommunicatorActivity;

  explicit PendingMessages(const RankStates& states) : states_(states) {}

  // The rank has a record in `shared`.
  const Inbox& inbox_of(int rank, const SharedCommunicator& shared) {
    const Comm& comm = *shared.record_of(rank);
    const auto [entry, is_new] = inboxes_.try_emplace(&comm);
    Inbox& inbox = entry->second;
    if (!is_new) return inbox;
    for (const MpiOperation* operation : unfinished_of(rank, comm)) {
      if (operation->kind == Kind::receive) inbox.receives.add(operation->peer, operation->tag);
    }
    const MpiActivity& mpi = *states_[rank].mpi();
    for (const MpiOperation& message : mpi.matched) {
      if (message.kind == Kind::receive && &mpi.communicators[message.communicator] == &comm)
        inbox.matched.add(message.peer, message.tag);
    }
    inbox.is_exact = !comm.has_uncounted_receive;
    for (const int sender : senders_to(rank, shared))
      add_messages(inbox, rank, comm, sender, *shared.record_of(sender));
    return inbox;
  }

  // Returns at most how many messages with the send's tag the rank has sent to its peer since.
  std::int64_t sent_after(const MpiOperation& send, int rank, const Comm& comm) {
    const PeerMessages* const own = messages_with(comm, send.peer);
    if (own == nullptr || send.number == 0) return INT64_MAX;
    std::int64_t later = own->sent - send.number;
    const Sends& sends = sends_of(rank, comm, send.peer);
    if (later > 0 && sends.count(own->sent) == 0 && own->last_tag_sent != send.tag) --later;
    auto other = sends.upper_bound(send.number);
    for (int looked_at = 0; other != sends.end() && looked_at < 100; ++other, ++looked_at)
      later -= other->second != send.tag ? 1 : 0;
    return later;
  }

 private:
  using Kind = MpiOperation::Kind;
  using Sends = std::multimap<std::int64_t, int>;  // the tags of unfinished ones, by position

  void add_messages(Inbox& inbox, int rank, const Comm& comm, int sender, const Comm& of_sender) {
    const PeerMessages& sent = *messages_with(of_sender, rank);
    const PeerMessages* const own = messages_with(comm, sender);
    const std::int64_t count =
        std::min<std::int64_t>(sent.sent - (own != nullptr ? own->received : 0), INT32_MAX);
    if (count <= 0) return;
    if (inbox.last_sender == mpi_any ||
        states_[sender].idle_span().begin > states_[inbox.last_sender].idle_span().begin)
      inbox.last_sender = sender;
    if (own == nullptr && comm.is_past_max_peers) inbox.is_exact = false;
    const std::uint32_t sum = sent.sent_tags - (own != nullptr ? own->received_tags : 0);

    const TagCounts awaited = inbox.receives.tags_of(sender);
    TagCounts unfinished;
    for (const auto& entry : sends_of(sender, of_sender, rank)) ++unfinished[entry.second];
    unfinished.erase(mpi_any);
    std::optional<TagCounts> tags = search_.find({{sent.last_tag_sent, count}}, count, sum);
    if (!tags) tags = search_.find(awaited, count, sum);
    if (!tags) tags = search_.find(unfinished, count, sum);
    if (!tags) {
      TagCounts known = awaited;
      known.merge(unfinished);
      known.emplace(sent.last_tag_sent, 0);
      for (const int tag : of_sender.tags) known.emplace(tag, 0);
      for (auto& entry : known) entry.second = count;
      tags = search_.find(known, count, sum);
    }
    for (const auto& [tag, times] : tags.value_or(TagCounts{{mpi_any, count}})) {
      inbox.messages.add(sender, std::max(tag, mpi_any), times);
      if (tag >= 0 && inbox.left_over(sender, tag) == times) inbox.stray_tags.emplace(sender, tag);
    }
  }

  const std::vector<int>& senders_to(int rank, const SharedCommunicator& shared) {
    const auto [entry, is_new] = senders_.try_emplace(&shared);
    if (is_new) {
      for (const auto& [sender, record] : shared.records) {
        for (const PeerMessages& messages : record->peers)
          entry->second[messages.rank].push_back(sender);
      }
    }
    return entry->second[rank];
  }

  const Sends& sends_of(int rank, const Comm& comm, int peer) {
    const auto [entry, is_new] = sends_.try_emplace(&comm);
    if (is_new) {
      for (const MpiOperation* send : unfinished_of(rank, comm)) {
        if (send->kind == Kind::send) entry->second[send->peer].emplace(send->number, send->tag);
      }
    }
    return entry->second[peer];
  }

  std::vector<const MpiOperation*> unfinished_of(int rank, const Comm& comm) const {
    const MpiActivity& mpi = *states_[rank].mpi();
    std::vector<const MpiOperation*> operations;
    const auto add = [&](const MpiOperation& it) {
      if (it.kind != Kind::other && &mpi.communicators[it.communicator] == &comm && !is_probe(it))
        operations.push_back(&it);
    };
    for (const MpiOperation& request : mpi.requests) add(request);
    for (const MpiCall& call : mpi.calls) {
      // The operations that other calls began are among the requests.
      for (const MpiOperation& operation : call.operations) {
        if (operation.call == call.call) add(operation);
      }
    }
    return operations;
  }

  const RankStates& states_;
  TagSearch search_;
  std::map<const Comm*, Inbox> inboxes_;
  std::map<const Comm*, std::map<int, Sends>> sends_;
  std::map<const SharedCommunicator*, std::map<int, std::vector<int>>> senders_;
};

}  // namespace ranklap::command
