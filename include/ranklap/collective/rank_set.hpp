// RankSet stores ranks as sorted ranges. A subtree is one range, however large the job is.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

class RankSet {
 public:
  RankSet() = default;
  explicit RankSet(int rank) : spans_{{rank, rank + 1}} {}

  // Returns whether the set has every rank from `first` up to but not including `end`.
  bool covers(int first, int end) const {
    const auto after =
        std::upper_bound(spans_.begin(), spans_.end(), first,
                         [](int rank, const Span& span) { return rank < span.first; });
    return after != spans_.begin() && (after - 1)->second >= end;
  }

  bool has(int rank) const { return covers(rank, rank + 1); }

  bool is_only(int rank) const {
    return spans_.size() == 1 && spans_.front() == Span{rank, rank + 1};
  }

  // Returns whether the set's ranks are in order and below `size`, and none of them is in `other`.
  bool is_valid_and_disjoint(const RankSet& other, int size) const {
    int least = 0;
    for (const Span& span : spans_) {
      if (span.first < least || span.second <= span.first || span.second > size) return false;
      least = span.second;
      for (const Span& theirs : other.spans_) {
        if (theirs.first < span.second && span.first < theirs.second) return false;
      }
    }
    return true;
  }

  // The caller must have checked other.is_valid_and_disjoint() against this set.
  void add(const RankSet& other) {
    for (const Span& span : other.spans_) {
      auto place = spans_.insert(std::lower_bound(spans_.begin(), spans_.end(), span), span);
      if (place != spans_.begin() && (place - 1)->second == place->first) {
        (place - 1)->second = place->second;
        place = spans_.erase(place) - 1;
      }
      if (place + 1 != spans_.end() && (place + 1)->first == place->second) {
        place->second = (place + 1)->second;
        spans_.erase(place + 1);
      }
    }
  }

  template <class Archive>
  friend void fields(Archive& archive, RankSet& set) {
    archive(set.spans_);
  }

 private:
  using Span = std::pair<int, int>;  // the first rank, and one past the last

  std::vector<Span> spans_;
};

}  // namespace ranklap::detail
