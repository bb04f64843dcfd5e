// Gathers the traces of many ranks into one file. The writer first aligns each rank's clock with
// its own, and then asks one rank after another for its lines, a piece at a time. Only the writer
// starts an exchange, so it never holds more than one piece. No rank waits longer than the timeout
// for a message.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/channels/channel.hpp>
#include <ranklap/features/trace/alignment.hpp>
#include <ranklap/features/trace/output.hpp>
#include <ranklap/profile/codec.hpp>

namespace ranklap::detail {

// A TraceSource supplies one rank's events, on the writer and on the other ranks alike.
class TraceSource {
 public:
  // Appends the next lines. Returns false if they were the last.
  virtual bool append_piece(std::string& out, const TimeAxis& axis) = 0;
  virtual std::uint64_t events() const = 0;
  virtual std::uint64_t dropped() const = 0;
  virtual Ticks now() const = 0;

  std::string clock_id;  // equal on ranks that may be reading the same clock
  Ticks origin = 0;      // before all events
  double ns_per_tick = 1;

 protected:
  ~TraceSource() = default;
};

struct TraceMessage {
  enum class Kind {
    // The writer's requests. Each answer has the request's kind.
    describe,
    ping,
    piece,
    // These get no answer.
    keep_alive,  // the writer is busy with other ranks
    taken,       // the file is written, and has all of the receiver's events
    lost,        // the file lacks some of them
  };

  Kind kind = Kind::keep_alive;
  std::int64_t flush = 0;
  Ticks ticks = 0;  // the clock's origin, or its reading in answer to a ping
  ClockSync clock_sync = {};
  TimeAxis axis = {};
  bool last = false;
  std::uint64_t events = 0;  // in all pieces so far
  std::uint64_t dropped = 0;
  std::string text = {};  // the clock's id, or lines of the trace
};

template <class Archive>
void fields(Archive& archive, TraceMessage& m) {
  archive(m.kind, m.flush, m.ticks, m.clock_sync.entered, m.clock_sync.left, m.axis.anchor,
          m.axis.anchor_ns, m.axis.ns_per_tick, m.last, m.events, m.dropped, m.text);
}

// Returns that rank's next message for this flush, if one has arrived.
inline std::optional<TraceMessage> receive_from(Transport& transport, int rank,
                                                std::int64_t flush) {
  while (const std::optional<Message> message = transport.receive()) {
    TraceMessage decoded;
    if (message->from == rank && decode(message->bytes, decoded) && decoded.flush == flush)
      return decoded;
  }
  return std::nullopt;
}

enum class GatherResult { taken, lost, unanswered };

// Answers the writer, and returns what became of this rank's events.
inline GatherResult serve_trace(const Participants& participants, std::int64_t flush,
                                TraceSource& source) {
  using Kind = TraceMessage::Kind;
  Transport& transport = participants.transport;
  for (Nanoseconds last_message = transport.now();;) {
    const std::optional<TraceMessage> request = receive_from(transport, participants.writer, flush);
    if (!request) {
      if (transport.now() - last_message >= participants.timeout) return GatherResult::unanswered;
      transport.idle();
      continue;
    }
    if (request->kind >= Kind::taken) {
      return request->kind == Kind::taken ? GatherResult::taken : GatherResult::lost;
    }
    TraceMessage answer{request->kind, flush, source.now()};
    if (request->kind == Kind::describe) {
      answer.ticks = source.origin;
      answer.clock_sync = transport.clock_sync();
      answer.axis.ns_per_tick = source.ns_per_tick;
      answer.text = source.clock_id;
    } else if (request->kind == Kind::piece) {
      answer.last = !source.append_piece(answer.text, request->axis);
      answer.events = source.events();
      answer.dropped = source.dropped();
    }
    if (request->kind != Kind::keep_alive) transport.send(participants.writer, encode(answer));
    last_message = transport.now();
  }
}

class TraceGatherer {
 public:
  // Only the ranks in `wanted` (the option ranks) are asked. `metadata` receives their totals.
  TraceGatherer(const Participants& participants, std::int64_t flush, TraceSource& own,
                const Ranges& wanted, TraceMetadata& metadata)
      : participants_(participants),
        transport_(participants.transport),
        flush_(flush),
        own_(own),
        metadata_(metadata) {
    for (int rank = 0; rank < transport_.size(); ++rank) {
      const bool present =
          std::binary_search(participants.present.begin(), participants.present.end(), rank);
      if (wanted.spans.empty() || wanted.contains(transport_.world_rank(rank))) {
        peers_.push_back({rank, present});
      }
    }
  }

