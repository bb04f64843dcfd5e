// Works out which tags some messages have, from their number and the sum of their tags' checksums.
// It tries the tags that the saves mention, and accepts a choice only if no other one fits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <ranklap/base/tag_checksum.hpp>

namespace ranklap::command {

using TagCounts = std::map<int, std::int64_t>;

// One search serves a whole verdict, so that its time is bounded however many ranks there are.
class TagSearch {
 public:
  // `pool` says how often each tag may be chosen.
  std::optional<TagCounts> find(const TagCounts& pool, std::int64_t count, std::uint32_t sum) {
    std::int64_t available = 0;
    for (const auto& entry : pool) available += entry.second;
    if (available < count) return std::nullopt;
    if (available == count) return sum_of(pool) == sum ? std::optional{pool} : std::nullopt;
    if (pool.size() > most_tags) return std::nullopt;
    steps_left_ = std::min(most_steps, all_steps_left_ + least_steps);
    const std::int64_t allowed = steps_left_;
    fits_ = 0;
    chosen_.clear();
    choose(pool.begin(), {available, count, sum});
    all_steps_left_ = std::max<std::int64_t>(all_steps_left_ - allowed + steps_left_, 0);
    return fits_ == 1 && steps_left_ > 0 ? std::optional{found_} : std::nullopt;
  }

 private:
  // The more choices are tried, the likelier it is that a wrong one fits by chance.
  static constexpr std::int64_t most_steps = 20'000;
  static constexpr std::int64_t least_steps = 100;
  static constexpr std::size_t most_tags = 200;

  struct Rest {
    std::int64_t available;
    std::int64_t count;
    std::uint32_t sum;
  };

  static std::uint32_t sum_of(int tag, std::int64_t count) {
    return static_cast<std::uint32_t>(count) * detail::tag_checksum(tag);
  }

  static std::uint32_t sum_of(const TagCounts& tags) {
    std::uint32_t sum = 0;
    for (const auto& [tag, count] : tags) sum += sum_of(tag, count);
    return sum;
  }

  void choose(TagCounts::const_iterator next, const Rest& rest) {
    --steps_left_;
    if (rest.count == 0) {
      if (rest.sum == 0 && ++fits_ == 1) found_ = {chosen_.begin(), chosen_.end()};
      return;
    }
    const auto [tag, most] = *next++;
    const std::int64_t others = rest.available - most;
    for (std::int64_t taken = std::max<std::int64_t>(rest.count - others, 0);
         taken <= std::min(most, rest.count) && steps_left_ > 0; ++taken) {
      if (taken > 0) chosen_.emplace_back(tag, taken);
      choose(next, {others, rest.count - taken, rest.sum - sum_of(tag, taken)});
      if (taken > 0) chosen_.pop_back();
    }
  }

  std::int64_t all_steps_left_ = 50'000'000;
  std::int64_t steps_left_ = 0;
  int fits_ = 0;
  std::vector<std::pair<int, std::int64_t>> chosen_;
  TagCounts found_;
};

}  // namespace ranklap::command
