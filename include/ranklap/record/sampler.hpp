// Implements the option overhead: it decides which calls of one path are timed, and estimates the
// rest. Each call is chosen at random, so the samples cannot lock on to a period in the program.
// Changing the floating-point environment costs as much as a clock read, so a timed call does only
// integer arithmetic, and the rest is done for a batch of them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <utility>

#include <ranklap/base/text.hpp>
#include <ranklap/record/call_tree.hpp>
#include <ranklap/system/floating_environment.hpp>

namespace ranklap::detail {

struct SamplingPolicy {
  double share = 0;      // of a path's own time, that timing it may cost
  double read_cost = 0;  // the cost of one clock read, in ticks
  Ticks whole_read_cost = 0;
};

// These sums cover the whole run, so the difference of two snapshots describes the time between.
struct SampleSums {
  double weight = 0;    // the number of untimed calls that the timed ones stand for
  double ticks = 0;     // their estimated time
  double variance = 0;  // the variance of `ticks`
};

class Sampler {
 public:
  // Records a timed call, whose length `took` excludes the clock read in it. Returns how many of
  // the next calls to leave untimed.
  std::uint32_t record(Ticks start, Ticks took, std::uint64_t calls,
                       const SamplingPolicy& policy) noexcept {
    Ticks ticks = std::max<Ticks>(took, 0);
    const Ticks outlier_limit = 8 * longest_.back() + 4 * policy.whole_read_cost;
    const bool is_outlier = ticks > outlier_limit && calls > longest_.size();
    note_length(ticks);
    if (is_outlier) {
      // Perhaps the thread was descheduled, which says nothing about other calls. But if the path
      // has become slow, the calls since the last timed one took as long, and their span shows it.
      ticks = std::clamp(skipped_ == 0 ? 0 : (start - last_end_) / skipped_, outlier_limit, ticks);
    }
    last_end_ = start + took;
    set_relaxed(weight_, relaxed(weight_) + others_);
    set_relaxed(ticks_, relaxed(ticks_) + others_ * static_cast<std::uint64_t>(ticks));

    // Choosing the probability costs more than timing a call, so a choice holds for a while.
    if (++batch_.calls == (others_ == 0 ? 64 : 16) || is_outlier || ticks > longest_in_batch) {
      end_batch(ticks, calls, is_outlier, policy);
    } else {
      batch_.sum += ticks;
      batch_.squares += ticks * ticks;
    }
    // The gaps between calls that are each timed with one probability are geometric.
    skipped_ = others_ == 0 ? 0 : static_cast<std::uint32_t>(random_log() * gap_scale_ >> 32U);
    return skipped_;
  }

  SampleSums sums() const noexcept {
    return {static_cast<double>(relaxed(weight_)) / parts,
            static_cast<double>(relaxed(ticks_)) / parts,
            variance_.load(std::memory_order_relaxed)};
  }

 private:
  // A rare but slow kind of call must have had the chance to show before any call goes untimed.
  static constexpr double always_timed = 8192;
  static constexpr double target_error = 0.01;
  static constexpr double min_probability = 1.0 / 512;
  static constexpr double parts = 64;  // Weights are counted in these parts of a call.
  static constexpr Ticks longest_in_batch = 1 << 28;  // A batch's squares must not overflow.

  struct Batch {
    int calls = 0;
    Ticks sum = 0;  // these two without the batch's last call
    Ticks squares = 0;
  };

  // Keeps the three longest calls. A length is no outlier once three calls have come near it.
  void note_length(Ticks ticks) noexcept {
    for (Ticks& longer : longest_) {
      if (ticks > longer) std::swap(ticks, longer);
    }
  }

  [[gnu::noinline]] void end_batch(Ticks last, std::uint64_t calls, bool times_next,
                                   const SamplingPolicy& policy) noexcept {
    with_default_arithmetic([&] {
      add(std::exchange(batch_, {}), static_cast<double>(last));
      choose(times_next ? 1 : probability_for(calls, policy));
    });
  }

  void add(const Batch& batch, double last) noexcept {
    const double weight = 1 + others_ / parts;
    const double sum = static_cast<double>(batch.sum) + last;
    const double squares = static_cast<double>(batch.squares) + last * last;
    count_ += weight * batch.calls;
    sum_ += weight * sum;
    squares_ += weight * squares;
    const double mean = sum_ / count_;
    const double deviations = std::max(squares - mean * (2 * sum - batch.calls * mean), 0.0);
    variance_.store(variance_.load(std::memory_order_relaxed) + weight * (weight - 1) * deviations,
                    std::memory_order_relaxed);
  }

  // Returns the probability of timing a call. The budget sets it, unless accuracy needs more.
  double probability_for(std::uint64_t calls, const SamplingPolicy& policy) const noexcept {
    const auto seen = static_cast<double>(calls);
    const double cost = 2 * policy.read_cost;
    if (seen <= always_timed || policy.share * sum_ >= cost * count_) return 1;
    const double mean = std::max(sum_ / count_, policy.read_cost);
    const double relative_variance = squares_ / count_ / (mean * mean) - 1;
    const double for_accuracy = relative_variance / (target_error * target_error);
    return std::min(1.0, std::max({policy.share * mean / cost, min_probability,
                                   std::max(always_timed, for_accuracy) / seen}));
  }

  void choose(double probability) noexcept {
    others_ = static_cast<std::uint32_t>(rounded(parts / probability - parts));
    if (others_ != 0)
      gap_scale_ = static_cast<std::uint32_t>(0x1p16 / std::log2(1 + parts / others_));
  }

  // Returns -log2 of a random number in (0, 1), in units of 2^-16. The number is the top of a
  // linear congruential generator, and a parabola gives its logarithm to within 0.008.
  std::uint64_t random_log() noexcept {
    random_ = random_ * 6364136223846793005U + static_cast<std::uint64_t>(last_end_ | 1);
    const auto zeros = static_cast<unsigned>(__builtin_clzll(random_ | 1U));
    const std::uint64_t fraction = random_ << zeros << 1U >> 48U;
    return ((zeros + 1) << 16U) - fraction - (fraction * (0x10000 - fraction) * 22486 >> 32U);
  }

  std::uint32_t others_ = 0;     // the untimed calls that each of the batch stands for, in parts
  std::uint32_t gap_scale_ = 0;  // -2^16 / log2(1 - the probability of timing a call)
  Batch batch_;
  double count_ = 0;  // three estimates for all calls, timed or not
  double sum_ = 0;
  double squares_ = 0;
  std::array<Ticks, 3> longest_{};
  Ticks last_end_ = 0;
  std::uint32_t skipped_ = 0;
  std::uint64_t random_ = 0;
  std::uint64_t weight_ = 0;  // these three relaxed, as a node's numbers are
  std::uint64_t ticks_ = 0;
  std::atomic<double> variance_{0};
};

}  // namespace ranklap::detail
