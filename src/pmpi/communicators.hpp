// Keeps a record of each communicator, file and window for the watchdog: its identity, its sequence
// of collectives, and the messages to and from each peer. Threads count in a record without a lock.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <ranklap/base/tag_checksum.hpp>

#include "handle_table.hpp"
#include "world_ranks.hpp"

namespace ranklap::detail {

// Calls may overlap under MPI_THREAD_MULTIPLE, and until MPI has told its thread level.
RANKLAP_DETAIL_LOCAL inline bool calls_may_overlap = true;

// Adds to a counter that the watchdog reads.
template <class Number>
inline void add_to_counter(Number& counter, Number amount) noexcept {
  if (!relaxed(calls_may_overlap)) return set_relaxed(counter, relaxed(counter) + amount);
  __atomic_add_fetch(&counter, amount, __ATOMIC_RELAXED);
}

RANKLAP_DETAIL_LOCAL inline std::uint32_t max_peers = 256;  // a watchdog's mpi.max_peers

struct PeerCounts {
  int rank_plus_one;  // 0 in a free slot
  int last_tag_sent;
  std::uint32_t sent_tags;  // a sum of tag_checksum(), as is the next
  std::uint32_t received_tags;
  std::uint64_t sent;
  std::uint64_t received;
};

// Records are reused but never freed, so a pointer to one stays valid.
struct Communicator {
  struct Collective {
    const char* call;
    int root;
    std::int64_t bytes;
  };

  // Returns the collective's position in the sequence, counted from 1.
  std::uint64_t enter_collective(const char* call, int root, std::int64_t bytes) noexcept {
    // MPI forbids two threads to enter collectives on one communicator at once.
    const std::uint64_t before = relaxed(collectives);
    Collective& last = last_collectives[before % last_collectives.size()];
    set_relaxed(last.call, call);
    set_relaxed(last.root, root);
    set_relaxed(last.bytes, bytes);
    release(collectives, before + 1);  // publishes the stores above
    return before + 1;
  }

  // Returns the message's position among those to that rank, or 0 if they are not counted.
  [[gnu::always_inline]] std::uint64_t count_sent(int rank, int tag) noexcept {
    PeerCounts* const peer = counts_of(rank);
    if (peer == nullptr) return 0;
    const auto unsigned_tag = static_cast<std::uint32_t>(tag);
    set_relaxed(tags_plus_one[unsigned_tag % tag_slots], unsigned_tag + 1);
    set_relaxed(peer->last_tag_sent, tag);
    add_to_counter(peer->sent_tags, tag_checksum(tag));
    add_to_counter<std::uint64_t>(peer->sent, 1);
    return relaxed(peer->sent);
  }

  [[gnu::always_inline]] void count_received(int rank, int tag) noexcept {
    PeerCounts* const peer = counts_of(rank);
    if (peer == nullptr) return;
    add_to_counter(peer->received_tags, tag_checksum(tag));
    add_to_counter<std::uint64_t>(peer->received, 1);
  }

  template <class Visit>
  void for_each_peer(const Visit& visit) const {
    const PeerCounts* const table = acquire(peers);
    for (std::uint32_t slot = 0; table != nullptr && slot < peer_slots; ++slot) {
      if (const int found = relaxed(table[slot].rank_plus_one)) visit(found - 1, table[slot]);
    }
  }

  std::uint64_t id;          // the same on all members; 0 if unknown
  std::uint32_t generation;  // changes when the record is reused
  int peer_group_size;
  const char* made_by;
  std::shared_ptr<const Members> members;  // under the lock of Communicators, as is the next
  bool is_freed;
  bool is_past_max_peers;
  bool has_uncounted_receive;
  bool has_freed_receive;

  // The command tries these tags on the checksums. A prime keeps tags with any usual step apart.
  static constexpr std::uint32_t tag_slots = 31;
  std::array<std::uint32_t, tag_slots> tags_plus_one;

  std::uint64_t collectives;
  std::array<Collective, 8> last_collectives;

  // The program has probed for this without waiting, in that period without progress.
  std::uint32_t probed_in_period;
  int probed_source;
  int probed_tag;

  // The first message makes this hash table, which is at most half full.
  PeerCounts* peers;
  std::uint32_t peer_slots;
  std::uint32_t peer_count;

 private:
  // Returns the slot of that rank, or else the free slot where it belongs.
  PeerCounts* slot_in(PeerCounts* table, int rank) const noexcept {
    std::uint32_t slot = static_cast<std::uint32_t>(rank) * 0x9e3779b1U;
    for (slot ^= slot >> 16U;; ++slot) {
      PeerCounts* const peer = &table[slot & (peer_slots - 1)];
      const int found = relaxed(peer->rank_plus_one);
      if (found == rank + 1 || found == 0) return peer;
    }
  }

  [[gnu::always_inline]] PeerCounts* counts_of(int rank) noexcept {
    if (rank < 0 || rank >= relaxed(peer_group_size)) return nullptr;
    if (PeerCounts* const table = acquire(peers)) {
      PeerCounts* const peer = slot_in(table, rank);
      if (relaxed(peer->rank_plus_one) == rank + 1) return peer;
    }
    return relaxed(is_past_max_peers) ? nullptr : add_peer(rank);
  }

