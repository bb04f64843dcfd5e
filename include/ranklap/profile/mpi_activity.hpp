// An MpiActivity is the member "mpi" of a watchdog's save, as the command reads it. The MPI
// wrappers write that member themselves. docs/profile-format.md describes the fields. All ranks are
// world ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/base/units.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// This stands for a wildcard, or for no root.
inline constexpr int mpi_any = -1;

struct SteppedRange {
  int first = 0;
  int last = 0;
  int step = 1;
};

struct CollectiveCall {
  std::string call;
  int root = mpi_any;
};

struct PeerMessages {
  int rank = 0;
  int last_tag_sent = 0;
  std::uint32_t sent_tags = 0;  // These two are sums of tag_checksum().
  std::uint32_t received_tags = 0;
  std::int64_t sent = 0;
  std::int64_t received = 0;
};

// Files and windows have their own sequences of collectives, so they are listed like communicators.
struct CommunicatorActivity {
  std::string id;  // All members have the same id. It is empty if it is not known.
  std::string made_by;
  std::vector<SteppedRange> members;
  std::vector<SteppedRange> remote_members;
  std::int64_t collectives = 0;
  std::vector<CollectiveCall> last_collectives;  // The newest comes last.
  std::vector<PeerMessages> peers;               // They are sorted by rank.
  bool is_past_max_peers = false;
  bool has_uncounted_receive = false;
};

struct MpiOperation {
  enum class Kind { other, receive, send, collective };

  Kind kind = Kind::other;
  std::string call;              // This is the call that began it.
  std::size_t communicator = 0;  // It is an index, and means nothing for the kind `other`.
  int peer = mpi_any;
  int tag = mpi_any;
  std::int64_t number = 0;  // This is a collective's position in its sequence, counted from 1.
};

struct MpiCall {
  int thread_id = 0;
  std::string call;
  bool needs_any = false;                // One of the operations is enough to end the call.
  std::optional<Nanoseconds> polled_ns;  // Only a loop of polls has this.
  std::vector<MpiOperation> operations;
};

struct MpiActivity {
  enum class Phase { not_started, starting, running, finalising, finalised };

  Phase phase = Phase::not_started;
  bool any_thread_may_call = true;  // The thread level is serialized, multiple or not known.
  bool has_missed_calls = false;
  bool is_moving = false;  // A call began or ended during the save, so `calls` is empty.
  Nanoseconds idle_ns = 0;
  std::vector<CommunicatorActivity> communicators;
  std::vector<MpiOperation> requests;  // These are the active ones.
  std::vector<MpiCall> calls;
};

}  // namespace RANKLAP_DETAIL_ABI
}  // namespace ranklap
