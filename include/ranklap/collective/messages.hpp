// Defines the messages of a collective flush, and what a rank remembers between flushes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/runtime_table.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/version.hpp>
#include <ranklap/collective/rank_set.hpp>
#include <ranklap/collective/transport.hpp>
#include <ranklap/profile/codec.hpp>

namespace ranklap::detail {

// This is the number of the flush inside MPI_Finalize, which no rank can skip.
inline constexpr std::int64_t final_flush = INT64_MAX;

// Every payload begins with the sender's release, and only data of the same release is merged.
// Earlier releases refuse data that begins with the first two bytes.
inline std::string release_mark() {
  return concat({std::string_view{"\x80\x00", 2}, "ranklap ", RANKLAP_VERSION_MAJOR, ".",
                 RANKLAP_VERSION_MINOR, ".", RANKLAP_VERSION_PATCH, " ", table_version, ";"});
}

struct FlushMessage {
  enum class Kind {
    hello,        // Tells the sender's neighbours in the tree that this flush has begun.
    offer,        // Tells a lower rank that the sender has data for it.
    withdraw,     // Cancels an offer.
    ask,          // Accepts an offer, and asks for the data.
    data,         // Carries the data. It is the only large message.
    taken,        // Confirms that the data is merged, so the sender is now responsible for it.
    refused,      // Says that the sender could not merge the data.
    poll,         // Asks a higher rank to offer what it has now.
    done,         // Tells the ranks whose data the sender took how the flush ended.
    closed,       // Tells the missing ranks that the report was written without them.
    number_used,  // Tells the missing ranks that an extra flush has used up this number.
  };

  // At the end of a flush, a rank's data is:
  enum class DataStatus {
    reported,     // in the flush's report
    saved,        // in a file in the job's folder
    extra_flush,  // in such a file, as other ranks had no such flush (FlushHistory::skips)
  };

  Kind kind = Kind::hello;
  std::int64_t flush = 0;
  RankSet ranks{};           // data: the ranks that need no longer be awaited
  bool all_skipped = false;  // data
  bool overdue = false;      // data: a deadline has passed, so ranks may have left the tree
  std::string payload = release_mark();
  DataStatus status = DataStatus::reported;  // done
  int writer = 0;                            // done
  std::int64_t shown_flush =
      0;                      // data and done: the number that users see, also of the final flush
  std::size_t data_size = 0;  // offer
  std::size_t room = 0;       // ask: the size to shorten the data to, or 0

  int from = 0;  // not sent
};

// This list must never change. A rank of any release waits in MPI_Finalize until its data has been
// taken or refused, and drops a message that it cannot read.
template <class Archive>
void fields(Archive& archive, FlushMessage& m) {
  archive(m.kind, m.flush, m.ranks, m.all_skipped, m.overdue, m.payload, m.status, m.writer);
  if (m.kind == FlushMessage::Kind::offer) return archive(m.data_size);
  if (m.kind == FlushMessage::Kind::ask) return archive(m.room);
  archive(m.shown_flush);
}

inline std::optional<FlushMessage> read_message(const Message& received) {
  FlushMessage message;
  if (!decode(received.bytes, message) || message.kind > FlushMessage::Kind::number_used ||
      message.status > FlushMessage::DataStatus::extra_flush) {
    return std::nullopt;
  }
  message.from = received.from;
  return message;
}

struct FlushHistory {
  std::int64_t last = 0;    // the number of this rank's last flush
  std::int64_t closed = 0;  // the highest flush that was written without this rank
  std::int64_t newest = 0;  // the highest flush that any message has named
  // This counts how often the rank has skipped from a closed flush to the next within one call. If
  // it was only late, it now has one call too many, and will later find no other rank in a flush.
  int skips = 0;
  std::vector<FlushMessage> early;  // for flushes that the rank has yet to enter
};

}  // namespace ranklap::detail
