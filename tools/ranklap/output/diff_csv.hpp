// Writes comparisons as CSV, with one row for each path.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compare/diff.hpp"
#include "findings/paths.hpp"
#include "input/metrics.hpp"
#include "output/csv_cells.hpp"
#include "output/metric_columns.hpp"
#include "text.hpp"

namespace ranklap::command {

inline constexpr std::string_view diff_csv_columns =
    "component,path,name,a_s,b_s,change_s,change_percent,self_a_s,self_b_s,spread_s,status,error_s,"
    "self_error_s";

// Appends a metric's value in A, its value in B and the change. A side that did not record the
// metric has an empty cell, and so has the change.
inline void append_metric_cells(std::string& out, const Diff& diff, const MetricKey& key,
                                std::size_t region) {
  const auto found = diff.metrics.find(key);
  if (found == diff.metrics.end() || (key.per_region && found->second.regions.count(region) == 0)) {
    out += ",,,";
    return;
  }
  const MetricChange& metric = found->second;
  const Change& change = key.per_region ? metric.regions.at(region) : metric.whole_run;
  append(out, {",", metric.whole_run.is_new() ? "" : fixed(change.a.mean, 3), ",",
               metric.whole_run.is_gone() ? "" : fixed(change.b.mean, 3), ",",
               metric.is_on_both_sides() ? fixed(change.amount(), 3) : ""});
}

inline void append_diff_csv(std::string& out, const Diff& diff,
                            const std::set<MetricKey>& metrics) {
  for (const std::size_t i : regions_by_change(diff)) {
    const auto& [change, self] = diff.regions[i];
    const char* status = change.amount() > 0 ? "slower" : change.amount() < 0 ? "faster" : "same";
    if (change.is_noise()) status = "noise";
    if (change.is_new() || change.is_gone()) status = change.is_new() ? "new" : "gone";
    append(out, {csv_text(diff.name), ",", csv_text(full_path(diff.paths, i)), ",",
                 csv_text(diff.paths[i].name), ",", csv_seconds(change.a.mean), ",",
                 csv_seconds(change.b.mean), ",", csv_seconds(change.amount()), ","});
    append(out, {change.a.mean > 0 ? fixed(100 * change.amount() / change.a.mean, 3) : "", ",",
                 csv_seconds(self.a.mean), ",", csv_seconds(self.b.mean), ",",
                 diff.has_spread() ? csv_seconds(change.spread()) : "", ",", status, ",",
                 csv_error(change.error()), ",", csv_error(self.error())});
    for (const MetricKey& metric : metrics) append_metric_cells(out, diff, metric, i);
    out += "\r\n";
  }
}

inline std::string diffs_csv(const std::vector<Comparison>& comparisons) {
  std::set<MetricKey> metrics;
  for (const Comparison& comparison : comparisons) {
    for (const auto& entry : comparison.diff.metrics) metrics.insert(entry.first);
  }
  std::string out = csv_heading(diff_csv_columns, metrics, {"_a", "_b", "_change"});
  for (const Comparison& comparison : comparisons) append_diff_csv(out, comparison.diff, metrics);
  return out;
}

}  // namespace ranklap::command
