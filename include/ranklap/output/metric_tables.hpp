// Writes the metrics of the regions as tables of their own, where they do not fit beside the times.
// The program's counts never do, since they have rates too.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/output/path_text.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr std::size_t least_name_width = 24;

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
  append_path_table(out, profile.regions, least_name_width, [&](Columns& columns, auto path_of) {
    columns.add("Path");
    for (const Metric& metric : metrics) columns.add(metric_heading(metric));
    columns.end_row();
    for (const std::size_t index : rows) {
      const Region& region = profile.regions[index];
      const auto has = [&](const Metric& metric) {
        return region.counters.count(metric.name) != 0;
      };
      if (std::none_of(metrics.begin(), metrics.end(), has)) continue;
      columns.add(path_of(index));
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

inline void append_count_table(std::string& out, const Profile& profile, const std::string& name,
                               const std::vector<std::size_t>& regions) {
  const std::string label = shortened(printable(name), 24);
  const bool has_ranks = profile.ranks.size() > 1;
  append_path_table(out, profile.regions, least_name_width, [&](Columns& columns, auto path_of) {
    columns.add("Path").add(label).add(concat({label, "/s"}));
    if (has_ranks) columns.add("Min/rank").add("Max/rank");
    columns.end_row();
    for (const std::size_t index : regions) {
      const Region& region = profile.regions[index];
      const Measure& counter = region.counters.at(name);
      const double rate = rate_of(counter, region);
      columns.add(path_of(index));
      columns.add(fixed(total_of(counter), 0));
      columns.add(concat({region.estimated ? "~" : "", rate_text(rate)}));
      const bool is_on_all = counter.rank_count >= region.rank_count;
      if (has_ranks)
        columns.add(Numeral{is_on_all ? counter.value.min : 0}).add(Numeral{counter.value.max});
      columns.end_row();
    }
  });
}

// `rows` are the regions that the main table shows.
inline void append_count_tables(std::string& out, const Profile& profile,
                                const std::vector<std::size_t>& rows) {
  std::map<std::string, std::vector<std::size_t>> regions_by_count;
  for (const std::size_t i : rows) {
    for (const auto& [name, counter] : profile.regions[i].counters) {
      if (counter.has_rate) regions_by_count[name].push_back(i);
    }
  }
  for (const auto& [name, regions] : regions_by_count)
    append_count_table(out, profile, name, regions);
}

}  // namespace ranklap::detail
