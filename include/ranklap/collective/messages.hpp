// What ranks say to each other in a flush, and what a rank remembers between flushes.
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

// The number in the messages of the flush inside MPI_Finalize, which no rank can skip.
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
    hello,     // to tree neighbours: this flush has begun
    offer,     // to a lower rank: I have data for you
    withdraw,  // the offer no longer stands
    ask,       // send it
    data,      // the only large message
    taken,     // the data is mine to answer for
    refused,   // I could not read it
    call,      // to a higher rank: offer what you have now
    done,      // to those whose data I took: the flush has ended so
    closed,    // to the missing: it was written without you
    spent,     // to the missing: it was a surplus one, so only its number is gone
  };

  // How a flush ended for a rank's data.
  enum class Fate {
    reported,  // it is in the flush's report
    saved,     // it is in a file in the job's folder
    surplus,   // the same, since the others had no such flush: see FlushHistory::jumps
  };

  Kind kind = Kind::hello;
  std::int64_t flush = 0;
  // Of data:
  RankSet ranks{};
  bool all_jumped = false;
  bool overdue = false;  // a deadline has passed, so ranks may have left their place in the tree
  std::string payload = version_prefix();
  // Of done:
  Fate fate = Fate::reported;
  int writer = 0;
  // Of both: the flush's number for people, which the final one needs.
  std::int64_t label = 0;

  int from = 0;  // not sent
};

template <class Archive>
void fields(Archive& archive, FlushMessage& m) {
  archive(m.kind, m.flush, m.ranks, m.all_jumped, m.overdue, m.payload, m.fate, m.writer, m.label);
}

inline std::optional<FlushMessage> read_message(const Message& letter) {
  FlushMessage message;
  if (!decode(letter.bytes, message) || message.kind > FlushMessage::Kind::spent ||
      message.fate > FlushMessage::Fate::surplus) {
    return std::nullopt;
  }
  message.from = letter.from;
  return message;
}

struct FlushHistory {
  std::int64_t last = 0;    // the number of this rank's last flush
  std::int64_t closed = 0;  // the highest that was written without it
  std::int64_t newest = 0;  // the highest that any message has named
  // How often it has gone on from a closed flush to the next within one call. If it was late and
  // had not skipped, it has a call too many, and will one day find nobody else in a flush.
  int jumps = 0;
  std::vector<FlushMessage> early;  // for flushes that it has yet to enter
};

}  // namespace ranklap::detail
