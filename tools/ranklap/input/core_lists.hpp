// Reads a list of cores in Linux's notation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include <ranklap/config/values.hpp>
#include <ranklap/system/cores.hpp>

namespace ranklap::command {

// Returns the sorted cores of a text such as "0-3,8", or none if it is not such a list.
inline std::vector<int> parse_cores(std::string_view text) {
  auto spans = detail::parse_ranges(text).value_or(detail::Ranges{}).spans;
  std::sort(spans.begin(), spans.end());
  std::vector<int> cores;
  for (const auto& [first, last] : spans) {
    if (last >= static_cast<std::int64_t>(detail::max_cores)) return {};
    for (int core = std::max(static_cast<int>(first), cores.empty() ? 0 : cores.back() + 1);
         core <= last; ++core) {
      cores.push_back(core);
    }
  }
  return cores;
}

}  // namespace ranklap::command
