// Implements the option overhead: it decides which calls of one path are timed, and estimates the
// rest. Each call is chosen at random, so the samples cannot lock on to a period in the program.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>

#include <ranklap/record/call_tree.hpp>

namespace ranklap::detail {

struct SamplingPolicy {
  double share = 0;      // Timing a path may cost this share of the path's own time.
  double read_cost = 0;  // This is the cost of one clock read, in ticks.
};

// These sums cover the whole run, so the difference of two snapshots describes the time between.
struct SampleSums {
  double weight = 0;    // This is the number of untimed calls that the timed ones stand for.
  double ticks = 0;     // This is their estimated time.
  double variance = 0;  // This is the variance of `ticks`.
};

class Sampler {
 public:
  // Records a timed call, whose length `took` excludes the clock read in it. Returns how many of
  // the next calls to leave untimed.
  std::uint32_t record(Ticks start, Ticks took, std::uint64_t calls,
                       const SamplingPolicy& policy) noexcept {
    double ticks = std::max(static_cast<double>(took), 0.0);
    const double outlier_limit = 8 * longest_.back() + 4 * policy.read_cost;
    const bool is_outlier = ticks > outlier_limit && calls > longest_.size();
    note_length(ticks);
    if (is_outlier) {
      // Perhaps the thread was descheduled, which says nothing about other calls. But if the path
      // has become slow, the calls since the last timed one took as long, and their span shows it.
      const double span = static_cast<double>(start - last_end_) / std::max(skipped_, 1U);
      ticks = std::clamp(skipped_ == 0 ? 0 : span, outlier_limit, ticks);
    }
    last_end_ = start + took;
    add(ticks);

    // Choosing the probability costs more than timing a call, so a choice holds for a while.
    const bool has_expired = times_all() ? calls % 64 == 0 : is_outlier || ++uses_of_choice_ == 8;
    if (has_expired) choose(is_outlier ? 1 : probability_for(calls, policy));
    // The gaps between calls that are each timed with one probability are geometric.
    skipped_ = times_all() ? 0 : static_cast<std::uint32_t>(std::log(uniform()) * gap_scale_);
    return skipped_;
  }

  SampleSums sums() const noexcept {
    return {weight_.load(std::memory_order_relaxed), ticks_.load(std::memory_order_relaxed),
            variance_.load(std::memory_order_relaxed)};
  }

 private:
  // A rare but slow kind of call must have had the chance to show before any call goes untimed.
  static constexpr double always_timed = 8192;
  static constexpr double target_error = 0.01;
  static constexpr double min_probability = 1.0 / 512;

  bool times_all() const noexcept { return sample_weight_ <= 1; }

  // Keeps the three longest calls. A length is no outlier once three calls have come near it.
  void note_length(double ticks) noexcept {
    for (double& longer : longest_) {
      if (ticks > longer) std::swap(ticks, longer);
    }
  }

  void add(double ticks) noexcept {
    count_ += sample_weight_;
    sum_ += sample_weight_ * ticks;
    squares_ += sample_weight_ * ticks * ticks;
    if (times_all()) return;
    const auto increase = [](std::atomic<double>& total, double by) {
      total.store(total.load(std::memory_order_relaxed) + by, std::memory_order_relaxed);
    };
    const double others = sample_weight_ - 1;
    const double deviation = ticks - sum_ / count_;
    increase(weight_, others);
    increase(ticks_, others * ticks);
    increase(variance_, sample_weight_ * others * deviation * deviation);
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
    sample_weight_ = 1 / probability;
    gap_scale_ = probability >= 1 ? 0 : 1 / std::log1p(-probability);
    uses_of_choice_ = 0;
  }

  // Returns a random number in (0, 1], from the top bits of a linear congruential generator.
  double uniform() noexcept {
    random_ = random_ * 6364136223846793005U + static_cast<std::uint64_t>(last_end_ | 1);
    return static_cast<double>((random_ >> 11U) + 1) * 0x1p-53;
  }

  double sample_weight_ = 1;  // This is 1 / the probability of the next timed call.
  double gap_scale_ = 0;      // This is 1 / log(1 - that probability).
  double count_ = 0;          // These three estimate all calls, timed or not.
  double sum_ = 0;
  double squares_ = 0;
  std::array<double, 3> longest_{};
  Ticks last_end_ = 0;
  std::uint32_t skipped_ = 0;
  std::uint32_t uses_of_choice_ = 0;
  std::uint64_t random_ = 0;
  std::atomic<double> weight_{0};  // These three are relaxed, as a node's numbers are.
  std::atomic<double> ticks_{0};
  std::atomic<double> variance_{0};
};

}  // namespace ranklap::detail
