// Adds up two spreads of the same ranks, such as the times of two restart segments.
//
// Adding is not merging, which joins different ranks and is always exact. The min and max of a sum
// follow from two spreads only if the same ranks hold the extremes of both. Otherwise they are
// bounds.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ranklap/profile/spread.hpp>

namespace ranklap::command {

// Two amounts up to this limit add up without overflow. As a time, it is 146 years.
inline constexpr std::int64_t max_amount = INT64_MAX / 2;

inline void add_amount(std::int64_t& into, std::int64_t amount) {
  into = std::min(into + amount, max_amount);
}

// Coverage says whether each of two terms is known to be present on every rank of their sum.
struct Coverage {
  bool first;
  bool second;
};

// `max_ranks` is the greatest number of ranks that the two can have between them.
inline Coverage coverage_of(int first, int second, int max_ranks) {
  return {first >= max_ranks, second >= max_ranks};
}

template <class Number>
Number min_of_sum(Number first, Number second, Coverage covers) {
  if (!covers.first && !covers.second) return std::min(first, second);
  return (covers.first ? first : 0) + (covers.second ? second : 0);
}

inline void add_to(Count& into, const Count& from, Coverage covers) {
  into = {min_of_sum(into.min, from.min, covers), into.max + from.max, into.sum + from.sum};
}

// Returns whether the min and max of the sum are exact.
inline bool add_to(Spread& into, const Spread& from, Coverage covers) {
  const bool one_is_uniform = into.min == into.max || from.min == from.max;
  const bool same_extremes = into.min_rank == from.min_rank && into.max_rank == from.max_rank;
  // A term that some ranks lack is zero on those.
  const auto range = [](const Spread& spread, bool everywhere) {
    return everywhere ? spread.max - spread.min : spread.max;
  };
  if (range(from, covers.second) > range(into, covers.first)) {
    into.min_rank = from.min_rank;
    into.max_rank = from.max_rank;
  }
  into.min = std::min(min_of_sum(into.min, from.min, covers), max_amount);
  add_amount(into.max, from.max);
  into.sum += from.sum;
  return covers.first && covers.second && (one_is_uniform || same_extremes);
}

}  // namespace ranklap::command
