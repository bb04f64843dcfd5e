// These ranks run the real reduction in one thread, in simulated time, over a network that keeps
// each pair's messages in order and delays them at random.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <vector>

#include <ranklap/collective/reduction.hpp>

namespace simulated {

using ranklap::Nanoseconds;
using namespace ranklap::detail;

constexpr Nanoseconds ms = 1'000'000;
constexpr Nanoseconds timeout = 2000 * ms;
constexpr Nanoseconds absent = -1;

struct File {
  enum class Kind { report, provisional, saved } kind;
  int writer;
  std::int64_t flush;
  std::vector<int> ranks;
};

class Job {
 public:
  Job(int size, unsigned seed) : random_(seed) {
    for (int rank = 0; rank < size; ++rank) ranks_.push_back(std::make_unique<Rank>(*this, rank));
  }

  // Each rank makes one call after each of its delays in turn, then waits for all the others.
  std::vector<File> run(const std::vector<std::vector<Nanoseconds>>& delays,
                        Reduction::Mode mode = Reduction::Mode::by_deadline) {
    files_.clear();
    longest_call = 0;
    now_ += 3 * tick;  // the barrier takes as long as any message
    for (const auto& rank : ranks_) rank->plan(delays[static_cast<std::size_t>(rank->rank())]);
    const Nanoseconds limit = now_ + 1000 * timeout;
    for (bool busy = true; busy && now_ < limit; now_ += tick) {
      busy = false;
      for (const auto& rank : ranks_) busy = rank->step(mode) || busy;
    }
    hung = now_ >= limit;
    return files_;
  }

  // Runs one flush, with a barrier after it.
  std::vector<File> flush(const std::vector<Nanoseconds>& delays,
                          Reduction::Mode mode = Reduction::Mode::by_deadline) {
    std::vector<std::vector<Nanoseconds>> calls;
    calls.reserve(delays.size());
    for (const Nanoseconds delay : delays) {
      calls.push_back(delay == absent ? std::vector<Nanoseconds>{} : std::vector{delay});
    }
    return run(calls, mode);
  }

  int most_messages_at_a_rank() const {
    int most = 0;
    for (const auto& rank : ranks_) most = std::max(most, rank->messages);
    return most;
  }

  Nanoseconds longest_call = 0;
  bool hung = false;
  std::set<int> of_other_release;

 private:
  static constexpr Nanoseconds tick = 4 * ms;

  class Rank final : public Transport, public Payload {
   public:
    Rank(Job& job, int rank) : job_(job), rank_(rank) {}

    void plan(const std::vector<Nanoseconds>& delays) {
      delays_.assign(delays.begin(), delays.end());
      since_ = job_.now_;
    }

    // Returns false once it has nothing left to do.
    bool step(Reduction::Mode mode) {
      if (flush_ == nullptr && !delays_.empty() && job_.now_ >= since_ + delays_.front()) {
        delays_.pop_front();
        since_ = job_.now_;
        held_ = {rank_};
        flush_ = std::make_unique<Reduction>(*this, history_, *this, timeout, mode);
      }
      if (flush_ != nullptr && flush_->step()) {
        flush_ = nullptr;
        job_.longest_call = std::max(job_.longest_call, job_.now_ - since_);
        since_ = job_.now_;
      }
      return flush_ != nullptr || !delays_.empty();
    }

    int rank() const override { return rank_; }
    int size() const override { return static_cast<int>(job_.ranks_.size()); }
    int world_rank(int rank) const override { return rank; }
    Nanoseconds now() override { return job_.now_; }
    void idle() override {}

    void send(int to, std::string bytes) override {
      Rank& receiver = *job_.ranks_.at(static_cast<std::size_t>(to));
      if (job_.of_other_release.count(rank_) != job_.of_other_release.count(to))
        ++bytes.at(bytes.find(release_mark()) + release_mark().size() - 1);
      Nanoseconds& arrival = last_arrival_[to];
      arrival =
          std::max(arrival, job_.now_ + static_cast<Nanoseconds>(job_.random_() % (3 * tick)));
      receiver.inbox_.emplace(arrival, Message{rank_, std::move(bytes)});
      ++messages;
      ++receiver.messages;
    }

    std::optional<Message> receive() override {
      if (inbox_.empty() || inbox_.begin()->first > job_.now_) return std::nullopt;
      return inbox_.extract(inbox_.begin()).mapped();
    }

    void pack(Encoder& encoder) const override { encoder(held_); }

    bool merge(Decoder& packed) override {
      std::vector<int> more;
      packed(more);
      if (!packed.finished()) return false;
      held_.insert(held_.end(), more.begin(), more.end());
      std::sort(held_.begin(), held_.end());
      return true;
    }

    void report(std::int64_t flush, bool provisional) override {
      job_.files_.push_back(
          {provisional ? File::Kind::provisional : File::Kind::report, rank_, flush, held_});
    }

    void save(std::int64_t flush) override {
      job_.files_.push_back({File::Kind::saved, rank_, flush, held_});
    }

    int messages = 0;

   private:
    Job& job_;
    int rank_;
    std::deque<Nanoseconds> delays_;
    Nanoseconds since_ = 0;
    FlushHistory history_;
    std::unique_ptr<Reduction> flush_;
    std::vector<int> held_;
    std::multimap<Nanoseconds, Message> inbox_;
    std::map<int, Nanoseconds> last_arrival_;
  };

  std::mt19937_64 random_;
  Nanoseconds now_ = 0;
  std::vector<std::unique_ptr<Rank>> ranks_;
  std::vector<File> files_;
};

}  // namespace simulated
