// One trace file from many ranks. The writer first sets each rank's clock against its own, and
// then asks one rank after another for its lines, a piece at a time. Only the writer starts an
// exchange, so it never holds more than a piece; and no rank waits for longer than the timeout
// without a letter from the other.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/channels/channel.hpp>
#include <ranklap/channels/event_trace/alignment.hpp>
#include <ranklap/output/trace_output.hpp>
#include <ranklap/profile/codec.hpp>

namespace ranklap::detail {

// One rank's side of it, whether or not it is the writer.
class TraceSource {
 public:
  // Appends the next lines. False if these were the last.
  virtual bool append_piece(std::string& out, const TimeAxis& axis) = 0;
  virtual std::uint64_t events() const = 0;
  virtual std::uint64_t dropped() const = 0;
  virtual Ticks now() const = 0;

  std::string clock_id;  // ranks with the same one may be reading the same clock
  Ticks origin = 0;      // no event starts before it
  double ns_per_tick = 1;

 protected:
  ~TraceSource() = default;
};

struct TraceMessage {
  enum class Kind {
    describe,  // the writer's three requests, each answered with a letter of the same kind
    echo,
    piece,
    wait,   // the writer is busy with others; this and the next two get no answer
    taken,  // the file is written, with all of your events
    lost,   // it is not
  };

