// Brings all ranks' data to the lowest rank present, by a deadline. It knows nothing of MPI or of
// profiles. docs/mpi.md describes what a user sees.
//
// Data has one holder at a time and moves only to a lower rank: offer, ask, data, taken. So each
// rank's data ends in exactly one file, whoever is late.
//  - While all goes well, a rank offers to its parent in a binomial tree once it holds its subtree.
//  - At its deadline a holder *searches*: it offers to its ancestors, then to every lower rank.
//  - If none takes its data it is the lowest present. It *calls* the higher ranks it lacks, top of
//    the tree first, and those present offer at once. Then it writes, and tells the rest that the
//    flush is closed.
//  - A rank that finds its flush closed cannot tell whether it is late for that one or has skipped
//    it and is early for the next. It waits: for a word from the next, or else for its deadline.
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

// The data being reduced.
class Payload {
 public:
  virtual void pack(Encoder& encoder) const = 0;
  // Returns false, having merged nothing, if it cannot read the data.
  [[nodiscard]] virtual bool merge(VersionedBytes packed) = 0;

  // On the lowest rank present. A provisional report is followed by another.
  virtual void report(std::int64_t flush, bool provisional) = 0;
  // On a rank that holds data which the report lacks.
  virtual void save(std::int64_t flush) = 0;

 protected:
  ~Payload() = default;
};

struct Outcome {
  std::int64_t flush = 0;
  int writer = -1;  // negative unless this rank knows that its data is in the report
};

// The subtree of a rank is the ranks from it up to subtree_end.
inline int tree_parent(int rank) { return rank & (rank - 1); }
inline int subtree_end(int rank, int size) {
  return rank == 0 ? size : rank + std::min(rank & -rank, size - rank);
}

class Reduction {
 public:
  enum class Mode { by_deadline, until_complete };

