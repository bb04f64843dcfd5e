// Writes the metrics of a profile or a diff into the page's data, with the rates and efficiencies
// that follow from them. The text is made here, so that the page shows a unit just as the tables
// do.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/efficiency.hpp>

#include "compare/diff.hpp"
#include "input/metrics.hpp"
#include "output/diff_text.hpp"
#include "page/common_data.hpp"

namespace ranklap::command {

// MetricCell and RegionMetric have the same names in data.d.ts.
struct MetricCell {
  std::size_t region;
  double value;
  std::string text;
  std::string description;
};

struct RegionMetric {
  std::string name;
  const char* ramp;
  const char* meaning;
  std::vector<MetricCell> cells{};
};

inline void write_region_metrics(JsonWriter& json, const std::vector<RegionMetric>& metrics) {
  json.line().key("regionMetrics").open('[');
  for (const RegionMetric& metric : metrics) {
    if (metric.cells.empty()) continue;
    json.line().open('{').field("name", printable(metric.name)).field("ramp", metric.ramp);
    json.field("meaning", metric.meaning).key("cells").open('[');
    for (const MetricCell& cell : metric.cells) {
      json.line().open('{').field("region", cell.region).key("value").raw(fixed(cell.value, 4));
      json.field("text", cell.text).field("description", cell.description).close('}');
    }
    json.close(']').close('}');
  }
  json.close(']');
}

// Returns text such as "1.5 KiB (rank 3)".
inline std::string value_and_rank(std::int64_t value, int rank, const std::string& unit) {
  return concat({detail::measure_text(static_cast<double>(value), unit), " (rank ", rank, ")"});
}

inline void add_amounts_and_rates(std::vector<RegionMetric>& list, const Profile& profile,
                                  const Metric& metric) {
  RegionMetric amounts{metric.name, "amount",
                       metric.rule == Rule::sum
                           ? "the self amount, without the regions inside, summed over the ranks"
                           : "the highest self amount of any rank, without the regions inside"};
  RegionMetric rates{metric.name + "/s", "amount",
                     "the sum over the ranks, for each second of the region"};
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Measure* measure = find_measure(profile.regions[i].counters, metric.name);
    if (measure == nullptr) continue;
    const std::string total = detail::measure_text(detail::total_of(*measure), metric.unit);
    std::string description = total;
    if (profile.ranks.size() > 1) {
      description = value_and_rank(measure->value.max, measure->value.max_rank, metric.unit);
      if (metric.rule == Rule::sum) description = concat({total, ", at most ", description});
    }
    amounts.cells.push_back({i, detail::total_of(*measure), total, description});
    if (!measure->has_rate) continue;
    const double rate = detail::rate_of(*measure, profile.regions[i]);
    rates.cells.push_back({i, rate, detail::rate_text(rate), detail::rate_text(rate)});
  }
  list.push_back(std::move(amounts));
  list.push_back(std::move(rates));
}

inline std::vector<RegionMetric> efficiencies_of_regions(const Profile& profile) {
  std::vector<RegionMetric> list;
  for (const char* name : {"Parallel eff.", "Load balance", "Communication"})
    list.push_back({name, "efficiency", "of the region with all inside it"});
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const auto efficiency = detail::efficiency_of(profile, profile.regions[i]);
    if (!efficiency) continue;
    auto metric = list.begin();
    for (const double value :
         {efficiency->parallel(), efficiency->load_balance(), efficiency->communication()}) {
      const std::string text = fixed(100 * value, 1) + "%";
      (metric++)->cells.push_back({i, value, text, text});
    }
  }
  return list;
}

// Returns which regions show their time outside MPI. For one with no MPI calls that is all of its
// time. None does unless some region has MPI calls inside.
inline std::vector<bool> regions_outside_mpi(const std::vector<Region>& regions) {
  const auto has_calls = [](const Region& region) { return region.outside_mpi_ns.has_value(); };
  const bool is_known = std::any_of(regions.begin(), regions.end(), has_calls);
  std::vector<bool> shown;
  for (const Region& region : regions) {
    const bool is_above_mpi =
        region.parent == no_parent ? is_known : shown[static_cast<std::size_t>(region.parent)];
    shown.push_back(is_above_mpi && region.kind != RegionKind::mpi);
  }
  return shown;
}

inline RegionMetric times_outside_mpi(const Profile& profile) {
  RegionMetric metric{outside_mpi_title, "amount",
                      "the inclusive time less that in MPI calls, as a mean over the ranks"};
  const std::vector<bool> is_shown = regions_outside_mpi(profile.regions);
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Region& region = profile.regions[i];
    if (!is_shown[i]) continue;
    const Spread time = detail::time_outside_mpi(region);
    const double mean = time.sum / region.rank_count;
    metric.cells.push_back({i, mean, detail::duration_text(mean),
                            concat({long_duration_text(mean), " a rank, at most ",
                                    long_duration_text(time.max), " (rank ", time.max_rank, ")"})});
  }
  return metric;
}

inline void write_region_metrics(JsonWriter& json, const Profile& profile) {
  std::vector<RegionMetric> list = efficiencies_of_regions(profile);
  list.push_back(times_outside_mpi(profile));
  for (const Metric& metric : profile.metrics()) {
    if (metric.per_region) add_amounts_and_rates(list, profile, metric);
  }
  write_region_metrics(json, list);
}

inline void write_region_metrics(JsonWriter& json, const Diff& diff) {
  std::vector<RegionMetric> list;
  for (const auto& [key, metric] : diff.metrics) {
    if (!key.per_region || !metric.is_on_both_sides()) continue;
    list.push_back(
        {key.name, "change", "the self amount, without the regions inside, of all ranks"});
    for (const auto& [region, change] : metric.regions) {
      const std::vector<std::string> cells = metric_cells(change, metric);
      list.back().cells.push_back(
          {region, change.amount(), cells[2], concat({"A ", cells[0], ", B ", cells[1]})});
    }
  }
  write_region_metrics(json, list);
}

inline TextTable metrics_table(const Profile& profile) {
  TextTable table{"metrics", "Metrics of the ranks", {"Metric", "Min", "Mean", "Max", "Sum"}};
  for (const auto& [name, measure] : profile.measures) {
    const Spread& value = measure.value;
    table.rows.push_back(
        {printable(name), value_and_rank(value.min, value.min_rank, measure.unit),
         detail::measure_text(value.sum / measure.rank_count, measure.unit),
         value_and_rank(value.max, value.max_rank, measure.unit),
         measure.rule == Rule::sum ? detail::measure_text(value.sum, measure.unit) : ""});
  }
  return table;
}

inline TextTable metrics_table(const Diff& diff) {
  TextTable table{
      "metrics", "Metrics of the whole run", {"Metric", "A", "B", "Change", "Change %"}};
  for (const auto& [key, metric] : diff.metrics) {
    auto& row = table.rows.emplace_back(metric_cells(metric.whole_run, metric));
    row.insert(row.begin(), printable(key.name));
    if (metric.whole_run.is_noise()) row.back() += " (noise)";
  }
  return table;
}

}  // namespace ranklap::command
