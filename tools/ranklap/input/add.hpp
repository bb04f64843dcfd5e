// Adds up regions and metrics of the same ranks: one path in two restart segments, or two paths
// shown as one. The result is exact if each rank's own values are known. Otherwise its min and max
// may be only bounds, and the functions here then return false.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/merge_regions.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/spread.hpp>

#include "input/add_spreads.hpp"

namespace ranklap::command {

using detail::spread_of;
using RankValues = std::vector<RankValue>;

// Returns each rank's value, or an empty list if the measure does not hold them all.
inline RankValues rank_values_of(const Measure& measure) {
  if (measure.rank_count == 1) return {{measure.value.max_rank, measure.value.max}};
  const bool is_complete = measure.per_rank.size() == static_cast<std::size_t>(measure.rank_count);
  return is_complete ? measure.per_rank : RankValues{};
}

// Merges the Spread or Count that `of` gives for each rank's row. There is at least one row.
template <class Row, class Of>
auto over_rows(const std::vector<Row>& rows, const Of& of) {
  auto all = of(rows.front());
  for (std::size_t i = 1; i < rows.size(); ++i) detail::combine(all, of(rows[i]));
  return all;
}

// Sets `into` to the result of applying its rule to the two lists, rank by rank.
inline void add_rank_values(Measure& into, const RankValues& first, const RankValues& second) {
  std::map<int, std::int64_t> values{first.begin(), first.end()};
  for (const auto& [rank, value] : second)
    values[rank] = std::min(detail::apply(into.rule, values[rank], value), max_amount);
  into.per_rank.assign(values.begin(), values.end());
  into.rank_count = static_cast<int>(values.size());
  into.value = over_rows(into.per_rank, [](auto& row) { return spread_of(row.second, row.first); });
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

inline bool has_rank_rows(const Region& region) {
  return region.per_rank.size() == static_cast<std::size_t>(region.rank_count);
}

inline bool has_rank_rows(const Profile& profile) {
  return std::all_of(profile.regions.begin(), profile.regions.end(),
                     [](const Region& region) { return has_rank_rows(region); });
}

// Lists the one rank of a one-rank profile in every per_rank, so that its values survive a merge.
inline void fill_rank_rows(Profile& profile) {
  if (profile.ranks.size() != 1) return;
  for (Region& region : profile.regions) {
    const Nanoseconds inclusive = region.inclusive_ns.max;
    region.per_rank = {
        {profile.ranks.front(), region.calls.max, inclusive, region.self_ns.max,
         std::max<Nanoseconds>(inclusive - detail::time_outside_mpi(region).max, 0)}};
    for (auto& [name, counter] : region.counters) counter.per_rank = rank_values_of(counter);
  }
  for (auto& [name, measure] : profile.measures) measure.per_rank = rank_values_of(measure);
}

// Says which of a region's numbers are added, besides its self time.
struct AddedFields {
  bool calls = true;
  bool inclusive = true;
};

inline void add_rank_rows(Region& into, const Region& from, AddedFields fields) {
  std::vector<RankTime> rows;
  auto mine = into.per_rank.begin();
  for (const RankTime& row : from.per_rank) {
    while (mine != into.per_rank.end() && mine->rank <= row.rank) rows.push_back(*mine++);
    if (rows.empty() || rows.back().rank != row.rank) rows.push_back({row.rank});
    rows.back().calls += fields.calls ? row.calls : 0;
    add_amount(rows.back().inclusive_ns, fields.inclusive ? row.inclusive_ns : 0);
    add_amount(rows.back().mpi_ns, fields.inclusive ? row.mpi_ns : 0);
    add_amount(rows.back().self_ns, row.self_ns);
  }
  rows.insert(rows.end(), mine, into.per_rank.end());

  into.rank_count = static_cast<int>(rows.size());
  into.calls = over_rows(rows, [](auto& row) { return detail::count_of(row.calls); });
  into.inclusive_ns =
      over_rows(rows, [](auto& row) { return spread_of(row.inclusive_ns, row.rank); });
  into.self_ns = over_rows(rows, [](auto& row) { return spread_of(row.self_ns, row.rank); });
  if (into.outside_mpi_ns || (fields.inclusive && from.outside_mpi_ns)) {
    into.outside_mpi_ns = over_rows(
        rows, [](auto& row) { return spread_of(row.inclusive_ns - row.mpi_ns, row.rank); });
  }
  into.per_rank = std::move(rows);
}

// Adds the self time, and the calls and inclusive time if `fields` asks for them.
inline bool add_times(Region& into, const Region& from, int max_ranks, AddedFields fields) {
  if (has_rank_rows(into) && has_rank_rows(from)) {
    add_rank_rows(into, from, fields);
    return true;
  }
  const Coverage covers = coverage_of(into.rank_count, from.rank_count, max_ranks);
  into.per_rank.clear();
  into.rank_count = std::max(into.rank_count, from.rank_count);
  if (fields.calls) add_to(into.calls, from.calls, covers);
  bool exact = true;
  if (fields.inclusive && (into.outside_mpi_ns || from.outside_mpi_ns)) {
    into.outside_mpi_ns = detail::time_outside_mpi(into);
    exact = add_to(*into.outside_mpi_ns, detail::time_outside_mpi(from), covers);
  }
  if (fields.inclusive) exact = add_to(into.inclusive_ns, from.inclusive_ns, covers) && exact;
  return add_to(into.self_ns, from.self_ns, covers) && exact;
}

// A single number or flag that is not about ranks follows the same rule as in a merge.
template <class T>
void add_plain_fields(T& into, const T& from) {
  detail::for_each_field<T>(
      [&](auto member, const detail::JsonField& field, [[maybe_unused]] auto rule) {
        if constexpr (std::is_arithmetic_v<std::decay_t<decltype(into.*member)>>) {
          if (!field.is(detail::as::rank | detail::as::rank_count))
            detail::merge_value(into.*member, from.*member, rule);
        }
      });
}

inline bool add_region(Region& into, const Region& from, int max_ranks, AddedFields fields = {}) {
  add_amount(into.error_ns, from.error_ns);  // The errors of one rank's times add up.
  add_plain_fields(into, from);
  detail::combine(into.samples, from.samples);
  detail::combine(into.stacks, from.stacks);
  const bool metrics_are_exact = add_metrics(into.counters, from.counters, max_ranks);
  return add_times(into, from, max_ranks, fields) && metrics_are_exact;
}

}  // namespace ranklap::command