  Reduction(Transport& transport, FlushHistory& history, Payload& payload, Nanoseconds timeout,
            Mode mode)
      : transport_(transport),
        history_(history),
        payload_(payload),
        me_(transport.rank()),
        size_(transport.size()),
        is_final_(mode == Mode::until_complete),
        timeout_(timeout),
        grace_(std::clamp<Nanoseconds>(timeout / 4, 100'000'000, 2'000'000'000)),
        deadline_(transport.now() + timeout),
        label_(std::max(history.last, is_final_ ? history.closed : 0) + 1),
        number_(is_final_ ? final_flush : label_),
        held_(me_) {}

  // Does what can be done now. True once the flush is over for this rank.
  bool step() {
    while (stage_ != Stage::over) {
      const std::optional<Message> letter = transport_.receive();
      if (!letter) break;
      if (std::optional<FlushMessage> message = read_message(*letter)) sort_in(std::move(*message));
    }
    now_ = transport_.now();
    if (stage_ == Stage::holding && number_ <= history_.closed) drop_out();
    if (stage_ == Stage::entering) enter();
    if (stage_ == Stage::holding) hold();
    if (stage_ == Stage::sent && !is_final_ && now_ > std::max(deadline_, sent_at_ + patience())) {
      save(Fate::saved);  // twice is better than not at all
    }
    if (stage_ == Stage::taken && !is_final_ && now_ > deadline_ + 3 * grace_) stage_ = Stage::over;
    if (stage_ != Stage::over) return false;
    history_.last = label_;
    return true;
  }

  Outcome run() {
    while (!step()) transport_.idle();
    return {label_, writer_};
  }

  const RankSet& held() const { return held_; }

 private:
  using Kind = FlushMessage::Kind;
  using Fate = FlushMessage::Fate;
  enum class Stage { entering, holding, sent, taken, over };
  static constexpr int nobody = -1;

  // How long an answer may take from a rank that is known to be in the flush.
  Nanoseconds patience() const { return 3'000'000'000 + 8 * grace_; }

  void send(int to, Kind kind) { transport_.send(to, encode(FlushMessage{kind, number_})); }

  void sort_in(FlushMessage message) {
    if (message.flush != final_flush) {
      history_.newest = std::max(history_.newest, message.flush);
      if (message.kind == Kind::closed) history_.closed = std::max(history_.closed, message.flush);
    }
    if (message.kind == Kind::spent && message.flush >= number_ &&
        message.flush < final_flush - 1) {
      return renumber(message);
    }
    const bool is_notice = message.kind == Kind::hello || message.kind >= Kind::closed;
    if (message.flush < oldest_ || is_notice) return;
    if (message.flush > number_ || stage_ == Stage::entering) {
      history_.early.push_back(std::move(message));
    } else {
      handle(message);
    }
  }

  // Ranks that have yet to hear of it still use the old number, so both stay valid.
  void renumber(const FlushMessage& spent) {
    label_ = number_ = spent.flush + 1;
    callers_.erase(spent.from);
    for (const int rank : offered_) send(rank, Kind::offer);
    for (FlushMessage& message : std::exchange(history_.early, {})) {
      if (message.from != spent.from) sort_in(std::move(message));
    }
  }

  void enter() {
    if (number_ <= history_.closed) {
      if (history_.newest <= history_.closed) {
        label_ = number_ = history_.closed;
        if (now_ >= deadline_) save(Fate::saved);
        return;
      }
      oldest_ = label_ = number_ = history_.newest;
      ++history_.jumps;
    }
    stage_ = Stage::holding;
    oldest_ = std::max(oldest_, history_.closed + 1);
    all_jumped_ = history_.jumps > 0;
    search_from_ = std::max(deadline_, now_);
    if (!is_final_) {
      if (me_ > 0) send(tree_parent(me_), Kind::hello);
      for (int step = 1; step < subtree_end(me_, size_) - me_; step *= 2)
        send(me_ + step, Kind::hello);
    }
    for (FlushMessage& message : std::exchange(history_.early, {})) sort_in(std::move(message));
  }

  // The flush has been written without what this rank holds.
  void drop_out() {
    if (!held_.is_only(me_) || !asked_.empty()) {
      if (!awaits_data()) save(Fate::saved);
      return;
    }
    withdraw_offers();
    if (taker_ != nobody) send(taker_, Kind::withdraw);
    offers_.clear();
    callers_.clear();
    called_.clear();
    taker_ = nobody;
    waves_ = 0;
    stage_ = Stage::entering;
  }

  void handle(const FlushMessage& message) {
    const int from = message.from;
    switch (message.kind) {
      case Kind::offer:
        if (from > me_) offers_.insert(from);
        break;
      case Kind::withdraw:
        offers_.erase(from);
        asked_.erase(from);
        break;
      case Kind::call:
        if (from < me_) callers_.insert(from);
        break;
      case Kind::ask:
        if (taker_ == nobody && offered_.erase(from) != 0) {
          taker_ = from;
          takers_version_ = split_version(message.payload).version;
          withdraw_offers();
        }
        break;
      case Kind::data:
        take(message);
        break;
      case Kind::taken:
        if (stage_ == Stage::sent && from == taker_) stage_ = Stage::taken;
        break;
      case Kind::refused:
        if (stage_ == Stage::sent && from == taker_) save(Fate::saved);
        break;
      case Kind::done:
        if (stage_ == Stage::taken && from == taker_) {
          label_ = message.label;
          end(message.fate, message.writer);
        }
        break;
      default:
        break;
    }
  }

  void take(const FlushMessage& data) {
    asked_.erase(data.from);
    const bool fits = stage_ == Stage::holding && data.ranks.fits_beside(held_, size_);
    if (fits) held_.add(data.ranks);  // even if unreadable: nothing more will come from those ranks
    const VersionedBytes packed = split_version(data.payload);
    if (!fits || packed.version > codec_version || !payload_.merge(packed))
      return send(data.from, Kind::refused);
    send(data.from, Kind::taken);
    donors_.push_back(data.from);
    all_jumped_ = all_jumped_ && data.all_jumped;
    overdue_ = overdue_ || data.overdue;
    label_ = std::max(label_, data.label);
    unreported_ = true;
  }

  bool awaits_data() {
    for (auto each = asked_.begin(); each != asked_.end();) {
      each = !is_final_ && now_ > each->second + patience() ? asked_.erase(each) : std::next(each);
    }
    return !asked_.empty();
  }

  void hold() {
    if (number_ <= history_.closed) return;
    if (taker_ != nobody) {
      if (!awaits_data()) hand_over();
      return;
    }
    for (const int rank : std::exchange(offers_, {})) {
      send(rank, Kind::ask);
      asked_[rank] = now_;
    }
    if (held_.covers(0, size_)) return report();
    if (me_ > 0 && held_.covers(me_, subtree_end(me_, size_))) offer(tree_parent(me_));
    for (const int rank : std::exchange(callers_, {})) offer(rank);

    if (overdue_ && waves_ == 0) search_from_ = std::min(search_from_, now_);
    if (now_ < search_from_) return;
    if (!recover() || awaits_data() || now_ < deadline_) return;
    if (!is_final_) return all_jumped_ ? save(Fate::surplus) : report();
    if (std::exchange(unreported_, false)) payload_.report(label_, true);
    deadline_ = now_ + timeout_;
  }

  // Searches and then calls, in waves, so that few messages go to ranks that are in another's
  // hands already. True once the last wave has had time for its answers.
  bool recover() {
    if (now_ < next_wave_) return false;
    int levels = 1;
    while (levels < 31 && size_ > 1 << levels) ++levels;
    const int search_waves = me_ == 0 ? 0 : levels + 1;
    if (waves_ >= search_waves + levels) return true;
    overdue_ = is_final_;
    if (waves_ < search_waves) {
      search(waves_);
    } else {
      call();
    }
    ++waves_;
    const bool last = waves_ == search_waves || waves_ == search_waves + levels;
    next_wave_ = now_ + grace_ / 2 / (last ? 1 : levels + 1);
    return false;
  }

  void search(int wave) {
    if (wave == 0) {
      for (int rank = me_; rank > 0;) offer(rank = tree_parent(rank));
      return;
    }
    const auto end = static_cast<int>(std::min<std::int64_t>(std::int64_t{1} << wave, me_));
    for (int rank = 0; rank < end; ++rank) offer(rank);
  }

  // Downwards, so that a rank is called a wave after its parent, who may hold its data.
  void call() {
    called_.resize(static_cast<std::size_t>(size_));
    const auto is_settled = [&](int rank) {
      return rank <= me_ || held_.has(rank) || called_[static_cast<std::size_t>(rank)];
    };
    for (int rank = size_ - 1; rank > me_; --rank) {
      if (is_settled(rank) || !is_settled(tree_parent(rank))) continue;
      called_[static_cast<std::size_t>(rank)] = true;
      send(rank, Kind::call);
    }
  }

  void offer(int to) {
    if (offered_.insert(to).second) send(to, Kind::offer);
  }

  void withdraw_offers() {
    for (const int rank : std::exchange(offered_, {})) send(rank, Kind::withdraw);
  }

  void hand_over() {
    Encoder encoder{std::clamp(takers_version_, 1, codec_version)};
    encoder.put_bytes(version_prefix(encoder.version));
    payload_.pack(encoder);
    FlushMessage data{Kind::data, number_, held_, all_jumped_, overdue_, std::move(encoder).take()};
    data.label = label_;
    transport_.send(taker_, encode(data));
    stage_ = Stage::sent;
    sent_at_ = transport_.now();
  }

  void report() {
    payload_.report(label_, false);
    tell_the_missing(Kind::closed);
    end(Fate::reported, me_);
  }

  void tell_the_missing(Kind kind) {
    if (held_.covers(0, size_)) return;
    for (int rank = 0; rank < size_; ++rank) {
      if (!held_.has(rank)) send(rank, kind);
    }
  }

  void save(Fate fate) {
    payload_.save(label_);
    if (fate == Fate::surplus) tell_the_missing(Kind::spent);
    if (stage_ == Stage::holding && taker_ != nobody) send(taker_, Kind::withdraw);
    end(fate, nobody);
  }

  void end(Fate fate, int writer) {
    withdraw_offers();
    FlushMessage done{Kind::done, number_};
    done.fate = fate;
    done.writer = writer;
    done.label = label_;
    for (const int rank : donors_) transport_.send(rank, encode(done));
    writer_ = writer;
    if (fate == Fate::surplus) --history_.jumps;
    stage_ = Stage::over;
  }

  Transport& transport_;
  FlushHistory& history_;
  Payload& payload_;
  const int me_;
  const int size_;
  const bool is_final_;
  const Nanoseconds timeout_;
  const Nanoseconds grace_;  // the search takes this long, and so does the call
  Nanoseconds deadline_;
  std::int64_t label_;
  std::int64_t number_;
  std::int64_t oldest_ = number_;  // messages with a lower number are stale

  Stage stage_ = Stage::entering;
  Nanoseconds now_ = 0;
  RankSet held_;
  bool all_jumped_ = false;
  bool overdue_ = false;
  bool unreported_ = true;
  std::set<int> offers_;              // from higher ranks, not yet asked for
  std::map<int, Nanoseconds> asked_;  // and when
  std::vector<int> donors_;
  std::set<int> callers_;
  std::set<int> offered_;  // the lower ranks that this one's offer stands with
  int taker_ = nobody;
  int takers_version_ = codec_version;
  Nanoseconds sent_at_ = 0;
  Nanoseconds search_from_ = 0;
  Nanoseconds next_wave_ = 0;
  int waves_ = 0;
  std::vector<bool> called_;
  int writer_ = nobody;
};

}  // namespace ranklap::detail
