// Adds up times that belong to the same ranks: two segments of a run, or two paths shown as one.
//
// This is not merging, which joins different ranks and is always exact. The least and greatest
// of a sum follow from two spreads only if the same rank holds both extremes, or if each rank's
// own times are known. Otherwise they are bounds, and each function here returns false.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

// 146 years. Two amounts up to this add up without overflow.
inline constexpr std::int64_t greatest_amount = INT64_MAX / 2;

inline void add_amount(std::int64_t& into, std::int64_t amount) {
  into = std::min(into + amount, greatest_amount);
}

// Whether each of the two terms is known to be present on every rank of their sum.
struct Coverage {
  bool first;
  bool second;
};

// `most` is the greatest number of ranks that the two can have between them.
inline Coverage coverage_of(int first, int second, int most) {
  return {first >= most, second >= most};
}

template <class Number>
Number least_of_sum(Number first, Number second, Coverage covers) {
  if (!covers.first && !covers.second) return std::min(first, second);
  return (covers.first ? first : 0) + (covers.second ? second : 0);
}

inline void add_to(Count& into, const Count& from, Coverage covers) {
  into = {least_of_sum(into.min, from.min, covers), into.max + from.max, into.sum + from.sum};
}

inline bool add_to(Spread& into, const Spread& from, Coverage covers) {
  const bool one_is_level = into.min == into.max || from.min == from.max;
  const bool same_extremes = into.min_rank == from.min_rank && into.max_rank == from.max_rank;
  // A term that some ranks lack is zero on those.
  const auto range = [](const Spread& spread, bool everywhere) {
    return everywhere ? spread.max - spread.min : spread.max;
  };
  if (range(from, covers.second) > range(into, covers.first)) {
    into.min_rank = from.min_rank;
    into.max_rank = from.max_rank;
  }
  into.min = std::min(least_of_sum(into.min, from.min, covers), greatest_amount);
  add_amount(into.max, from.max);
  into.sum += from.sum;
  return covers.first && covers.second && (one_is_level || same_extremes);
}

inline void add_to(Measure& into, const Measure& from, int most_ranks) {
  if (into.rank_count == 0) {
    into = from;
    return;
  }
  add_to(into.value, from.value, coverage_of(into.rank_count, from.rank_count, most_ranks));
  into.rank_count = std::max(into.rank_count, from.rank_count);
  into.per_rank.clear();
}

inline bool has_rank_rows(const Region& region) {
  return region.per_rank.size() == static_cast<std::size_t>(region.rank_count);
}

inline bool has_rank_rows(const Profile& profile) {
  return std::all_of(profile.regions.begin(), profile.regions.end(),
                     [](const Region& region) { return has_rank_rows(region); });
}

// A one-rank profile knows its rank's times whether or not it lists them.
inline void fill_rank_rows(Profile& profile) {
  if (profile.ranks.size() != 1) return;
  for (Region& region : profile.regions) {
    region.per_rank = {
        {profile.ranks.front(), region.calls.max, region.inclusive_ns.max, region.self_ns.max}};
  }
}

// Which of a region's numbers are to be added.
struct Terms {
  bool calls = true;
  bool inclusive = true;
};

inline void add_rank_rows(Region& into, const Region& from, Terms terms) {
  std::vector<RankTime> rows;
  auto mine = into.per_rank.begin();
  for (const RankTime& row : from.per_rank) {
    while (mine != into.per_rank.end() && mine->rank <= row.rank) rows.push_back(*mine++);
    if (rows.empty() || rows.back().rank != row.rank) rows.push_back({row.rank});
    rows.back().calls += terms.calls ? row.calls : 0;
    add_amount(rows.back().inclusive_ns, terms.inclusive ? row.inclusive_ns : 0);
    add_amount(rows.back().self_ns, row.self_ns);
  }
  rows.insert(rows.end(), mine, into.per_rank.end());

  into.rank_count = static_cast<int>(rows.size());
  into.calls = detail::count_of(rows.front().calls);
  into.inclusive_ns = detail::spread_of(rows.front().inclusive_ns, rows.front().rank);
  into.self_ns = detail::spread_of(rows.front().self_ns, rows.front().rank);
  for (std::size_t i = 1; i < rows.size(); ++i) {
    detail::combine(into.calls, detail::count_of(rows[i].calls));
    detail::combine(into.inclusive_ns, detail::spread_of(rows[i].inclusive_ns, rows[i].rank));
    detail::combine(into.self_ns, detail::spread_of(rows[i].self_ns, rows[i].rank));
  }
  into.per_rank = std::move(rows);
}

// Self time is always added.
inline bool add_times(Region& into, const Region& from, int most_ranks, Terms terms) {
  if (has_rank_rows(into) && has_rank_rows(from)) {
    add_rank_rows(into, from, terms);
    return true;
  }
  const Coverage covers = coverage_of(into.rank_count, from.rank_count, most_ranks);
  into.per_rank.clear();
  into.rank_count = std::max(into.rank_count, from.rank_count);
  if (terms.calls) add_to(into.calls, from.calls, covers);
  const bool exact = !terms.inclusive || add_to(into.inclusive_ns, from.inclusive_ns, covers);
  return add_to(into.self_ns, from.self_ns, covers) && exact;
}

inline bool add_region(Region& into, const Region& from, int most_ranks, Terms terms = {}) {
  into.open = into.open || from.open;
  into.estimated = into.estimated || from.estimated;
  into.call_min_ns = std::min(into.call_min_ns, from.call_min_ns);
  into.call_max_ns = std::max(into.call_max_ns, from.call_max_ns);
  into.call_sum_ns += from.call_sum_ns;
  add_amount(into.error_ns, from.error_ns);
  for (const auto& [name, counter] : from.counters) {
    add_to(into.counters[name], counter, most_ranks);
  }
  return add_times(into, from, most_ranks, terms);
}

}  // namespace ranklap::command
