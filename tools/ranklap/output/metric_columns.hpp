// The CSV columns of the metrics. One heading serves all components, so it has the metrics of each.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/config/values.hpp>

#include "input/metrics.hpp"
#include "output/csv_cells.hpp"
#include "text.hpp"

namespace ranklap::command {

// Returns the heading line: `fixed_columns`, then a column for each metric and suffix. A metric
// gets the prefix "metric." if one of its columns would repeat the name of an earlier one. One with
// a rate also gets `rate_suffix`, if that is given.
inline std::string csv_heading(std::string_view fixed_columns, const std::set<MetricKey>& metrics,
                               const std::vector<std::string_view>& common_suffixes,
                               std::string_view rate_suffix = {}) {
  std::set<std::string> taken;
  for (const std::string_view column : detail::split(fixed_columns, ',')) taken.emplace(column);
  std::string heading{fixed_columns};
  for (const MetricKey& metric : metrics) {
    std::string name = metric.name;
    std::vector<std::string_view> suffixes = common_suffixes;
    if (metric.has_rate && !rate_suffix.empty()) suffixes.push_back(rate_suffix);
    const auto is_taken = [&](std::string_view suffix) {
      return taken.count(concat({name, suffix})) != 0;
    };
    while (std::any_of(suffixes.begin(), suffixes.end(), is_taken)) name.insert(0, "metric.");
    for (const std::string_view suffix : suffixes) {
      append(heading, {",", csv_text(*taken.insert(concat({name, suffix})).first)});
    }
  }
  return heading + "\r\n";
}

}  // namespace ranklap::command
