// Adds up values of a metric that belong to the same ranks, by the metric's rule.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/spread.hpp>

#include "input/add_spreads.hpp"

namespace ranklap::command {

using RankValues = std::vector<std::pair<int, std::int64_t>>;

// Returns each rank's value, or an empty list if the measure does not hold them all.
inline RankValues rank_values_of(const Measure& measure) {
  if (measure.rank_count == 1) return {{measure.value.max_rank, measure.value.max}};
  const bool is_complete = measure.per_rank.size() == static_cast<std::size_t>(measure.rank_count);
  return is_complete ? measure.per_rank : RankValues{};
}

// Sets `into` to the result of applying its rule to the two lists, rank by rank.
inline void add_rank_values(Measure& into, const RankValues& first, const RankValues& second) {
  std::map<int, std::int64_t> values{first.begin(), first.end()};
  for (const auto& [rank, value] : second) {
    values[rank] = std::min(detail::apply(into.rule, values[rank], value), max_amount);
  }
  into.per_rank.assign(values.begin(), values.end());
  into.rank_count = static_cast<int>(values.size());
  into.value = detail::spread_of(values.begin()->second, values.begin()->first);
  for (std::size_t i = 1; i < into.per_rank.size(); ++i) {
    detail::combine(into.value, detail::spread_of(into.per_rank[i].second, into.per_rank[i].first));
  }
}

// Applies the rule `max` to two spreads. The new max is always exact. The min and the sum are lower
// bounds, unless one spread is at least as high as the other on every rank; then this returns true.
inline bool keep_higher(Spread& into, const Spread& from, Coverage covers) {
  if (covers.first && into.min >= from.max) return true;
  if (covers.second && from.min >= into.max) {
    into = from;
    return true;
  }
  Spread result = into;
  detail::combine(result, from);
  result.sum = std::max(into.sum, from.sum);
  for (const auto& [term, is_on_every_rank] :
       {std::pair{into, covers.first}, std::pair{from, covers.second}}) {
    if (!is_on_every_rank || term.min <= result.min) continue;
    result.min = term.min;
    result.min_rank = term.min_rank;
  }
  into = result;
  return false;
}

// Returns whether the result is exact. Its total_of() is exact in any case.
inline bool add_measure(Measure& into, const Measure& from, int max_ranks) {
  if (into.rank_count == 0) {
    into = from;
    return true;
  }
  const RankValues first = rank_values_of(into);
  const RankValues second = rank_values_of(from);
  if (!first.empty() && !second.empty()) {
    const bool lists_ranks = !into.per_rank.empty() || !from.per_rank.empty();
    add_rank_values(into, first, second);
    if (!lists_ranks && into.rank_count == 1) into.per_rank.clear();
    return true;
  }
  const Coverage covers = coverage_of(into.rank_count, from.rank_count, max_ranks);
  into.rank_count = std::max(into.rank_count, from.rank_count);
  into.per_rank.clear();
  return into.rule == Rule::sum ? add_to(into.value, from.value, covers)
                                : keep_higher(into.value, from.value, covers);
}

// Adds a region's counters, or a profile's measures. Returns whether every result is exact.
inline bool add_metrics(std::map<std::string, Measure>& into,
                        const std::map<std::string, Measure>& from, int max_ranks) {
  bool exact = true;
  for (const auto& [name, measure] : from) {
    exact = add_measure(into[name], measure, max_ranks) && exact;
  }
  return exact;
}

}  // namespace ranklap::command
