// The changes of the metrics in a Diff, as text.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>

#include "compare/diff.hpp"
#include "findings/paths.hpp"
#include "output/change_text.hpp"
#include "text.hpp"

namespace ranklap::command {

// Returns "-" for a side that does not have the metric there.
inline std::string metric_side_text(const RunStatistics& side, std::string_view unit) {
  return side.runs == 0 ? "-" : detail::measure_text(side.mean, unit);
}

// Returns the change with its sign and unit, such as "+1.5 KiB". It is empty if only one side
// recorded the metric.
inline std::string metric_change_text(const Change& change, const MetricChange& metric) {
  if (!metric.is_on_both_sides()) return "";
  if (change.amount() == 0) return "0";
  return (change.amount() > 0 ? "+" : "-") +
         detail::measure_text(std::fabs(change.amount()), metric.unit);
}

// Lists the regions in which the metric changed, largest change first.
inline std::vector<std::size_t> changed_regions(const MetricChange& metric) {
  std::vector<std::size_t> regions;
  for (const auto& [region, change] : metric.regions) {
    if (change.amount() != 0) regions.push_back(region);
  }
  const auto size = [&](std::size_t i) { return std::fabs(metric.regions.at(i).amount()); };
  std::stable_sort(regions.begin(), regions.end(),
                   [&](std::size_t a, std::size_t b) { return size(a) > size(b); });
  return regions;
}

// Each metric has a row for the whole run, and below it up to `max_rows` regions.
inline void append_metric_changes(std::string& out, const Diff& diff, std::size_t max_rows) {
  constexpr std::size_t label_width = 40;
  detail::Columns columns;
  columns.add("Metric").add("A").add("B").add("Change").add("Change %");
  if (diff.has_spread()) columns.add("");
  columns.end_row();
  const auto add_row = [&](const std::string& label, const Change& change,
                           const MetricChange& metric) {
    const std::string& unit = metric.unit;
    columns.add(label).add(metric_side_text(change.a, unit)).add(metric_side_text(change.b, unit));
    columns.add(metric_change_text(change, metric)).add(per_cent_text(change));
    if (diff.has_spread()) columns.add(change.is_noise() ? "noise" : "");
    columns.end_row();
  };
  detail::PathTexts paths{diff.paths};
  std::size_t omitted = 0;
  for (const auto& [key, metric] : diff.metrics) {
    add_row(detail::shortened(printable(key.name), label_width), metric.whole_run, metric);
    if (!metric.is_on_both_sides()) continue;
    const std::vector<std::size_t> regions = changed_regions(metric);
    const std::size_t shown = std::min(regions.size(), max_rows);
    for (std::size_t i = 0; i < shown; ++i) {
      add_row("  " + paths.of(regions[i], label_width), metric.regions.at(regions[i]), metric);
    }
    omitted += regions.size() - shown;
  }
  columns.append_to(out);
  if (omitted > 0) {
    append(out, {"... and ", counted(omitted, "smaller change"), "; --top 0 shows all.\n"});
  }
  out += "A metric is the sum over the ranks or their highest value, as its rule says.\n";
}

}  // namespace ranklap::command
