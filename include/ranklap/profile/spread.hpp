// Defines the minimum, maximum and sum of a number over ranks.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/rule.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/profile/fields.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

struct Count {
  std::uint64_t min = 0;
  std::uint64_t max = 0;
  std::uint64_t sum = 0;
};

struct Spread {
  std::int64_t min = 0;
  std::int64_t max = 0;
  double sum = 0;  // 100,000 ranks would overflow 64 bits of nanoseconds in a day
  int min_rank = 0;
  int max_rank = 0;
};

// A metric is a quantity other than a region's time. Profile::metrics() lists those of a profile.
struct Metric {
  std::string name;
  std::string unit;
  Rule rule = Rule::sum;
  bool per_region = true;  // in Region::counters, or else in Profile::measures
  bool has_rate = false;   // a count of the program's, which reports also give per second
};

using RankValue = std::pair<int, std::int64_t>;

// A measure holds the values of one metric on the ranks that have it.
struct Measure {
  std::string unit;  // "count", "bytes", "ns" or "ppm" (a share, in parts per million)
  int rank_count = 0;
  Spread value;
  std::vector<RankValue> per_rank;  // usually empty
  Rule rule = Rule::sum;
  bool has_rate = false;
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

template <class Field>
void list_fields(const Field& field, Type<Count>) {
  field(&Count::min, {"min", as::required}, by::min);
  field(&Count::max, {"max", as::required}, by::max);
  field(&Count::sum, {"sum", as::required}, by::sum);
}

template <class Field>
void list_fields(const Field& field, Type<Spread>) {
  field(&Spread::min, {"min", as::required}, by::hand);
  field(&Spread::max, {"max", as::required}, by::hand);
  field(&Spread::sum, {"sum", as::required}, by::sum);
  field(&Spread::min_rank, {"min_rank", as::required | as::rank}, by::hand);
  field(&Spread::max_rank, {"max_rank", as::required | as::rank}, by::hand);
}

template <class Field>
void list_fields(const Field& field, Type<RankValue>) {
  field(&RankValue::first, {"rank", as::rank}, by::key);
  field(&RankValue::second, {"value"}, by::key);
}

template <>
inline constexpr bool is_row<RankValue> = true;

inline int key_of(const RankValue& row, Key) { return row.first; }

template <class Field>
void list_fields(const Field& field, Type<Measure>) {
  field(&Measure::unit, {"unit", as::required}, by::key);
  field(&Measure::rule, {"rule", 0, rule_names}, by::key);
  field(&Measure::has_rate, {"has_rate", as::sparse}, by::max);
  field(&Measure::rank_count, {"rank_count", as::required | as::rank_count}, by::sum);
  field(&Measure::value, {"value", as::inlined}, by::parts);
  field(&Measure::per_rank, {"per_rank", as::sparse | as::rank}, by::parts);
}

inline Count count_of(std::uint64_t value) { return {value, value, value}; }

inline Spread spread_of(std::int64_t value, int rank) {
  return {value, value, static_cast<double>(value), rank, rank};
}

inline Measure measure_of(std::string unit, std::int64_t value, int rank, Rule rule = Rule::max) {
  return {std::move(unit), 1, spread_of(value, rank), {}, rule};
}

// Like measure_of(), but each rank's own value is kept in a merge.
inline Measure rank_measure(std::string unit, std::int64_t value, int rank, Rule rule = Rule::max) {
  return {std::move(unit), 1, spread_of(value, rank), {{rank, value}}, rule};
}

// Returns the one number that stands for all ranks: their sum, or the highest of them.
inline double total_of(const Measure& measure) {
  return measure.rule == Rule::sum ? measure.value.sum : static_cast<double>(measure.value.max);
}

}  // namespace detail
}  // namespace ranklap
