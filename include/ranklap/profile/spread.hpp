// Defines the minimum, maximum and sum of a number over ranks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/rule.hpp>
#include <ranklap/base/units.hpp>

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
  double sum = 0;  // It is a double because 100,000 ranks overflow 64 bits of nanoseconds in a day.
  int min_rank = 0;
  int max_rank = 0;
};

// A metric is a quantity other than a region's time. Profile::metrics() lists those of a profile.
struct Metric {
  std::string name;
  std::string unit;
  Rule rule = Rule::sum;
  bool per_region = true;  // It is in Region::counters if true, and in Profile::measures if not.
  bool has_rate = false;   // It is a count of the program's, which reports also give per second.
};

// A measure holds the values of one metric on the ranks that have it.
struct Measure {
  std::string unit;  // "count", "bytes", "ns" or "ppm" (a share, in parts per million)
  int rank_count = 0;
  Spread value;
  std::vector<std::pair<int, std::int64_t>> per_rank;  // It is sorted by rank, and usually empty.
  Rule rule = Rule::sum;
  bool has_rate = false;
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

inline Count count_of(std::uint64_t value) { return {value, value, value}; }

inline Spread spread_of(std::int64_t value, int rank) {
  return {value, value, static_cast<double>(value), rank, rank};
}

inline Measure measure_of(std::string unit, std::int64_t value, int rank, Rule rule = Rule::max) {
  return {std::move(unit), 1, spread_of(value, rank), {}, rule};
}

// This is like measure_of(), but each rank's own value is kept in a merge.
inline Measure rank_measure(std::string unit, std::int64_t value, int rank, Rule rule = Rule::max) {
  return {std::move(unit), 1, spread_of(value, rank), {{rank, value}}, rule};
}

// Returns the one number that stands for all ranks: their sum, or the highest of them.
inline double total_of(const Measure& measure) {
  return measure.rule == Rule::sum ? measure.value.sum : static_cast<double>(measure.value.max);
}

}  // namespace detail
}  // namespace ranklap
