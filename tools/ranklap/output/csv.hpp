// Writes profiles as CSV, with one row for each path, for spreadsheets and data frames.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/efficiency.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

#include "findings/paths.hpp"
#include "findings/run_facts.hpp"
#include "input/metrics.hpp"
#include "output/csv_cells.hpp"
#include "output/metric_columns.hpp"
#include "text.hpp"

namespace ranklap::command {

inline constexpr std::string_view profile_csv_columns =
    "component,path,name,depth,kind,ranks,calls,min_s,avg_s,max_s,slowest_rank,slowest_host,"
    "self_min_s,self_avg_s,self_max_s,self_slowest_rank,open,estimated,error_s,self_error_s,"
    "overhead_s,parallel_efficiency,load_balance,communication_efficiency";

inline std::string efficiency_cells(const std::optional<detail::Efficiency>& efficiency) {
  if (!efficiency) return ",,,";
  return concat({",", fixed(efficiency->parallel(), 4), ",", fixed(efficiency->load_balance(), 4),
                 ",", fixed(efficiency->communication(), 4)});
}

// Appends the total, min, mean and max over the ranks, or empty cells if `measure` is null.
inline void append_measure_cells(std::string& out, const Measure* measure) {
  if (measure == nullptr) {
    out += ",,,,";
    return;
  }
  append(out, {",", fixed(detail::total_of(*measure), 0), ",", measure->value.min, ",",
               fixed(measure->value.sum / measure->rank_count, 3), ",", measure->value.max});
}

inline void append_profile_csv(std::string& out, const Profile& profile,
                               const std::set<MetricKey>& metrics, detail::SiblingOrder order) {
  const auto times = [](const Spread& time, int ranks) {
    return concat({csv_seconds(static_cast<double>(time.min)), ",", csv_seconds(time.sum / ranks),
                   ",", csv_seconds(static_cast<double>(time.max)), ",", time.max_rank});
  };

  const std::string overhead =
      profile.region_cost_ns == 0 ? "" : csv_seconds(static_cast<double>(profile.overhead_ns.max));
  const std::vector<double> of_self = detail::self_errors(profile.regions);
  for (const detail::TreeRow row : detail::depth_first(profile.regions, order)) {
    const Region& region = profile.regions[row.region];
    append(out, {csv_text(profile.name), ",", csv_text(full_path(profile.regions, row.region)), ",",
                 csv_text(region.name), ",", row.depth, ",", detail::name_of(region.kind), ",",
                 region.rank_count, ",", region.calls.sum, ","});
    append(out,
           {times(region.inclusive_ns, region.rank_count), ",",
            csv_text(host_of(profile, region.inclusive_ns.max_rank)), ",",
            times(region.self_ns, region.rank_count), region.open ? ",true" : ",false",
            region.estimated ? ",true," : ",false,", csv_error(detail::inclusive_error(region)),
            ",", csv_error(of_self[row.region]), ",", overhead});
    out += efficiency_cells(detail::efficiency_of(profile, region));
    for (const MetricKey& metric : metrics) {
      const Measure* measure =
          find_measure(metric.per_region ? region.counters : profile.measures, metric.name);
      append_measure_cells(out, measure);
      if (metric.has_rate)
        append(out, {",", measure == nullptr ? "" : fixed(detail::rate_of(*measure, region), 6)});
    }
    out += "\r\n";
  }
}

inline std::string profiles_csv(const std::vector<const Profile*>& profiles,
                                detail::SiblingOrder order) {
  std::set<MetricKey> metrics;
  for (const Profile* profile : profiles) {
    for (const Metric& metric : profile->metrics()) metrics.emplace(metric);
  }
  std::string out =
      csv_heading(profile_csv_columns, metrics, {"", "_min", "_avg", "_max"}, "_per_s");
  for (const Profile* profile : profiles) append_profile_csv(out, *profile, metrics, order);
  return out;
}

}  // namespace ranklap::command
