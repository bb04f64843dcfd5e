// Reads lists of cores and of ranks, in Linux's notation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include <ranklap/config/values.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/system/cores.hpp>

namespace ranklap::command {

inline detail::Ranges ranges_in(std::string_view text) {
  return detail::parse_ranges(text).value_or(detail::Ranges{});
}

// Returns the numbers that are less than `end`, sorted and each once.
inline std::vector<int> numbers_below(std::int64_t end, detail::Ranges ranges) {
  std::sort(ranges.spans.begin(), ranges.spans.end());
  std::vector<int> numbers;
  for (const auto& [first, last] : ranges.spans) {
    std::int64_t next = std::max<std::int64_t>(first, numbers.empty() ? 0 : numbers.back() + 1);
    for (; next <= last && next < end; ++next) numbers.push_back(static_cast<int>(next));
  }
  return numbers;
}

// Returns the sorted cores of a text such as "0-3,8", or none if it is not such a list.
inline std::vector<int> parse_cores(std::string_view text) {
  constexpr auto end = static_cast<std::int64_t>(detail::max_cores);
  const detail::Ranges ranges = ranges_in(text);
  for (const auto& span : ranges.spans) {
    if (span.second >= end) return {};
  }
  return numbers_below(end, ranges);
}

// Returns the ranks of the communicator that the profile was bound to, or none if it was unbound.
inline std::vector<int> communicator_ranks(const Profile& profile) {
  const auto text = profile.metadata.find("comm.ranks");
  if (text == profile.metadata.end()) return {};
  return numbers_below(profile.world_size, ranges_in(text->second));
}

}  // namespace ranklap::command
