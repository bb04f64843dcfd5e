// Writes the metrics of a profile or a diff into the page's data: `regionMetrics` and `metricRows`
// of data.d.ts. The text is made here, so that the page shows a unit just as the tables do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/profile.hpp>

#include "analysis/diff.hpp"
#include "analysis/metrics.hpp"
#include "output/diff_metrics.hpp"
#include "text.hpp"

namespace ranklap::command {

inline void write_metric_cell(detail::JsonWriter& json, std::size_t region, double value,
                              const std::string& text, const std::string& description) {
  json.line().open('{').field("region", region).key("value").raw(fixed(value, 0));
  json.field("text", text).field("description", description).close('}');
}

inline void write_metric_row(detail::JsonWriter& json, const std::vector<std::string>& cells) {
  json.line().open('[');
  for (const std::string& cell : cells) json.value(cell);
  json.close(']');
}

// Returns text such as "1.5 KiB (rank 3)".
inline std::string value_and_rank(std::int64_t value, int rank, const std::string& unit) {
  return concat({detail::measure_text(static_cast<double>(value), unit), " (rank ", rank, ")"});
}

inline void write_region_metric(detail::JsonWriter& json, const Profile& profile,
                                const Metric& metric) {
  json.line().open('{').field("name", printable(metric.name)).key("cells").open('[');
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Measure* measure = find_measure(profile.regions[i].counters, metric.name);
    if (measure == nullptr) continue;
    const std::string total = detail::measure_text(detail::total_of(*measure), metric.unit);
    std::string description = total;
    if (profile.ranks.size() > 1) {
      description = value_and_rank(measure->value.max, measure->value.max_rank, metric.unit);
      if (metric.rule == Rule::sum) description = concat({total, ", at most ", description});
    }
    if (measure->has_rate) {
      const double rate = detail::rate_of(*measure, profile.regions[i]);
      append(description, {", ", detail::rate_text(rate), " per second"});
    }
    write_metric_cell(json, i, detail::total_of(*measure), total, description);
  }
  json.close(']').close('}');
}

inline void write_metrics(detail::JsonWriter& json, const Profile& profile) {
  const std::vector<Metric> metrics = profile.metrics();
  json.line().key("regionMetrics").open('[');
  for (const Metric& metric : metrics) {
    if (metric.per_region) write_region_metric(json, profile, metric);
  }
  json.close(']').line().key("metricRows").open('[');
  for (const Metric& metric : metrics) {
    if (metric.per_region) continue;
    const Measure& measure = profile.measures.at(metric.name);
    const Spread& value = measure.value;
    write_metric_row(
        json, {printable(metric.name), value_and_rank(value.min, value.min_rank, metric.unit),
               detail::measure_text(value.sum / measure.rank_count, metric.unit),
               value_and_rank(value.max, value.max_rank, metric.unit),
               metric.rule == Rule::sum ? detail::measure_text(value.sum, metric.unit) : ""});
  }
  json.close(']');
}

inline void write_metrics(detail::JsonWriter& json, const Diff& diff) {
  json.line().key("regionMetrics").open('[');
  for (const auto& [key, metric] : diff.metrics) {
    if (!key.per_region || !metric.is_on_both_sides()) continue;
    json.line().open('{').field("name", printable(key.name)).key("cells").open('[');
    for (const auto& [region, change] : metric.regions) {
      write_metric_cell(json, region, change.amount(), metric_change_text(change, metric),
                        concat({"A ", metric_side_text(change.a, metric.unit), ", B ",
                                metric_side_text(change.b, metric.unit)}));
    }
    json.close(']').close('}');
  }
  json.close(']').line().key("metricRows").open('[');
  for (const auto& [key, metric] : diff.metrics) {
    const Change& change = metric.whole_run;
    write_metric_row(json,
                     {printable(key.name), metric_side_text(change.a, metric.unit),
                      metric_side_text(change.b, metric.unit), metric_change_text(change, metric),
                      per_cent_text(change) + (change.is_noise() ? " (noise)" : "")});
  }
  json.close(']');
}

}  // namespace ranklap::command
