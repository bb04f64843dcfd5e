// Combines the numbers and lists of different ranks.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include <ranklap/profile/placement.hpp>
#include <ranklap/profile/spread.hpp>

namespace ranklap::detail {

// Merges two sorted lists. Ranks mostly arrive in rising order, which costs only the append.
template <class T, class Less>
void merge_sorted(std::vector<T>& into, const std::vector<T>& from, Less less) {
  if (from.empty()) return;
  const bool in_order = into.empty() || !less(from.front(), into.back());
  const auto appended = into.insert(into.end(), from.begin(), from.end());
  if (!in_order) std::inplace_merge(into.begin(), appended, into.end(), less);
}

inline void merge_ranks(std::vector<int>& into, const std::vector<int>& from) {
  merge_sorted(into, from, [](int a, int b) { return a < b; });
}

inline void combine(Count& into, const Count& from) {
  into.min = std::min(into.min, from.min);
  into.max = std::max(into.max, from.max);
  into.sum += from.sum;
}

// Ties go to the lowest rank, so the order of combining does not matter.
inline void combine(Spread& into, const Spread& from) {
  if (from.min < into.min || (from.min == into.min && from.min_rank < into.min_rank)) {
    into.min = from.min;
    into.min_rank = from.min_rank;
  }
  if (from.max > into.max || (from.max == into.max && from.max_rank < into.max_rank)) {
    into.max = from.max;
    into.max_rank = from.max_rank;
  }
  into.sum += from.sum;
}

inline void combine(Measure& into, const Measure& from) {
  if (into.rank_count == 0) {
    into = from;
    return;
  }
  into.rank_count += from.rank_count;
  into.has_rate = into.has_rate || from.has_rate;
  combine(into.value, from.value);
  merge_sorted(into.per_rank, from.per_rank,
               [](const auto& a, const auto& b) { return a.first < b.first; });
}

inline bool sorts_before(const Placement& a, const Placement& b) {
  return std::tie(a.cores, a.threads) < std::tie(b.cores, b.threads);
}

// Adds other ranks to a list, which stays sorted so that the order of merging does not matter.
inline void merge_placement(std::vector<Placement>& into, const Placement& from) {
  const auto place = std::lower_bound(into.begin(), into.end(), from, sorts_before);
  if (place == into.end() || sorts_before(from, *place)) {
    into.insert(place, from);
  } else {
    merge_ranks(place->ranks, from.ranks);
  }
}

}  // namespace ranklap::detail
