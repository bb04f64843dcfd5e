// Reduces all ranks' data to the lowest rank present, by a deadline. It knows nothing of MPI or of
// profiles. docs/mpi.md describes what a user sees.
//
// Data has one holder at a time and moves only to a lower rank, by the messages offer, ask, data
// and taken. So each rank's data ends in one file, whichever ranks are late. The exception is a
// sender that gets no answer in time: it saves data that the receiver may have merged too.
//  - Normally a rank offers to its parent in a binomial tree once it holds its subtree's data.
//  - At its deadline a holder *searches*: it offers to its ancestors, then to every lower rank.
//  - If none takes its data, it is the lowest rank present. It *polls* the higher ranks that it
//    lacks, top of the tree first, and those present offer at once. Then it writes the report, and
//    tells the missing ranks that the flush is *closed*, which means written without them.
//  - A rank that finds its flush closed cannot tell whether it is late for that one or has skipped
//    it and is early for the next. It waits for a message of the next, or else for its deadline.
//  - If it was only late and yet joins the next, it is one flush ahead. Its last call is then an
//    *extra flush*, which only such ranks attend. They save their data and write no report.
//  - A rank asks for only as much at once as it has memory for. If one offer alone is too large, it
//    asks for a shortened form.
//  - Data of another release is refused, and so saved by its sender.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/collective/messages.hpp>
#include <ranklap/collective/transport.hpp>

namespace ranklap::detail {

// A Payload is the data that is being reduced.
class Payload {
 public:
  virtual void pack(Encoder& encoder) const = 0;
  // Returns false, having merged nothing, if it cannot read the data.
  [[nodiscard]] virtual bool merge(Decoder& packed) = 0;

  // This is called on the lowest rank present. A provisional report lacks ranks that are still
  // awaited, and the whole report replaces it if they arrive.
  virtual void report(std::int64_t flush, bool provisional) = 0;
  // This is called on a rank that holds data which the report lacks.
  virtual void save(std::int64_t flush) = 0;

  // The other functions serve data that may not fit in memory. Sizes are in bytes.
  virtual std::size_t data_size() const { return 0; }
  // Returns how much of that size can be merged, for which it may shorten its own data.
  virtual std::size_t make_room_for(std::size_t size) { return size; }
  virtual void shorten_for_receiver(std::size_t /*room*/) {}

 protected:
  ~Payload() = default;
};

struct Outcome {
  std::int64_t flush = 0;
  int writer = -1;  // negative unless this rank knows that its data is in the report
};

// The subtree of a rank is the ranks from it up to, but not including, subtree_end.
inline int tree_parent(int rank) { return rank & (rank - 1); }
inline int subtree_end(int rank, int size) {
  return rank == 0 ? size : rank + std::min(rank & -rank, size - rank);
}

class Reduction {
 public:
  // until_complete is for the final flush, in MPI_Finalize. That flush waits for every rank, and a
  // deadline only brings a provisional report.
  enum class Mode { by_deadline, until_complete };