  [[gnu::noinline]] PeerCounts* add_peer(int rank) noexcept {
    const Lock lock{peers_mutex_};
    const auto most = std::min(relaxed(max_peers), static_cast<std::uint32_t>(peer_group_size));
    if (peers == nullptr) {
      for (peer_slots = 2; peer_slots / 2 < most;) peer_slots *= 2;
      release(peers, watch_memory.make<PeerCounts>(peer_slots));  // publishes peer_slots
    }
    PeerCounts* const peer = peers == nullptr ? nullptr : slot_in(peers, rank);
    if (peer != nullptr && peer->rank_plus_one != 0) return peer;
    if (peer == nullptr || peer_count >= std::min(most, peer_slots / 2)) {
      set_relaxed(is_past_max_peers, true);
      return nullptr;
    }
    ++peer_count;
    set_relaxed(peer->rank_plus_one, rank + 1);
    return peer;
  }

  Mutex peers_mutex_;
};

// Maps the handles of communicators, files and windows to their records.
RANKLAP_DETAIL_LOCAL inline HandleTable<Communicator*, 8> communicator_handles;

inline Communicator* find_communicator(Word handle) noexcept {
  Communicator* const* const entry = communicator_handles.find(handle);
  return entry == nullptr ? nullptr : acquire(*entry);
}

// Communicators makes and retires the records. Its lock is never held during an MPI call.
class Communicators {
 public:
  // Counts the members' memory for as long as some record has them.
  static std::shared_ptr<const Members> share(Members members) {
    const std::size_t bytes =
        sizeof members +
        (members.local.ranges.size() + members.remote.ranges.size()) * sizeof(RankList::Range);
    if (!watch_memory.take(bytes)) return nullptr;
    return {new Members{std::move(members)}, [bytes](const Members* unused) {
              watch_memory.give_back(bytes);
              delete unused;
            }};
  }

  // Returns null if memory has run out.
  Communicator* add(Word handle, std::uint64_t id, const char* made_by,
                    std::shared_ptr<const Members> members) {
    const Lock lock{mutex};
    retire(handle);
    Communicator** const entry = communicator_handles.find_or_add(handle);
    Communicator* const record = entry != nullptr && members ? unused_record() : nullptr;
    if (record == nullptr) return nullptr;
    record->id = members->has_other_launch || members->local.size == 0 ? 0 : id;
    record->made_by = made_by;
    // A table that is too small for the record's new use is left behind. Each is twice the last.
    const auto peers = static_cast<std::uint32_t>(members->peers().size);
    if (record->peer_slots / 2 < std::min(peers, relaxed(max_peers)))
      release<PeerCounts*>(record->peers, nullptr);
    set_relaxed(record->peer_group_size, members->peers().size);
    record->members = std::move(members);
    release(*entry, record);  // pairs with the acquire in find_communicator()
    return record;
  }

  void change_handle(Word from, Word to) {
    const Lock lock{mutex};
    retire(to);
    Communicator** const entry = communicator_handles.find_or_add(to);
    if (entry == nullptr || find_communicator(from) == nullptr) return retire(from);
    release(*entry, find_communicator(from));
    release<Communicator*>(*communicator_handles.find(from), nullptr);
  }

  // Other ranks may still be waiting on a communicator that this rank has freed, so the last few
  // stay in the saves.
  void retire(Word handle) {
    const Lock lock{mutex};
    Communicator* const record = find_communicator(handle);
    if (record == nullptr) return;
    release<Communicator*>(*communicator_handles.find(handle), nullptr);
    record->is_freed = true;
    freed_.push_back(record);
  }

  // Returns an id for a communicator that no collective on one parent has made. Its members make
  // those with the same `key` in the same order.
  std::uint64_t next_id_for(std::uint64_t key) {
    constexpr std::size_t entry_size = 64;
    const Lock lock{mutex};
    if (made_.count(key) == 0 && !watch_memory.take(entry_size)) return 0;
    return mix_into(key, ++made_[key]);
  }

  // Visits the records that a save holds. The caller has the lock.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const auto kept = freed_.end() - static_cast<long>(std::min(freed_.size(), kept_freed));
    for (auto record = kept; record != freed_.end(); ++record) visit(**record);
    for (Communicator* record : records_) {
      if (!record->is_freed) visit(*record);
    }
  }

  Mutex mutex;

 private:
  static constexpr std::size_t kept_freed = 8;

  Communicator* unused_record() {
    if (freed_.size() <= kept_freed) {
      auto* const record = watch_memory.make<Communicator>();
      if (record == nullptr) return nullptr;
      return records_.emplace_back(record);
    }
    Communicator* const record = freed_.front();
    freed_.pop_front();
    set_relaxed(record->generation, record->generation + 1);
    record->is_freed = record->is_past_max_peers = record->has_uncounted_receive = false;
    record->has_freed_receive = false;
    record->tags_plus_one = {};
    record->collectives = record->probed_in_period = record->peer_count = 0;
    if (record->peers != nullptr) std::fill_n(record->peers, record->peer_slots, PeerCounts{});
    return record;
  }

  std::vector<Communicator*> records_;
  std::deque<Communicator*> freed_;  // oldest first
  std::map<std::uint64_t, std::uint64_t> made_;
};

RANKLAP_DETAIL_LOCAL inline Communicators& communicators() {
  static Communicators& instance = *new Communicators;
  return instance;
}

}  // namespace ranklap::detail
