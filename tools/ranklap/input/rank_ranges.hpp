// RankRanges is a set of ranks that is kept as ranges. One small file can say that its job has
// millions of ranks, so the ranks without a file must not take memory one by one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/config/values.hpp>

#include "text.hpp"

namespace ranklap::command {

// A list of ranks that have no file ends after this many.
inline constexpr std::size_t most_listed_ranks = 250'000;

class RankRanges {
 public:
  RankRanges() = default;

  // The ranges may overlap, and be in any order.
  explicit RankRanges(detail::Ranges ranges) {
    std::sort(ranges.spans.begin(), ranges.spans.end());
    for (const auto& [first, last] : ranges.spans) add(first, last);
  }

  static RankRanges below(int end) { return RankRanges{{{{0, end - 1}}}}; }

  static RankRanges of(const std::vector<int>& sorted) {
    RankRanges ranks;
    for (const int rank : sorted) ranks.add(rank, rank);
    return ranks;
  }

  RankRanges without(const RankRanges& others) const {
    RankRanges rest;
    auto other = others.spans_.begin();
    for (auto [first, last] : spans_) {
      for (; other != others.spans_.end() && other->first <= last; ++other) {
        rest.add(first, other->first - 1);
        first = std::max(first, other->second + 1);
        if (other->second > last) break;
      }
      rest.add(first, last);
    }
    return rest;
  }

  bool empty() const { return spans_.empty(); }

  std::uint64_t size() const {
    std::int64_t count = 0;
    for (const auto& [first, last] : spans_) count += last - first + 1;
    return static_cast<std::uint64_t>(count);
  }

  std::vector<int> lowest() const {
    std::vector<int> ranks;
    for (const auto& [first, last] : spans_) {
      for (auto rank = first; rank <= last && ranks.size() < most_listed_ranks; ++rank)
        ranks.push_back(static_cast<int>(rank));
    }
    return ranks;
  }

  // These two give the same texts as their namesakes in base/text.hpp.
  std::string ranges_text(std::size_t most = SIZE_MAX) const {
    std::string text;
    for (const auto& [first, last] : spans_) {
      if (most-- == 0) return text + ",...";
      append(text, {text.empty() ? "" : ",", first, last > first ? concat({"-", last}) : ""});
    }
    return text;
  }

  std::string ranks_text() const { return (size() == 1 ? "rank " : "ranks ") + ranges_text(32); }

 private:
  void add(std::int64_t first, std::int64_t last) {
    last = std::min<std::int64_t>(last, INT32_MAX);
    if (first > last) return;
    if (spans_.empty() || first > spans_.back().second + 1) spans_.emplace_back(first, last);
    spans_.back().second = std::max(spans_.back().second, last);
  }

  std::vector<std::pair<std::int64_t, std::int64_t>> spans_;  // sorted, and apart
};

}  // namespace ranklap::command