  Reduction(Transport& transport, FlushHistory& history, Payload& payload, Nanoseconds timeout,
            Mode mode)
      : transport_(transport),
        history_(history),
        payload_(payload),
        rank_(transport.rank()),
        size_(transport.size()),
        is_final_(mode == Mode::until_complete),
        timeout_(timeout),
        grace_(std::clamp<Nanoseconds>(timeout / 4, 100'000'000, 2'000'000'000)),
        deadline_(transport.now() + timeout),
        shown_number_(std::max(history.last, is_final_ ? history.closed : 0) + 1),
        number_(is_final_ ? final_flush : shown_number_),
        held_(rank_),
        merged_(rank_) {}

  // Does what can be done without waiting. Returns true once the flush is over for this rank. If
  // memory runs out for a large message, it throws, and may be called again.
  bool step() {
    while (stage_ != Stage::over) {
      if (!unread_) unread_ = transport_.receive();
      if (!unread_) break;
      std::optional<FlushMessage> message = read_message(*unread_);
      unread_.reset();
      if (message) dispatch(std::move(*message));
    }
    now_ = transport_.now();
    if (stage_ == Stage::holding && number_ <= history_.closed) leave_closed_flush();
    if (stage_ == Stage::entering) enter();
    if (stage_ == Stage::holding) advance_holding();
    if (stage_ == Stage::sent && !is_final_ &&
        now_ > std::max(deadline_, sent_at_ + reply_timeout())) {
      save(DataStatus::saved);  // Having the data in two files is better than losing it.
    }
    if (stage_ == Stage::taken && !is_final_ && now_ > deadline_ + 3 * grace_) stage_ = Stage::over;
    if (stage_ != Stage::over) return false;
    history_.last = shown_number_;
    return true;
  }

  Outcome run() {
    while (!step()) transport_.idle();
    return {shown_number_, writer_};
  }

  const RankSet& held() const { return held_; }
  const RankSet& merged() const { return merged_; }
  // Returns a rank of another release from which a message has come, if any.
  std::optional<int> rank_of_other_release() const { return other_release_; }

 private:
  using Kind = FlushMessage::Kind;
  using DataStatus = FlushMessage::DataStatus;
  // A rank finds out which flush it is in (entering), collects data (holding), waits for its
  // receiver to confirm the data (sent), and then waits to hear how the flush ended (taken).
  enum class Stage { entering, holding, sent, taken, over };
  static constexpr int no_rank = -1;

  // Returns how long an answer may take from a rank that is known to be in the flush.
  Nanoseconds reply_timeout() const { return 3'000'000'000 + 8 * grace_; }

  struct Request {
    Nanoseconds time;
    std::size_t size;
  };

  void send(int to, Kind kind, std::size_t room = 0) {
    FlushMessage message{kind, number_};
    message.data_size = payload_.data_size();
    message.room = room;
    transport_.send(to, encode(message));
  }

  void dispatch(FlushMessage message) {
    if (!starts_with(message.payload, mark_)) other_release_ = message.from;
    if (message.flush != final_flush) {
      history_.newest = std::max(history_.newest, message.flush);
      if (message.kind == Kind::closed) history_.closed = std::max(history_.closed, message.flush);
    }
    if (message.kind == Kind::number_used && message.flush >= number_ &&
        message.flush < final_flush - 1) {
      return renumber(message);
    }
    // These kinds (hello, closed and number_used) need nothing beyond the updates above.
    const bool is_notice = message.kind == Kind::hello || message.kind >= Kind::closed;
    if (message.flush < oldest_ || is_notice) return;
    if (message.flush > number_ || stage_ == Stage::entering) {
      history_.early.push_back(std::move(message));
    } else {
      handle(message);
    }
  }

  // Moves on to the next number, because another rank's extra flush has used this one. Ranks that
  // have not heard of that still use the old number, so messages with either are accepted.
  void renumber(const FlushMessage& number_used) {
    shown_number_ = number_ = number_used.flush + 1;
    polled_by_.erase(number_used.from);
    for (const int rank : offered_to_) send(rank, Kind::offer);
    for (FlushMessage& message : std::exchange(history_.early, {})) {
      if (message.from != number_used.from) dispatch(std::move(message));
    }
  }

  // Joins a flush. If this rank's own flush is closed, it joins a later one once it hears of one.
  void enter() {
    if (number_ <= history_.closed) {
      if (history_.newest <= history_.closed) {
        shown_number_ = number_ = history_.closed;
        if (now_ >= deadline_) save(DataStatus::saved);
        return;
      }
      oldest_ = shown_number_ = number_ = history_.newest;
      ++history_.skips;
    }
    stage_ = Stage::holding;
    oldest_ = std::max(oldest_, history_.closed + 1);
    all_skipped_ = history_.skips > 0;
    search_from_ = std::max(deadline_, now_);
    if (!is_final_) {
      if (rank_ > 0) send(tree_parent(rank_), Kind::hello);
      for (int step = 1; step < subtree_end(rank_, size_) - rank_; step *= 2)
        send(rank_ + step, Kind::hello);
    }
    for (FlushMessage& message : std::exchange(history_.early, {})) dispatch(std::move(message));
  }

  // Handles a flush that has been written without the data that this rank holds.
  void leave_closed_flush() {
    if (!held_.is_only(rank_) || !asked_.empty()) {
      if (!awaits_data()) save(DataStatus::saved);
      return;
    }
    withdraw_offers();
    if (receiver_ != no_rank) send(receiver_, Kind::withdraw);
    offers_from_.clear();
    polled_by_.clear();
    polled_.clear();
    receiver_ = no_rank;
    rounds_ = 0;
    stage_ = Stage::entering;
  }

  void handle(const FlushMessage& message) {
    const int from = message.from;
    switch (message.kind) {
      case Kind::offer:
        if (from > rank_) offers_from_[from] = std::min(message.data_size, SIZE_MAX >> 16U);
        break;
      case Kind::withdraw:
        offers_from_.erase(from);
        asked_.erase(from);
        break;
      case Kind::poll:
        if (from < rank_) polled_by_.insert(from);
        break;
      case Kind::ask:
        if (receiver_ == no_rank && offered_to_.erase(from) != 0) {
          receiver_ = from;
          receiver_room_ = message.room;
          withdraw_offers();
        }
        break;
      case Kind::data:
        receive_data(message);
        break;
      case Kind::taken:
        if (stage_ == Stage::sent && from == receiver_) stage_ = Stage::taken;
        break;
      case Kind::refused:
        if (stage_ == Stage::sent && from == receiver_) save(DataStatus::saved);
        break;
      case Kind::done:
        if (stage_ == Stage::taken && from == receiver_) {
          shown_number_ = message.shown_flush;
          end(message.status, message.writer);
        }
        break;
      default:
        break;
    }
  }

  void receive_data(const FlushMessage& data) {
    asked_.erase(data.from);
    const bool fits = stage_ == Stage::holding && data.ranks.is_valid_and_disjoint(held_, size_);
    if (fits) held_.add(data.ranks);  // Even if the data is unreadable, those ranks send no more.
    if (!fits || !merge(data.payload)) return send(data.from, Kind::refused);
    send(data.from, Kind::taken);
    senders_.push_back(data.from);
    all_skipped_ = all_skipped_ && data.all_skipped;
    overdue_ = overdue_ || data.overdue;
    shown_number_ = std::max(shown_number_, data.shown_flush);
    unreported_ = true;
  }

  bool merge(std::string_view packed) {
    if (!starts_with(packed, mark_)) return false;
    Decoder decoder{packed.substr(mark_.size())};
    RankSet ranks;
    decoder(ranks);
    if (!ranks.is_valid_and_disjoint(merged_, size_) || !payload_.merge(decoder)) return false;
    merged_.add(ranks);
    return true;
  }

  // Returns whether requested data is still to come, after dropping requests that have timed out.
  bool awaits_data() {
    for (auto each = asked_.begin(); each != asked_.end();) {
      each = !is_final_ && now_ > each->second.time + reply_timeout() ? asked_.erase(each)
                                                                      : std::next(each);
    }
    return !asked_.empty();
  }

  void advance_holding() {
    if (number_ <= history_.closed) return;
    if (receiver_ != no_rank) {
      if (!awaits_data()) send_data();
      return;
    }
    ask_for_offered_data();
    if (held_.covers(0, size_)) return report();
    if (rank_ > 0 && held_.covers(rank_, subtree_end(rank_, size_))) offer(tree_parent(rank_));
    for (const int rank : std::exchange(polled_by_, {})) offer(rank);

    if (overdue_ && rounds_ == 0) search_from_ = std::min(search_from_, now_);
    if (now_ < search_from_) return;
    if (!recover() || awaits_data() || !offers_from_.empty() || now_ < deadline_) return;
    if (!is_final_) return all_skipped_ ? save(DataStatus::extra_flush) : report();
    if (std::exchange(unreported_, false)) payload_.report(shown_number_, true);
    deadline_ = now_ + timeout_;
  }

  // An offer waits if there is no memory for it beside the data that is on its way.
  void ask_for_offered_data() {
    if (offers_from_.empty()) return;
    std::size_t awaited = 0;
    for (const auto& request : asked_) awaited += request.second.size;
    for (; !offers_from_.empty(); offers_from_.erase(offers_from_.begin())) {
      const auto [rank, size] = *offers_from_.begin();
      const std::size_t total = payload_.make_room_for(awaited + size);
      if (!asked_.empty() && total < awaited + size) return;
      const std::size_t room = total - awaited;
      send(rank, Kind::ask, room < size ? room : 0);
      asked_[rank] = {now_, room};
      awaited += room;
    }
  }

  // Looks for the other ranks after a deadline. It searches and then polls, in rounds, so that few
  // messages go to ranks whose data another rank holds already. Returns true once the last round
  // has had time for its answers.
  bool recover() {
    if (now_ < next_round_) return false;
    int levels = 1;
    while (levels < 31 && size_ > 1 << levels) ++levels;
    const int search_rounds = rank_ == 0 ? 0 : levels + 1;
    if (rounds_ >= search_rounds + levels) return true;
    overdue_ = is_final_;
    if (rounds_ < search_rounds) {
      search(rounds_);
    } else {
      poll();
    }
    ++rounds_;
    const bool last = rounds_ == search_rounds || rounds_ == search_rounds + levels;
    next_round_ = now_ + grace_ / 2 / (last ? 1 : levels + 1);
    return false;
  }

  // Offers to this rank's ancestors in round 0, and then to the lower ranks below 2^round.
  void search(int round) {
    if (round == 0) {
      for (int rank = rank_; rank > 0;) offer(rank = tree_parent(rank));
      return;
    }
    const auto end = static_cast<int>(std::min<std::int64_t>(std::int64_t{1} << round, rank_));
    for (int rank = 0; rank < end; ++rank) offer(rank);
  }

  // Polls down the tree, so a rank is polled one round after its parent, which may hold its data.
  void poll() {
    polled_.resize(static_cast<std::size_t>(size_));
    const auto is_covered = [&](int rank) {
      return rank <= rank_ || held_.has(rank) || polled_[static_cast<std::size_t>(rank)];
    };
    for (int rank = size_ - 1; rank > rank_; --rank) {
      if (is_covered(rank) || !is_covered(tree_parent(rank))) continue;
      polled_[static_cast<std::size_t>(rank)] = true;
      send(rank, Kind::poll);
    }
  }

  void offer(int to) {
    if (offered_to_.insert(to).second) send(to, Kind::offer);
  }

  void withdraw_offers() {
    for (const int rank : std::exchange(offered_to_, {})) send(rank, Kind::withdraw);
  }

  void send_data() {
    if (receiver_room_ != 0) payload_.shorten_for_receiver(receiver_room_);
    Encoder encoder;
    encoder.put_bytes(mark_);
    encoder(merged_);
    payload_.pack(encoder);
    FlushMessage data{Kind::data,   number_,  held_,
                      all_skipped_, overdue_, std::move(encoder).take()};
    data.shown_flush = shown_number_;
    transport_.send(receiver_, encode(data));
    stage_ = Stage::sent;
    sent_at_ = transport_.now();
  }

  void report() {
    payload_.report(shown_number_, false);
    notify_missing_ranks(Kind::closed);
    end(DataStatus::reported, rank_);
  }

  void notify_missing_ranks(Kind kind) {
    if (held_.covers(0, size_)) return;
    for (int rank = 0; rank < size_; ++rank) {
      if (!held_.has(rank)) send(rank, kind);
    }
  }

  void save(DataStatus status) {
    payload_.save(shown_number_);
    if (status == DataStatus::extra_flush) notify_missing_ranks(Kind::number_used);
    if (stage_ == Stage::holding && receiver_ != no_rank) send(receiver_, Kind::withdraw);
    end(status, no_rank);
  }

  void end(DataStatus status, int writer) {
    withdraw_offers();
    FlushMessage done{Kind::done, number_};
    done.status = status;
    done.writer = writer;
    done.shown_flush = shown_number_;
    for (const int rank : senders_) transport_.send(rank, encode(done));
    writer_ = writer;
    if (status == DataStatus::extra_flush) --history_.skips;
    stage_ = Stage::over;
  }

  Transport& transport_;
  FlushHistory& history_;
  Payload& payload_;
  const int rank_;
  const int size_;
  const bool is_final_;
  const Nanoseconds timeout_;
  const Nanoseconds grace_;  // the length of the search, and of the polling
  const std::string mark_ = release_mark();
  Nanoseconds deadline_;
  std::int64_t shown_number_;      // the flush's number as users see it
  std::int64_t number_;            // in messages: the same, or final_flush
  std::int64_t oldest_ = number_;  // messages with a lower number are stale

  Stage stage_ = Stage::entering;
  Nanoseconds now_ = 0;
  std::optional<Message> unread_;
  RankSet held_;    // the ranks whose data has come here
  RankSet merged_;  // those of them whose data was not refused on the way
  std::optional<int> other_release_;
  bool all_skipped_ = false;  // every rank in held_ has skipped a flush (FlushHistory::skips)
  bool overdue_ = false;      // in the final flush, a rank in held_ has begun to search or poll
  bool unreported_ = true;    // no provisional report has shown all the data
  std::map<int, std::size_t> offers_from_;  // higher ranks yet to be asked, with their sizes
  std::map<int, Request> asked_;            // ranks whose data is yet to arrive
  std::vector<int> senders_;  // ranks whose data was taken, and which await the outcome
  std::set<int> polled_by_;   // lower ranks that are yet to get an offer
  std::set<int> offered_to_;  // lower ranks that have an open offer
  int receiver_ = no_rank;    // the lower rank that has asked for the data
  std::size_t receiver_room_ = 0;
  Nanoseconds sent_at_ = 0;
  Nanoseconds search_from_ = 0;
  Nanoseconds next_round_ = 0;
  int rounds_ = 0;
  std::vector<bool> polled_;
  int writer_ = no_rank;
};

}  // namespace ranklap::detail