  Kind kind = Kind::wait;
  std::int64_t flush = 0;
  Ticks ticks = 0;  // the origin, or the time of an echo
  ClockSync clock_sync = {};
  TimeAxis axis = {};
  bool last = false;
  std::uint64_t events = 0;  // so far
  std::uint64_t dropped = 0;
  std::string text = {};  // the clock's id, or lines
};

template <class Archive>
void fields(Archive& archive, TraceMessage& l) {
  archive(l.kind, l.flush, l.ticks, l.clock_sync.entered, l.clock_sync.left, l.axis.anchor,
          l.axis.anchor_ns, l.axis.ns_per_tick, l.last, l.events, l.dropped, l.text);
}

// The next letter of this flush from that rank, if one has come.
inline std::optional<TraceMessage> receive_from(Transport& transport, int rank,
                                                std::int64_t flush) {
  while (const std::optional<Message> letter = transport.receive()) {
    TraceMessage read;
    if (letter->from == rank && decode(letter->bytes, read) && read.flush == flush) return read;
  }
  return std::nullopt;
}

enum class Delivery { taken, lost, unanswered };

// Answers the writer, and returns what became of this rank's events.
inline Delivery serve_trace(const Gathering& gathering, std::int64_t flush, TraceSource& source) {
  using Kind = TraceMessage::Kind;
  Transport& transport = gathering.transport;
  for (Nanoseconds heard = transport.now();;) {
    const std::optional<TraceMessage> request = receive_from(transport, gathering.writer, flush);
    if (!request) {
      if (transport.now() - heard >= gathering.timeout) return Delivery::unanswered;
      transport.idle();
      continue;
    }
    if (request->kind >= Kind::taken) {
      return request->kind == Kind::taken ? Delivery::taken : Delivery::lost;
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
    if (request->kind != Kind::wait) transport.send(gathering.writer, encode(answer));
    heard = transport.now();
  }
}

class TraceGatherer {
 public:
  // `wanted` is ranks=; the others are not asked. `facts` gets all that comes from the ranks.
  TraceGatherer(const Gathering& gathering, std::int64_t flush, TraceSource& own,
                const Ranges& wanted, TraceFacts& facts)
      : gathering_(gathering),
        transport_(gathering.transport),
        flush_(flush),
        own_(own),
        facts_(facts) {
    std::size_t next = 0;
    for (int rank = 0; rank < transport_.size(); ++rank) {
      const bool present = next < gathering.present.size() && gathering.present[next] == rank;
      next += present ? 1 : 0;
      if (wanted.spans.empty() || wanted.contains(transport_.world_rank(rank))) {
        members_.push_back({rank, present});
      }
    }
  }

  // Ends with everything but the tail in `output`. Returns the trace's time at own.origin.
  double gather(TraceOutput& output) {
    constexpr double read_error_ns = 100;  // a processor may read its counter a little out of turn
    const TimeAxis own_axis{own_.origin, 0, own_.ns_per_tick};
    double earliest = 0;
    double error = 0;
    for (Member& member : members_) {
      member.alignment.axis = own_axis;
      if (member.sound && member.rank != transport_.rank()) set_clock(member, own_axis);
      if (!member.sound) continue;
      earliest = std::min(earliest, member.origin_ns);
      error = std::max(error, member.alignment.error_ns);
    }
    facts_.clock_error_ns = static_cast<Nanoseconds>(std::min(2 * error + read_error_ns, 1e18));
    for (Member& member : members_) {
      member.alignment.axis.anchor_ns -= earliest;
      if (member.sound) copy_events(member, output);
      (member.sound ? facts_.ranks : facts_.missing_ranks)
          .push_back(transport_.world_rank(member.rank));
    }
    std::sort(facts_.ranks.begin(), facts_.ranks.end());
    std::sort(facts_.missing_ranks.begin(), facts_.missing_ranks.end());
    return -earliest;
  }

  // Lets the others go.
  void dismiss(bool written) {
    std::size_t next = 0;
    for (const int rank : gathering_.present) {
      while (next < members_.size() && members_[next].rank < rank) ++next;
      const bool has_all =
          next < members_.size() && members_[next].rank == rank && members_[next].sound;
      if (rank != transport_.rank()) send(rank, {written && has_all ? Kind::taken : Kind::lost});
    }
  }

 private:
  using Kind = TraceMessage::Kind;

  struct Member {
    int rank;
    bool sound;  // it is present, and has answered every request
    Alignment alignment = {};
    double origin_ns = 0;
  };

  void send(int to, TraceMessage letter) {
    letter.flush = flush_;
    transport_.send(to, encode(letter));
  }

  // However long the file takes, those who wait for their turn must not give up.
  void reassure() {
    if (transport_.now() - reassured_ < gathering_.timeout / 4) return;
    for (const int rank : gathering_.present) {
      if (rank != transport_.rank()) send(rank, {Kind::wait});
    }
    reassured_ = transport_.now();
  }

  std::optional<TraceMessage> await(Member& member, Kind kind) {
    for (const Nanoseconds asked = transport_.now();; transport_.idle()) {
      std::optional<TraceMessage> answer = receive_from(transport_, member.rank, flush_);
      reassure();
      if (answer && answer->kind == kind) return answer;
      if (transport_.now() - asked >= patience_) break;
    }
    // Many silent ranks must not cost a whole timeout each.
    patience_ = std::max(patience_ / 4, gathering_.timeout / 64);
    member.sound = false;
    return std::nullopt;
  }

  void set_clock(Member& member, const TimeAxis& own_axis) {
    constexpr int echoes = 8;
    send(member.rank, {Kind::describe});
    const std::optional<TraceMessage> about = await(member, Kind::describe);
    if (!about) return;
    Echo best;
    bool same_clock = about->text == own_.clock_id;
    for (int i = 0; i < (same_clock ? 1 : echoes); ++i) {
      const Ticks sent = own_.now();
      send(member.rank, {Kind::echo});
      const std::optional<TraceMessage> answer = await(member, Kind::echo);
      if (!answer) return;
      const Echo echo{sent, answer->ticks, own_.now()};
      same_clock = same_clock && echo.sent <= echo.theirs && echo.theirs <= echo.received;
      if (i == 0 || echo.received - echo.sent < best.received - best.sent) best = echo;
    }
    if (!same_clock) {
      member.alignment = align(own_axis, transport_.clock_sync(), best, about->axis.ns_per_tick,
                               about->clock_sync);
    }
    member.origin_ns = member.alignment.axis.exact(about->ticks);
  }

  void copy_events(Member& member, TraceOutput& output) {
    TraceMessage request{Kind::piece};
    request.axis = member.alignment.axis;
    TraceMessage piece;
    const bool is_own = member.rank == transport_.rank();
    if (!is_own) send(member.rank, request);
    while (!piece.last) {
      if (is_own) {
        piece.text.clear();
        piece.last = !own_.append_piece(piece.text, request.axis);
        piece.events = own_.events();
        piece.dropped = own_.dropped();
        reassure();
      } else if (std::optional<TraceMessage> answer = await(member, Kind::piece)) {
        piece = std::move(*answer);
        if (!piece.last) send(member.rank, request);  // it makes the next while this is written
      } else {
        break;
      }
      output.write(piece.text);
    }
    facts_.events += piece.events;
    if (piece.dropped > 0) {
      facts_.dropped.emplace_back(transport_.world_rank(member.rank),
                                  static_cast<std::int64_t>(piece.dropped));
    }
  }

  const Gathering& gathering_;
  Transport& transport_;
  const std::int64_t flush_;
  TraceSource& own_;
  TraceFacts& facts_;
  std::vector<Member> members_;
  Nanoseconds patience_ = gathering_.timeout;
  Nanoseconds reassured_ = transport_.now();
};

}  // namespace ranklap::detail
