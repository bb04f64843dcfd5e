// Defines the messages of a collective flush, and what a rank remembers between flushes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/collective/rank_set.hpp>
#include <ranklap/collective/transport.hpp>
#include <ranklap/profile/codec.hpp>

namespace ranklap::detail {

// This is the number of the flush inside MPI_Finalize, which no rank can skip.
inline constexpr std::int64_t final_flush = INT64_MAX;

// Every message carries the codec_version of its sender, or for data the version it is encoded in.
// Ranks of ranklap 0.1 refuse a message with any further field, and wait in MPI_Finalize until they
// have heard from everyone. So the version is at the start of `payload`, which they read only in
// data, behind two bytes that their own data never starts with. No mark means version 1.
inline constexpr std::string_view version_mark{"\x80\x00", 2};

inline std::string version_prefix(int version = codec_version) {
  return version == 1 ? "" : std::string{version_mark} + static_cast<char>(version);
}

struct VersionedBytes {
  int version;
  std::string_view bytes;
};

inline VersionedBytes split_version(std::string_view payload) {
  const std::size_t size = version_mark.size();
  if (payload.size() <= size || !starts_with(payload, version_mark)) return {1, payload};
  return {static_cast<unsigned char>(payload[size]), payload.substr(size + 1)};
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

  // This says where a rank's data went at the end of a flush.
  enum class DataStatus {
    reported,     // It is in the flush's report.
    saved,        // It is in a file in the job's folder.
    extra_flush,  // It is in such a file, as other ranks had no such flush (FlushHistory::skips).
  };

  Kind kind = Kind::hello;
  std::int64_t flush = 0;
  // A data message uses these:
  RankSet ranks{};
  bool all_skipped = false;
  bool overdue = false;  // A deadline has passed, so ranks may have sent data outside the tree.
  std::string payload = version_prefix();
  // A done message uses these:
  DataStatus status = DataStatus::reported;
  int writer = 0;
  // Both use this. It is the flush's number as users see it, which differs in the final flush.
  // An offer has the size of its data here, and an ask the size to shorten the data to. In both, 0
  // means none, which is what ranklap 0.1 sends.
  std::int64_t label = 0;

  int from = 0;  // The receiver fills this in; it is not sent.
};

template <class Archive>
void fields(Archive& archive, FlushMessage& m) {
  archive(m.kind, m.flush, m.ranks, m.all_skipped, m.overdue, m.payload, m.status, m.writer,
          m.label);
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
  std::int64_t last = 0;    // This is the number of this rank's last flush.
  std::int64_t closed = 0;  // This is the highest flush that was written without this rank.
  std::int64_t newest = 0;  // This is the highest flush that any message has named.
  // This counts how often the rank has skipped from a closed flush to the next within one call. If
  // it was only late, it now has one call too many, and will later find no other rank in a flush.
  int skips = 0;
  std::vector<FlushMessage> early;  // These are for flushes that the rank has yet to enter.
};

}  // namespace ranklap::detail
