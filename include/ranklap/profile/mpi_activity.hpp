// An MpiActivity is what the MPI wrappers tell the watchdog for a save. docs/profile-format.md
// describes the fields, under "mpi". All ranks are world ranks.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/units.hpp>
#include <ranklap/profile/fields.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

inline constexpr int mpi_any = -1;  // a wildcard, or no root

struct SteppedRange {
  int first = 0;
  int last = 0;
  int step = 1;
};

struct CollectiveCall {
  std::string call;
  int root = mpi_any;
  std::int64_t bytes = -1;  // of one rank's block; -1 if not known
};

struct PeerMessages {
  int rank = 0;
  int last_tag_sent = 0;
  std::uint32_t sent_tags = 0;  // sums of tag_checksum()
  std::uint32_t received_tags = 0;
  std::int64_t sent = 0;
  std::int64_t received = 0;
};

// Files and windows have their own sequences of collectives, so they are listed like communicators.
struct CommunicatorActivity {
  std::string id;  // the same on all members; empty if unknown
  std::string made_by;
  std::vector<SteppedRange> members;
  std::vector<SteppedRange> remote_members;
  std::int64_t collectives = 0;
  std::vector<CollectiveCall> last_collectives;  // the newest last
  std::vector<PeerMessages> peers;
  std::vector<int> tags;  // some of those that were sent last
  bool is_past_max_peers = false;
  bool has_uncounted_receive = false;
  bool has_freed_receive = false;  // which may still be posted
  bool is_freed = false;
};

struct MpiOperation {
  enum class Kind { other, receive, send, collective };

  Kind kind = Kind::other;
  std::string call;              // the call that began it
  std::size_t communicator = 0;  // an index; unused for the kind `other`
  int peer = mpi_any;
  int tag = mpi_any;
  // A collective's position in its sequence, or a send's among those to its peer, from 1.
  std::int64_t number = 0;
  bool is_large = false;  // a send that is too large for MPI to buffer
};

// An error that a call has returned to the program.
struct MpiError {
  std::string call;
  std::string text;
  std::int64_t calls_since = 0;
  std::string communicator;  // the id; this and the next are only for a collective
  std::int64_t number = 0;
};

struct MpiCall {
  int thread_id = 0;
  std::string call;
  bool needs_any = false;                // one of the operations is enough to end the call
  std::optional<Nanoseconds> polled_ns;  // only for a loop of polls
  std::vector<MpiOperation> operations;
};

// One of MPI's TCP sockets. Each end is "ADDRESS:PORT".
struct MpiSocket {
  enum class State { open, listening, retransmitting, connecting };  // The last two get no answer.

  State state = State::open;
  std::string local;
  std::string peer;
};

struct MpiActivity {
  enum class Phase { not_started, starting, running, finalising, finalised };
  enum class ThreadLevel { unknown, single, funneled, serialized, multiple };

  Phase phase = Phase::not_started;
  ThreadLevel thread_level = ThreadLevel::unknown;
  bool has_missed_calls = false;
  bool is_moving = false;  // a call began or ended during the save, so `calls` is empty
  Nanoseconds idle_ns = 0;
  // For this long, all calls have been on files or by an I/O library, with little time between.
  Nanoseconds io_ns = 0;
  Nanoseconds longest_io_ns = 0;  // of the earlier such stretches
  std::vector<CommunicatorActivity> communicators;
  std::vector<MpiOperation> requests;  // the active ones
  std::vector<MpiOperation> matched;   // the messages of MPI_Mprobe that await their MPI_Mrecv
  std::vector<MpiError> errors;        // the newest last
  std::vector<MpiCall> calls;
  std::vector<MpiSocket> sockets;

