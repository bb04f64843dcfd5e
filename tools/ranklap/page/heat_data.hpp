// Writes each rank's times and metrics for the heat map: `heat` and `heatMetrics` of data.d.ts.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "input/add.hpp"
#include "input/metrics.hpp"
#include "page/common_data.hpp"
#include "page/metrics.hpp"

namespace ranklap::command {

// These limits keep the file under about 10 MB, and the heat map quick to draw, however large the
// job. A row has two cells for each rank's times, and one for each metric.
inline constexpr std::size_t max_heat_cells = 1'000'000;
inline constexpr std::size_t max_heat_rows = 1000;

// A slow host that has no region points to the one where its rank differs most from the
// mean, so that the heat map can show it. Its own code counts for more than the others' waits.
inline void point_to_heat_rows(const Profile& profile, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.topic != slow_host_topic || finding.region != no_parent || !finding.rank) continue;
    double most = 0;
    for (std::size_t i = 0; i < profile.regions.size(); ++i) {
      const Region& region = profile.regions[i];
      for (const RankTime& row : region.per_rank) {
        if (row.rank != *finding.rank) continue;
        const double excess =
            static_cast<double>(row.self_ns) - region.self_ns.sum / region.rank_count;
        const double difference = region.kind == RegionKind::mpi ? std::abs(excess) / 10 : excess;
        if (difference <= most) continue;
        most = difference;
        finding.region = static_cast<int>(i);
        finding.in_self = true;
      }
    }
  }
}

// Returns the regions that findings name and the longest others that fit, in the order of the tree.
inline std::vector<std::size_t> heat_rows(const Profile& profile,
                                          const std::vector<Finding>& findings) {
  if (profile.ranks.size() < 2 || !has_rank_rows(profile)) return {};
  std::vector<std::size_t> rows(profile.regions.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(), [&](std::size_t a, std::size_t b) {
    return profile.regions[a].inclusive_ns.max > profile.regions[b].inclusive_ns.max;
  });
  std::stable_partition(rows.begin(), rows.end(), [&](std::size_t i) {
    return std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) {
      return finding.region == static_cast<int>(i);
    });
  });
  const std::vector<bool> outside_mpi = regions_outside_mpi(profile.regions);
  std::size_t count = 0;
  for (std::size_t cells = 0; count < std::min(rows.size(), max_heat_rows); ++count) {
    const Region& region = profile.regions[rows[count]];
    cells +=
        profile.ranks.size() * (2 + region.counters.size() + (outside_mpi[rows[count]] ? 1 : 0));
    if (cells > max_heat_cells && count > 0) break;
  }
  rows.resize(count);
  std::sort(rows.begin(), rows.end());
  return rows;
}

// Returns a list with each rank's value, or -1. A time keeps the five digits that the page shows.
inline std::string heat_cells(const std::vector<int>& ranks, const RankValues& values,
                              bool is_time) {
  std::string list;
  auto next = values.begin();
  for (const int rank : ranks) {
    std::int64_t value = next != values.end() && next->first == rank ? (next++)->second : -1;
    std::int64_t unit = 1;
    int exponent = 0;
    for (; is_time && value / unit >= 100'000; unit *= 10) ++exponent;
    value = (value + unit / 2) / unit;
    for (; exponent > 0 && value % 10 == 0; value /= 10) ++exponent;
    append(list, {list.empty() ? "[" : ",", value});
    if (exponent > 0) append(list, {"e", exponent});
  }
  return list + "]";
}

template <class TimeOf>
std::string heat_times(const Profile& profile, const Region& region, TimeOf time_of) {
  RankValues values;
  values.reserve(region.per_rank.size());
  for (const RankTime& row : region.per_rank)
    values.emplace_back(row.rank, std::invoke(time_of, row));
  return heat_cells(profile.ranks, values, true);
}

inline void write_heat_metric(JsonWriter& json, const std::string& name, const std::string& unit,
                              const std::vector<std::string>& lists) {
  json.open('{').field("name", printable(name)).field("unit", unit);
  write_list(json, "cells", lists, [](const std::string& list) { return list; });
  json.close('}');
}

// A metric is left out if the profile lacks the ranks' own values of it.
inline void write_heat_counter(JsonWriter& json, const Profile& profile, const Metric& metric,
                               const std::vector<std::size_t>& rows) {
  std::vector<std::string> lists;
  for (const std::size_t i : rows) {
    const Measure* measure = find_measure(profile.regions[i].counters, metric.name);
    const RankValues values = measure == nullptr ? RankValues{} : rank_values_of(*measure);
    if (measure != nullptr && values.empty()) return;
    lists.push_back(values.empty() ? "[]" : heat_cells(profile.ranks, values, metric.unit == "ns"));
  }
  write_heat_metric(json, metric.name, metric.unit, lists);
}

inline void write_heat_outside_mpi(JsonWriter& json, const Profile& profile,
                                   const std::vector<std::size_t>& rows) {
  const auto outside = [](const RankTime& row) { return row.inclusive_ns - row.mpi_ns; };
  std::vector<std::string> lists;
  lists.reserve(rows.size());
  const std::vector<bool> is_shown = regions_outside_mpi(profile.regions);
  for (const std::size_t i : rows)
    lists.push_back(is_shown[i] ? heat_times(profile, profile.regions[i], outside) : "[]");
  write_heat_metric(json, outside_mpi_title, "ns", lists);
}

inline void write_heat(JsonWriter& json, const Profile& profile,
                       const std::vector<Finding>& findings) {
  const std::vector<std::size_t> rows = heat_rows(profile, findings);
  json.line().key("heat").open('[');
  for (const std::size_t i : rows) {
    const std::string inclusive = heat_times(profile, profile.regions[i], &RankTime::inclusive_ns);
    const std::string self = heat_times(profile, profile.regions[i], &RankTime::self_ns);
    json.line().open('{').field("region", i).key("inclusive").raw(inclusive);
    if (self != inclusive) json.key("self").raw(self);
    json.close('}');
  }
  json.close(']').line().key("heatMetrics").open('[');
  for (const Metric& metric : profile.metrics()) {
    if (metric.per_region) write_heat_counter(json, profile, metric, rows);
  }
  write_heat_outside_mpi(json, profile, rows);
  json.close(']');
}

}  // namespace ranklap::command
