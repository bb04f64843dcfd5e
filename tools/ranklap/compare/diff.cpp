#include "compare/diff.hpp"

#include <array>
#include <utility>

#include <ranklap/profile/tree.hpp>

#include "input/match_paths.hpp"
#include "text.hpp"

namespace ranklap::command {

bool differs_in_every_run(std::string_view key) {
  constexpr std::array<std::string_view, 12> endings = {
      "id",       "pid",      "jobid",     "job_id",     "host",     "hosts",
      "hostname", "nodelist", "timestamp", "start_time", "end_time", "launchdate"};
  const std::string last_part = detail::lower_case(key.substr(key.rfind('.') + 1));
  return std::find(endings.begin(), endings.end(), last_part) != endings.end();
}

void DiffBuilder::add(Side side, const Profile& run) {
  const auto record = [&](Change& change, double value, double error = detail::exact_time) {
    (side == Side::a ? change.a : change.b).add(value, error);
  };
  const auto time = [&](const Spread& spread, int rank_count) {
    const bool is_max = diff_.statistic == Statistic::max;
    return is_max ? static_cast<double>(spread.max) : spread.sum / rank_count;
  };
  record(diff_.wall, time(run.wall_ns, static_cast<int>(run.ranks.size())));
  const std::vector<std::size_t> places = match_paths(diff_.paths, run.regions);
  diff_.regions.resize(diff_.paths.size());
  const std::vector<double> of_self = detail::self_errors(run.regions);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Region& region = run.regions[i];
    RegionChange& change = diff_.regions[places[i]];
    record(change.inclusive, time(region.inclusive_ns, region.rank_count),
           detail::inclusive_error(region));
    record(change.self, time(region.self_ns, region.rank_count), of_self[i]);
  }
  for (const Loop& loop : run.loops) {
    LoopChange& change = diff_.loops[loop.name];
    const double iterations = static_cast<double>(loop.iterations.sum) / loop.rank_count;
    record(change.before, time(loop.before_ns, loop.rank_count));
    record(change.inside, time(loop.time_ns, loop.rank_count));
    record(change.iterations, iterations);
    record(change.per_iteration, time(loop.time_ns, loop.rank_count) / std::max(1.0, iterations));
  }
  for (const Metric& metric : run.metrics()) add_metric(side, run, metric, places);
  add_metadata(side, run);
}

Diff DiffBuilder::finish(std::string name) && {
  diff_.name = std::move(name);
  detail::choose_names(diff_.paths);
  for (RegionChange& region : diff_.regions) {
    for (Change* change : {&region.inclusive, &region.self}) {
      change->a.count_absences(diff_.wall.a.runs);
      change->b.count_absences(diff_.wall.b.runs);
    }
  }
  // A run that did not record a metric says nothing about it. One that did, but has no value in
  // some region, had zero there.
  for (auto& [key, metric] : diff_.metrics) {
    for (auto& [region, change] : metric.regions) {
      change.a.count_absences(metric.whole_run.a.runs);
      change.b.count_absences(metric.whole_run.b.runs);
    }
  }
  for (auto& [key, values] : diff_.metadata) {
    if (!values.a.empty() && values.runs_of_a < diff_.wall.a.runs) values.a.emplace(not_set);
    if (!values.b.empty() && values.runs_of_b < diff_.wall.b.runs) values.b.emplace(not_set);
    if (key == "mpi.library" && values.a == values.b && values.a.size() == 1) {
      diff_.common_mpi_library = *values.a.begin();
    }
  }
  for (auto entry = diff_.metadata.begin(); entry != diff_.metadata.end();) {
    entry = entry->second.a == entry->second.b ? diff_.metadata.erase(entry) : std::next(entry);
  }
  return std::move(diff_);
}

void DiffBuilder::add_metric(Side side, const Profile& run, const Metric& metric,
                             const std::vector<std::size_t>& places) {
  MetricChange& change = diff_.metrics[MetricKey{metric}];
  change.unit = metric.unit;
  const auto record = [&](Change& into, double value) {
    (side == Side::a ? into.a : into.b).add(value, detail::exact_time);
  };
  if (!metric.per_region) {
    record(change.whole_run, detail::total_of(run.measures.at(metric.name)));
    return;
  }
  double whole_run = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Measure* measure = find_measure(run.regions[i].counters, metric.name);
    if (measure == nullptr) continue;
    record(change.regions[places[i]], detail::total_of(*measure));
    whole_run = detail::apply(metric.rule, whole_run, detail::total_of(*measure));
  }
  record(change.whole_run, whole_run);
}

void DiffBuilder::add_metadata(Side side, const Profile& run) {
  std::map<std::string, std::string> metadata = run.metadata;
  metadata["ranks"] = std::to_string(run.ranks.size());
  if (!run.hosts.empty()) metadata["host count"] = std::to_string(run.hosts.size());
  for (const auto& [key, value] : metadata) {
    if (differs_in_every_run(key)) continue;
    MetadataChange& values = diff_.metadata[key];
    (side == Side::a ? values.a : values.b).insert(value);
    ++(side == Side::a ? values.runs_of_a : values.runs_of_b);
  }
}

std::vector<std::size_t> regions_by_change(const Diff& diff) {
  std::vector<std::size_t> order(diff.regions.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  const auto effect = [&](std::size_t i) { return std::fabs(diff.regions[i].inclusive.amount()); };
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return effect(a) > effect(b); });
  return order;
}

}  // namespace ranklap::command
