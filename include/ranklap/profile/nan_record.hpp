// Defines what mpi.nan adds to a profile: each rank's first NaN, and the counts from which the
// command tells which of them caused the others. It needs no clock that hosts agree on for that.
#pragma once

#include <ranklap/profile/mpi_activity.hpp>
#include <ranklap/profile/samples.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A rank had sent this many messages to the peer, or entered this many collectives, before its NaN.
struct CleanCount {
  std::uint64_t communicator = 0;
  int peer = mpi_any;
  std::uint64_t count = 0;
};

struct NanEvent {
  // The last two are the results of a sum, and of another reduction that computes new numbers.
  enum class Kind { sent, received, summed, reduced };

  int rank = 0;
  std::string host;
  std::int64_t unix_ns = 0;
  Kind kind = Kind::sent;
  std::string call;
  std::string place;  // "model+0x1a2b", which the command turns into a line
  CodeAddress address;
  std::uint64_t calls = 0;  // from that place, with this one
  std::string region;
  std::string loop;  // the outermost open one
  std::int64_t iteration = 0;
  bool follows_unchecked = false;  // the rank had received data that was not checked
  std::vector<CleanCount> clean;
  std::vector<SteppedRange> senders;  // this and the rest are for a NaN that came to the rank
  std::uint64_t communicator = 0;
  bool is_collective = false;
  std::uint64_t number = 0;  // its place among those collectives or that sender's messages, or 0
};

struct NanRecord {
  std::vector<int> checked_ranks;   // all that they sent was checked
  std::vector<int> infinite_ranks;  // they gave a sum an infinity, or nearly one
  std::vector<NanEvent> events;
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

inline constexpr std::array<std::string_view, 4> nan_kind_names = {"sent", "received", "summed",
                                                                   "reduced"};

template <class Field>
void list_fields(const Field& field, Type<CleanCount>) {
  field(&CleanCount::communicator, {"communicator", as::hex});
  field(&CleanCount::peer, {"peer", as::any_sign});
  field(&CleanCount::count, {"count"});
}

template <>
inline constexpr bool is_row<CleanCount> = true;

template <class Field>
void list_fields(const Field& field, Type<NanEvent>) {
  field(&NanEvent::rank, {"rank", as::required | as::rank}, by::key);
  field(&NanEvent::host, {"host"}, by::key);
  field(&NanEvent::unix_ns, {"unix_ns", as::any_sign}, by::key);
  field(&NanEvent::kind, {"kind", as::required, nan_kind_names}, by::key);
  field(&NanEvent::call, {"call", as::required}, by::key);
  field(&NanEvent::place, {"place", as::sparse}, by::key);
  field(&NanEvent::address, {"address", as::with_previous}, by::key);
  field(&NanEvent::calls, {"calls", as::sparse}, by::key);
  field(&NanEvent::region, {"region", as::sparse}, by::key);
  field(&NanEvent::loop, {"loop", as::sparse}, by::key);
  field(&NanEvent::iteration, {"iteration", as::with_previous | as::any_sign}, by::key);
  field(&NanEvent::follows_unchecked, {"follows_unchecked", as::sparse}, by::key);
  field(&NanEvent::clean, {"clean", as::sparse}, by::key);
  field(&NanEvent::senders, {"senders", as::sparse}, by::key);
  field(&NanEvent::communicator, {"communicator", as::with_previous | as::hex}, by::key);
  field(&NanEvent::is_collective, {"collective", as::sparse}, by::key);
  field(&NanEvent::number, {"number", as::sparse}, by::key);
}

inline int key_of(const NanEvent& event, Key) { return event.rank; }

template <class Field>
void list_fields(const Field& field, Type<NanRecord>) {
  field(&NanRecord::checked_ranks, {"checked_ranks", as::rank}, by::parts);
  field(&NanRecord::infinite_ranks, {"infinite_ranks", as::sparse | as::rank}, by::parts);
  field(&NanRecord::events, {"events", as::lines}, by::parts);
}

inline bool is_empty(const NanRecord& record, const JsonField& /*field*/) {
  return record.checked_ranks.empty() && record.infinite_ranks.empty() && record.events.empty();
}

}  // namespace detail
}  // namespace ranklap
