// Turns the sums of a program's counts into counters, and gives their rates.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <ranklap/base/problems.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// This is the largest value that a profile may hold, so that two of them add up in 64 bits.
inline constexpr std::int64_t largest_total = INT64_MAX / 2;

// Gives a region of a one-rank profile the rounded total of a count.
inline void set_count(Profile& profile, Region& region, const std::string& name, double total,
                      bool per_rank) {
  const int rank = profile.ranks.front();
  const bool is_too_large = total > static_cast<double>(largest_total);
  const std::int64_t whole =
      is_too_large ? largest_total : std::min(rounded(std::max(total, 0.0)), largest_total);
  Measure& counter = region.counters[name];
  counter = (per_rank ? rank_measure : measure_of)("count", whole, rank, Rule::sum);
  counter.has_rate = true;
  if (!is_too_large && (whole > 0 || total <= 0)) return;
  add_problem(profile.problems,
              {problem::count_total, 1,
               concat({"the total of the count ", in_quotes(name.substr(0, 120)), " in ",
                       in_quotes(region.name.substr(0, 120)),
                       is_too_large ? " passes 2^62; cut it to that. Count in a larger unit."
                                    : " rounds to 0. Count in a smaller unit."}),
               rank});
}

// Returns the amount of all ranks for each second that the slowest spent in the region, or 0 if it
// has no time.
inline double rate_of(const Measure& counter, const Region& region) {
  const auto time = static_cast<double>(region.inclusive_ns.max);
  return time > 0 ? total_of(counter) * 1e9 / time : 0;
}

// Formats a rate with at least three digits, unless it is below one in a million seconds.
inline std::string rate_text(double rate) {
  unsigned decimals = 0;
  for (double scaled = rate; scaled > 0 && scaled < 100 && decimals < 8; scaled *= 10) ++decimals;
  return fixed(rate, decimals);
}

}  // namespace ranklap::detail