  // Writes all but the trace's tail to `output`. Returns the trace's time at own.origin.
  double gather(TraceOutput& output) {
    constexpr double read_error_ns = 100;  // A processor may reorder a read of its counter.
    const TimeAxis own_axis{own_.origin, 0, own_.ns_per_tick};
    double earliest = 0;
    double error = 0;
    for (Peer& peer : peers_) {
      peer.alignment.axis = own_axis;
      if (peer.responsive && peer.rank != transport_.rank()) align_clock(peer, own_axis);
      if (!peer.responsive) continue;
      earliest = std::min(earliest, peer.origin_ns);
      error = std::max(error, peer.alignment.error_ns);
    }
    metadata_.clock_error_ns = static_cast<Nanoseconds>(std::min(2 * error + read_error_ns, 1e18));
    for (Peer& peer : peers_) {
      peer.alignment.axis.anchor_ns -= earliest;
      if (peer.responsive) copy_events(peer, output);
      (peer.responsive ? metadata_.ranks : metadata_.missing_ranks)
          .push_back(transport_.world_rank(peer.rank));
    }
    sort_values(metadata_.ranks);
    sort_values(metadata_.missing_ranks);
    return -earliest;
  }

  // Tells each other rank whether its events were written, which ends its wait.
  void send_results(bool written) {
    for (const int rank : participants_.present) {
      const bool has_all = std::binary_search(metadata_.ranks.begin(), metadata_.ranks.end(),
                                              transport_.world_rank(rank));
      if (rank != transport_.rank()) send(rank, {written && has_all ? Kind::taken : Kind::lost});
    }
  }

 private:
  using Kind = TraceMessage::Kind;

  struct Peer {
    int rank;
    bool responsive;  // present, and has answered every request so far
    Alignment alignment = {};
    double origin_ns = 0;
  };

  void send(int to, TraceMessage message) {
    message.flush = flush_;
    transport_.send(to, encode(message));
  }

  // Keeps the waiting ranks from timing out, however long the file takes to write.
  void send_keep_alive() {
    if (transport_.now() - last_keep_alive_ < participants_.timeout / 4) return;
    for (const int rank : participants_.present) {
      if (rank != transport_.rank()) send(rank, {Kind::keep_alive});
    }
    last_keep_alive_ = transport_.now();
  }

  std::optional<TraceMessage> await(Peer& peer, Kind kind) {
    for (const Nanoseconds asked = transport_.now();; transport_.idle()) {
      std::optional<TraceMessage> answer = receive_from(transport_, peer.rank, flush_);
      send_keep_alive();
      if (answer && answer->kind == kind) return answer;
      if (transport_.now() - asked >= reply_timeout_) break;
    }
    // The timeout shrinks, so that many ranks that do not answer do not cost a whole one each.
    reply_timeout_ = std::max(reply_timeout_ / 4, participants_.timeout / 64);
    peer.responsive = false;
    return std::nullopt;
  }

  void align_clock(Peer& peer, const TimeAxis& own_axis) {
    constexpr int pings = 8;
    send(peer.rank, {Kind::describe});
    const std::optional<TraceMessage> description = await(peer, Kind::describe);
    if (!description) return;
    PingPong best;
    bool same_clock = description->text == own_.clock_id;
    for (int i = 0; i < (same_clock ? 1 : pings); ++i) {
      const Ticks sent = own_.now();
      send(peer.rank, {Kind::ping});
      const std::optional<TraceMessage> answer = await(peer, Kind::ping);
      if (!answer) return;
      const PingPong ping{sent, answer->ticks, own_.now()};
      same_clock = same_clock && ping.sent <= ping.theirs && ping.theirs <= ping.received;
      if (i == 0 || ping.received - ping.sent < best.received - best.sent) best = ping;
    }
    if (!same_clock) {
      peer.alignment = align(own_axis, transport_.clock_sync(), best, description->axis.ns_per_tick,
                             description->clock_sync);
    }
    peer.origin_ns = peer.alignment.axis.exact(description->ticks);
  }

  void copy_events(Peer& peer, TraceOutput& output) {
    TraceMessage request{Kind::piece};
    request.axis = peer.alignment.axis;
    TraceMessage piece;
    const bool is_own = peer.rank == transport_.rank();
    if (!is_own) send(peer.rank, request);
    while (!piece.last) {
      if (is_own) {
        piece.text.clear();
        piece.last = !own_.append_piece(piece.text, request.axis);
        piece.events = own_.events();
        piece.dropped = own_.dropped();
        send_keep_alive();
      } else if (std::optional<TraceMessage> answer = await(peer, Kind::piece)) {
        piece = std::move(*answer);
        if (!piece.last) send(peer.rank, request);  // The rank prepares the next piece meanwhile.
      } else {
        break;
      }
      output.write(piece.text);
    }
    metadata_.events += piece.events;
    if (piece.dropped > 0) {
      metadata_.dropped.emplace_back(transport_.world_rank(peer.rank),
                                     static_cast<std::int64_t>(piece.dropped));
    }
  }

  const Participants& participants_;
  Transport& transport_;
  const std::int64_t flush_;
  TraceSource& own_;
  TraceMetadata& metadata_;
  std::vector<Peer> peers_;
  Nanoseconds reply_timeout_ = participants_.timeout;
  Nanoseconds last_keep_alive_ = transport_.now();
};

}  // namespace ranklap::detail