  bool any_thread_may_call() const {
    return thread_level != ThreadLevel::single && thread_level != ThreadLevel::funneled;
  }
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

inline constexpr std::array<std::string_view, 4> operation_kind_names = {"other", "receive", "send",
                                                                         "collective"};
inline constexpr std::array<std::string_view, 4> socket_state_names = {
    "open", "listening", "retransmitting", "connecting"};
inline constexpr std::array<std::string_view, 2> needs_names = {"all", "any"};
inline constexpr std::array<std::string_view, 5> mpi_phase_names = {
    "not started", "starting", "running", "finalising", "finalised"};
inline constexpr std::array<std::string_view, 5> thread_level_names = {"", "single", "funneled",
                                                                       "serialized", "multiple"};

template <class Field>
void list_fields(const Field& field, Type<SteppedRange>) {
  field(&SteppedRange::first, {"first"});
  field(&SteppedRange::last, {"last"});
  field(&SteppedRange::step, {"step", as::positive});
}

template <>
inline constexpr bool is_row<SteppedRange> = true;

template <class Field>
void list_fields(const Field& field, Type<CollectiveCall>) {
  field(&CollectiveCall::call, {"call", as::required});
  field(&CollectiveCall::root, {"root", as::sparse | as::or_none});
  field(&CollectiveCall::bytes, {"bytes", as::sparse | as::or_none});
}

template <class Field>
void list_fields(const Field& field, Type<PeerMessages>) {
  field(&PeerMessages::rank, {"rank"});
  field(&PeerMessages::sent, {"sent"});
  field(&PeerMessages::received, {"received"});
  field(&PeerMessages::last_tag_sent, {"last_tag_sent", as::any_sign});
  field(&PeerMessages::sent_tags, {"sent_tags"});
  field(&PeerMessages::received_tags, {"received_tags"});
}

template <>
inline constexpr bool is_row<PeerMessages> = true;

inline int key_of(const PeerMessages& peer, Key) { return peer.rank; }

template <class Field>
void list_fields(const Field& field, Type<CommunicatorActivity>) {
  field(&CommunicatorActivity::id, {"id", as::sparse});
  field(&CommunicatorActivity::made_by, {"made_by", as::sparse});
  field(&CommunicatorActivity::members, {"members", as::required});
  field(&CommunicatorActivity::remote_members, {"remote_members", as::sparse});
  field(&CommunicatorActivity::is_freed, {"freed", as::sparse});
  field(&CommunicatorActivity::collectives, {"collectives", as::required});
  field(&CommunicatorActivity::last_collectives, {"last_collectives", as::required});
  field(&CommunicatorActivity::peers, {"peers", as::required});
  field(&CommunicatorActivity::tags, {"tags", as::sparse | as::id});
  field(&CommunicatorActivity::is_past_max_peers, {"past_max_peers", as::sparse});
  field(&CommunicatorActivity::has_uncounted_receive, {"uncounted_receive", as::sparse});
  field(&CommunicatorActivity::has_freed_receive, {"freed_receive", as::sparse});
}

template <class Field>
void list_fields(const Field& field, Type<MpiOperation>) {
  field(&MpiOperation::kind, {"kind", as::required, operation_kind_names});
  field(&MpiOperation::communicator, {"communicator", as::required | as::with_previous});
  field(&MpiOperation::call, {"call", as::sparse});
  field(&MpiOperation::peer, {"peer", as::sparse | as::or_none});
  field(&MpiOperation::tag, {"tag", as::sparse | as::or_none | as::id});
  field(&MpiOperation::number, {"number", as::sparse});
  field(&MpiOperation::is_large, {"large", as::sparse});
}

template <class Field>
void list_fields(const Field& field, Type<MpiError>) {
  field(&MpiError::call, {"call", as::required});
  field(&MpiError::text, {"text"});
  field(&MpiError::calls_since, {"calls_since"});
  field(&MpiError::communicator, {"communicator_id", as::sparse});
  field(&MpiError::number, {"number", as::sparse});
}

template <class Field>
void list_fields(const Field& field, Type<MpiCall>) {
  field(&MpiCall::thread_id, {"thread_id", as::required | as::id});
  field(&MpiCall::call, {"call", as::required});
  field(&MpiCall::needs_any, {"needs", as::required, needs_names});
  field(&MpiCall::polled_ns, {"polled_ns"});
  field(&MpiCall::operations, {"operations", as::required | as::lines});
}

template <class Field>
void list_fields(const Field& field, Type<MpiSocket>) {
  field(&MpiSocket::state, {"state", as::required, socket_state_names});
  field(&MpiSocket::local, {"local", as::required});
  field(&MpiSocket::peer, {"peer", as::sparse});
}

template <class Field>
void list_fields(const Field& field, Type<MpiActivity>) {
  field(&MpiActivity::phase, {"phase", as::required, mpi_phase_names});
  field(&MpiActivity::thread_level, {"thread_level", as::sparse, thread_level_names});
  field(&MpiActivity::has_missed_calls, {"missed_calls", as::sparse});
  field(&MpiActivity::communicators, {"communicators", as::required | as::line | as::lines});
  field(&MpiActivity::requests, {"requests", as::required | as::line | as::lines});
  field(&MpiActivity::io_ns, {"io_ns", as::sparse});
  field(&MpiActivity::longest_io_ns, {"longest_io_ns", as::sparse});
  field(&MpiActivity::matched, {"matched", as::sparse});
  field(&MpiActivity::errors, {"errors", as::sparse});
  field(&MpiActivity::sockets, {"sockets", as::sparse | as::lines});
  field(&MpiActivity::is_moving, {"moving", as::sparse});
  field(&MpiActivity::idle_ns, {"idle_ns", as::without_previous});
  field(&MpiActivity::calls, {"calls", as::required | as::without_previous | as::line | as::lines});
}

}  // namespace detail
}  // namespace ranklap
