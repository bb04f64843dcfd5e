#include "output/csv.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include <ranklap/output/path_text.hpp>
#include <ranklap/profile/counts.hpp>
#include <ranklap/profile/efficiency.hpp>
#include <ranklap/profile/estimates.hpp>

#include "findings/run_facts.hpp"
#include "input/match_paths.hpp"
#include "input/metrics.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

// Returns a user's text as one cell. A spreadsheet would run a cell that starts like a formula, and
// takes one that starts with an apostrophe as text.
std::string csv_text(std::string_view text) {
  const std::string shown = printable(text);
  const std::size_t first = shown.find_first_not_of(' ');
  const bool like_formula = first != std::string::npos &&
                            std::string_view{"=+-@"}.find(shown[first]) != std::string_view::npos;
  std::string cell = like_formula ? "\"'" : "\"";
  for (const char c : shown) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string csv_seconds(double ns) { return fixed(ns / 1e9, 9); }

// Returns a standard error in seconds, or an empty cell for an exact time.
std::string csv_error(double ns) { return ns < 0 ? "" : csv_seconds(ns); }

// Returns the whole path, with its names unchanged.
std::string full_path(const std::vector<Region>& regions, std::size_t index) {
  std::string text;
  for (const Region* step : path_to(regions, static_cast<int>(index)))
    append(text, {step->parent == no_parent ? "" : detail::path_separator, step->name});
  return text;
}

// Returns the heading line: `fixed_columns`, then a column for each metric and suffix. A metric
// gets the prefix "metric." if one of its columns would repeat the name of an earlier one. One with
// a rate also gets `rate_suffix`, if that is given.
std::string csv_heading(std::string_view fixed_columns, const std::set<MetricKey>& metrics,
                        const std::vector<std::string_view>& common_suffixes,
                        std::string_view rate_suffix = {}) {
  std::set<std::string> taken;
  for (const std::string_view column : detail::split(fixed_columns, ',')) taken.emplace(column);
  std::string heading{fixed_columns};
  for (const MetricKey& metric : metrics) {
    std::string name = metric.name;
    std::vector<std::string_view> suffixes = common_suffixes;
    if (metric.has_rate && !rate_suffix.empty()) suffixes.push_back(rate_suffix);
    const auto is_taken = [&](std::string_view suffix) {
      return taken.count(concat({name, suffix})) != 0;
    };
    while (std::any_of(suffixes.begin(), suffixes.end(), is_taken)) name.insert(0, "metric.");
    for (const std::string_view suffix : suffixes) {
      append(heading, {",", csv_text(*taken.insert(concat({name, suffix})).first)});
    }
  }
  return heading + "\r\n";
}

constexpr std::string_view profile_csv_columns =
    "component,path,name,depth,kind,ranks,calls,min_s,avg_s,max_s,slowest_rank,slowest_host,"
    "self_min_s,self_avg_s,self_max_s,self_slowest_rank,open,estimated,error_s,self_error_s,"
    "overhead_s,parallel_efficiency,load_balance,communication_efficiency";

std::string efficiency_cells(const std::optional<detail::Efficiency>& efficiency) {
  if (!efficiency) return ",,,";
  return concat({",", fixed(efficiency->parallel(), 4), ",", fixed(efficiency->load_balance(), 4),
                 ",", fixed(efficiency->communication(), 4)});
}

// Returns the total, min, mean and max over the ranks, or empty cells if `measure` is null.
std::string measure_cells(const Measure* measure) {
  if (measure == nullptr) return ",,,,";
  return concat({",", fixed(detail::total_of(*measure), 0), ",", measure->value.min, ",",
                 fixed(measure->value.sum / measure->rank_count, 3), ",", measure->value.max});
}

void append_profile_csv(std::string& out, const Profile& profile,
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
      out += measure_cells(measure);
      if (metric.has_rate)
        append(out, {",", measure == nullptr ? "" : fixed(detail::rate_of(*measure, region), 6)});
    }
    out += "\r\n";
  }
}

