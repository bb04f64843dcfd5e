// Writes the metrics of the regions as tables of their own, where they do not fit beside the times.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <ranklap/output/count_tables.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Returns the metric's total over the ranks, or an empty text if the region has none.
inline std::string metric_cell(const Region& region, const Metric& metric) {
  const auto counter = region.counters.find(metric.name);
  return counter == region.counters.end() ? ""
                                          : measure_text(total_of(counter->second), metric.unit);
}

inline std::string metric_heading(const Metric& metric) {
  return shortened(printable(metric.name), 48);
}

// The table has those of `rows` that have one of the metrics.
inline void append_metric_table(std::string& out, const Profile& profile,
                                const std::vector<Metric>& metrics,
                                const std::vector<std::size_t>& rows) {
  PathTexts paths{profile.regions};
  append_path_table(out, [&](Columns& columns, std::size_t path_width) {
    columns.add("Path");
    for (const Metric& metric : metrics) columns.add(metric_heading(metric));
    columns.end_row();
    for (const std::size_t index : rows) {
      const Region& region = profile.regions[index];
      const auto has = [&](const Metric& metric) {
        return region.counters.count(metric.name) != 0;
      };
      if (std::none_of(metrics.begin(), metrics.end(), has)) continue;
      columns.add(paths.of(index, path_width));
      for (const Metric& metric : metrics) columns.add(metric_cell(region, metric));
      columns.end_row();
    }
  });
}

// Each table takes as many of the metrics as leave room for the paths.
inline void append_metric_tables(std::string& out, const Profile& profile,
                                 const std::vector<Metric>& metrics,
                                 const std::vector<std::size_t>& rows) {
  constexpr std::size_t room = page_width - 32;
  std::vector<Metric> group;
  std::size_t taken = 0;
  for (const Metric& metric : metrics) {
    std::size_t width = width_of(metric_heading(metric));
    for (const std::size_t index : rows)
      width = std::max(width, metric_cell(profile.regions[index], metric).size());
    width += Columns::gap;
    if (!group.empty() && taken + width > room) {
      append_metric_table(out, profile, group, rows);
      group.clear();
      taken = 0;
    }
    group.push_back(metric);
    taken += width;
  }
  if (!group.empty()) append_metric_table(out, profile, group, rows);
}

}  // namespace ranklap::detail
