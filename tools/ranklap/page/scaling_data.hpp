// Writes a scaling study as the `ScalingData` of data.d.ts.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "output/scaling_text.hpp"
#include "page/common_data.hpp"

namespace ranklap::command {

inline void write_points(JsonWriter& json, const ScalingStudy& study, const Series& series) {
  const auto fraction = [](std::optional<double> value) {
    return value ? fixed(*value, 5) : "null";
  };
  json.line().open('[');
  for (std::size_t i = 0; i < series.size(); ++i) {
    if (series[i].runs == 0) {
      json.raw("null");
      continue;
    }
    json.open('{').key("time").raw(fixed(series[i].mean, 0));
    json.key("min").raw(fixed(series[i].min, 0)).key("max").raw(fixed(series[i].max, 0));
    json.key("ideal").raw(fixed(study.ideal(series, i), 0));
    json.key("speedup").raw(fraction(study.speedup(series, i)));
    json.key("efficiency").raw(fraction(study.efficiency(series, i))).close('}');
  }
  json.close(']');
}

inline void write_scaling_times(JsonWriter& json, const ScalingStudy& study,
                                Series RegionScaling::*times) {
  write_list(json.open('{'), "lost", study.regions,
             [&](const RegionScaling& r) { return fixed(study.lost(r.*times), 0); });
  json.line().key("points").open('[');
  for (const RegionScaling& region : study.regions) write_points(json, study, region.*times);
  json.close(']').close('}');
}

inline void write_component(JsonWriter& json, const ScalingStudy& study, Notes notes) {
  json.open('{').field("kind", "scaling").field("name", detail::shown_name(study.name));
  json.field("summary", scaling_summary(study));
  for (const std::string& warning : study.warnings) notes.push_back({"unlike", 1, warning});
  std::vector<Finding> findings = scaling_findings(study);
  const std::vector<Finding> remarks = scaling_notes(study);
  findings.insert(findings.end(), remarks.begin(), remarks.end());
  write_findings_and_problems(json, findings, notes);
  json.line().key("sizes").open('[');
  for (std::size_t i = 0; i < study.sizes.size(); ++i) {
    json.open('{')
        .field("label", size_text(study.sizes[i]))
        .field("short", short_size_text(study, i));
    json.field("cores", study.sizes[i].cores()).field("threads", study.sizes[i].threads).close('}');
  }
  write_points(json.close(']').line().key("wholeRun"), study, study.whole_run);
  write_paths(json.line().key("regions").open('{'), study.paths);
  if (study.has_outside) json.field("outside", study.paths.size() - 1);
  write_scaling_times(json.key("inclusive"), study, &RegionScaling::inclusive);
  write_scaling_times(json.key("self"), study, &RegionScaling::self);
  json.close('}').key("regionMetrics").raw("[]");
  write_tables(json,
               {{"sizes", "The whole run, by its slowest rank", size_headings, size_rows(study)}});
  json.close('}');
}

}  // namespace ranklap::command
