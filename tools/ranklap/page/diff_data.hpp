// Writes a comparison as the `DiffData` of data.d.ts.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "compare/diff.hpp"
#include "findings/words.hpp"
#include "output/diff_text.hpp"
#include "page/common_data.hpp"
#include "page/metrics.hpp"
#include "page/page.hpp"

namespace ranklap::command {

inline std::vector<Finding> findings_in_diff(const Diff& diff, const std::vector<Finding>& causes) {
  std::vector<Finding> findings{{"In all", diff_summary(diff)}, {"Noise", noise_text(diff)}};
  findings.insert(findings.end(), causes.begin(), causes.end());
  for (const Finding& finding : changes_of_ranks(diff)) findings.push_back(finding);
  for (const auto& [topic, sign] : {std::pair{"Slowed most", 1.0}, {"Sped up most", -1.0}}) {
    Finding finding{topic, {}, no_parent, true};
    double most = 0;
    for (std::size_t i = 0; i < diff.regions.size(); ++i) {
      const Change& self = diff.regions[i].self;
      if (self.is_noise() || sign * self.amount() <= most) continue;
      most = sign * self.amount();
      finding.region = static_cast<int>(i);
    }
    if (finding.region == no_parent) continue;
    const auto i = static_cast<std::size_t>(finding.region);
    finding.text = concat({quoted_path(diff.paths, finding.region), " is ",
                           time_change_text(diff.regions[i].self), " in its self time."});
    findings.push_back(finding);
  }
  if (!diff.common_mpi_library.empty()) {
    findings.push_back({"Same MPI library", printable(diff.common_mpi_library)});
  }
  return findings;
}

inline void write_changes(JsonWriter& json, const std::vector<RegionChange>& regions,
                          Change RegionChange::*times) {
  const auto time = [](const RunStatistics& side) {
    return side.runs == 0 ? "null" : fixed(side.mean, 0);
  };
  json.open('{');
  write_list(json, "a", regions, [&](const RegionChange& r) { return time((r.*times).a); });
  write_list(json, "b", regions, [&](const RegionChange& r) { return time((r.*times).b); });
  write_list(json, "spread", regions,
             [&](const RegionChange& r) { return fixed((r.*times).spread(), 0); });
  write_list(json, "noise", regions,
             [&](const RegionChange& r) { return boolean((r.*times).is_noise()); });
  write_list(json, "error", regions,
             [&](const RegionChange& r) { return error_text((r.*times).error()); });
  json.close('}');
}

inline void write_listing(JsonWriter& json, const Diff& diff) {
  write_paths(json.line().key("regions").open('{'), diff.paths);
  write_changes(json.key("inclusive"), diff.regions, &RegionChange::inclusive);
  write_changes(json.key("self"), diff.regions, &RegionChange::self);
  write_region_metrics(json.close('}'), diff);
}

inline TextTable phases_table(const Diff& diff) {
  TextTable table{"phases", "Phases, each on its slowest rank", {"Phase", "A", "B", "B is"}};
  for (const auto& [label, change] : phases_of(diff)) {
    table.rows.push_back({label, detail::duration_text(change.a.mean),
                          detail::duration_text(change.b.mean), time_change_text(change)});
  }
  return table;
}

inline TextTable functions_table(const Comparison& comparison) {
  TextTable table{
      "changed-functions", "Functions whose CPU time changed", {"Function", "A", "B", "B is"}};
  if (!comparison.functions) return table;
  for (const auto& [name, times] : comparison.functions->list) {
    const Change& change = times.inclusive;
    table.rows.push_back({printable(name), detail::duration_text(change.a.mean),
                          detail::duration_text(change.b.mean), time_change_text(change)});
  }
  return table;
}

inline TextTable metadata_table(const Diff& diff) {
  TextTable table{"metadata", "Metadata that differs, apart from ids and times", {"Key", "A", "B"}};
  for (const auto& [key, values] : diff.metadata) {
    table.rows.push_back({printable(key), printable(differing_part(values.a, values.b)),
                          printable(differing_part(values.b, values.a))});
  }
  return table;
}

inline void write_component(JsonWriter& json, const Comparison& comparison, const Notes& notes,
                            const GateVerdict& gate) {
  const Diff& diff = comparison.diff;
  json.open('{').field("kind", "diff").field("name", detail::shown_name(diff.name));
  json.field("summary", concat({"A: ", comparison.a, ". B: ", comparison.b, "."}));
  json.field("hasSpread", diff.has_spread());
  if (!gate.text.empty()) {
    json.key("gate").open('{').field("failed", !gate.failing.empty()).field("text", gate.text);
    json.field("failsHere", gate.failing.count(diff.name) != 0).close('}');
  }
  write_findings_and_problems(json, findings_in_diff(diff, comparison.causes), notes);
  write_listing(json, diff);
  write_listing(json.line().key("flat").open('{'), comparison.flat);
  std::vector<double> self_times;
  self_times.reserve(diff.regions.size());
  for (const RegionChange& region : diff.regions)
    self_times.push_back(region.self.a.mean + region.self.b.mean);
  write_flat_links(json, diff.paths, self_times, comparison.flat.paths, comparison.flat_is_exact);
  write_tables(json.close('}'), {phases_table(diff), functions_table(comparison),
                                 metrics_table(diff), metadata_table(diff)});
  json.close('}');
}

}  // namespace ranklap::command