constexpr std::string_view diff_csv_columns =
    "component,path,name,a_s,b_s,change_s,change_percent,self_a_s,self_b_s,spread_s,status,error_s,"
    "self_error_s";

// Returns a metric's value in A, its value in B and the change. A side that did not record the
// metric has an empty cell, and so has the change.
std::string change_cells(const Diff& diff, const MetricKey& key, std::size_t region) {
  const auto found = diff.metrics.find(key);
  if (found == diff.metrics.end() || (key.per_region && found->second.regions.count(region) == 0))
    return ",,,";
  const MetricChange& metric = found->second;
  const Change& change = key.per_region ? metric.regions.at(region) : metric.whole_run;
  return concat({",", metric.whole_run.is_new() ? "" : fixed(change.a.mean, 3), ",",
                 metric.whole_run.is_gone() ? "" : fixed(change.b.mean, 3), ",",
                 metric.is_on_both_sides() ? fixed(change.amount(), 3) : ""});
}

void append_diff_csv(std::string& out, const Diff& diff, const std::set<MetricKey>& metrics) {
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
    for (const MetricKey& metric : metrics) out += change_cells(diff, metric, i);
    out += "\r\n";
  }
}

void append_series_csv(std::string& out, const ScalingStudy& study, const std::string& path,
                       const Series& series) {
  const auto fraction = [](std::optional<double> value) { return value ? fixed(*value, 6) : ""; };
  for (std::size_t i = 0; i < series.size(); ++i) {
    if (series[i].runs == 0) continue;
    append(out, {csv_text(path), ",", study.sizes[i].ranks, ",", csv_seconds(series[i].mean), ",",
                 fraction(study.speedup(series, i)), ",", fraction(study.efficiency(series, i)),
                 ",", study.sizes[i].threads, "\r\n"});
  }
}

}  // namespace

std::string profiles_csv(const std::vector<const Profile*>& profiles, detail::SiblingOrder order) {
  std::set<MetricKey> metrics;
  for (const Profile* profile : profiles) {
    for (const Metric& metric : profile->metrics()) metrics.emplace(metric);
  }
  std::string out =
      csv_heading(profile_csv_columns, metrics, {"", "_min", "_avg", "_max"}, "_per_s");
  for (const Profile* profile : profiles) append_profile_csv(out, *profile, metrics, order);
  return out;
}

std::string diffs_csv(const std::vector<Comparison>& comparisons) {
  std::set<MetricKey> metrics;
  for (const Comparison& comparison : comparisons) {
    for (const auto& entry : comparison.diff.metrics) metrics.insert(entry.first);
  }
  std::string out = csv_heading(diff_csv_columns, metrics, {"_a", "_b", "_change"});
  for (const Comparison& comparison : comparisons) append_diff_csv(out, comparison.diff, metrics);
  return out;
}

std::string scaling_csv(const ScalingStudy& study) {
  std::string out = "path,ranks,time_s,speedup,efficiency,threads\r\n";
  append_series_csv(out, study, "(whole run)", study.whole_run);
  for (const detail::TreeRow row :
       detail::depth_first(study.paths, detail::SiblingOrder::as_visited))
    append_series_csv(out, study, full_path(study.paths, row.region),
                      study.regions[row.region].inclusive);
  return out;
}

void append_functions_csv(std::string& out, const Profile& profile,
                          const std::vector<PathFunctions>& paths, bool names_component) {
  for (const PathFunctions& path : paths) {
    const auto region = static_cast<std::size_t>(path.region);
    std::string name = names_component ? concat({profile.name, detail::path_separator}) : "";
    name += path.region == no_parent ? path.name : full_path(profile.regions, region);
    for (const FunctionSamples& function : path.functions) {
      for (const LineSamples& line : function.lines) {
        append(out, {csv_text(name), ",", csv_text(function.name), ",", csv_text(line.source), ",",
                     line.count, "\r\n"});
      }
    }
  }
}

}  // namespace ranklap::command
