// Compares two sets of runs: their regions, their loops, their metrics and their metadata.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

#include "findings/finding.hpp"
#include "input/match_paths.hpp"
#include "input/metrics.hpp"
#include "text.hpp"

namespace ranklap::command {

// Which of a region's times over the ranks stands for a run.
enum class Statistic { mean, max };

// The statistics of one quantity over the runs of one side.
struct RunStatistics {
  std::size_t runs = 0;  // the number of runs that have the quantity
  double mean = 0;
  double min = 0;
  double max = 0;
  double error = detail::exact_time;  // the largest standard error of an estimate

  void add(double value, double standard_error = detail::exact_time) {
    error = std::max(error, standard_error);
    min = runs == 0 ? value : std::min(min, value);
    max = std::max(max, value);
    mean += (value - mean) / static_cast<double>(++runs);
  }

  void scale(double factor) {
    for (double* value : {&mean, &min, &max}) *value *= factor;
    if (error > 0) error *= factor;
  }

  // A run that never entered a region spent no time there.
  void count_absences(std::size_t all_runs) {
    if (runs == all_runs) return;
    mean *= static_cast<double>(runs) / static_cast<double>(all_runs);
    min = 0;
  }
};

struct Change {
  RunStatistics a;
  RunStatistics b;

  double amount() const { return b.mean - a.mean; }
  bool is_new() const { return a.runs == 0; }
  bool is_gone() const { return b.runs == 0; }
  // Returns the largest difference between two runs of the same side.
  double spread() const { return std::max(a.max - a.min, b.max - b.min); }
  bool is_noise() const { return spread() > 0 && std::fabs(amount()) <= spread(); }
  bool is_estimated() const { return a.error >= 0 || b.error >= 0; }
  // Returns the standard error that the estimates leave in amount(), or detail::exact_time.
  double error() const {
    return is_estimated() ? std::hypot(std::max(a.error, 0.0), std::max(b.error, 0.0))
                          : detail::exact_time;
  }
};

struct RegionChange {
  Change inclusive;
  Change self;
};

// These are the functions whose CPU time on the mean rank changed by more than chance.
struct FunctionChanges {
  std::vector<std::pair<std::string, RegionChange>> list;
  bool has_callers = false;  // or else each inclusive time is the self time
  bool lacks_names = false;  // a binary is missing, so its functions could not be compared
};

// The change of one metric. A run's value is total_of() its measure: the sum or the highest value.
struct MetricChange {
  std::string unit;
  Change whole_run;  // for a metric of the regions, all of them combined by its rule
  std::map<std::size_t, Change> regions;  // by index into Diff::paths

  // A metric that only one side recorded did not change from or to zero; it cannot be compared.
  bool is_on_both_sides() const { return !whole_run.is_new() && !whole_run.is_gone(); }
};

struct LoopChange {
  Change before;
  Change inside;
  Change iterations;
  Change per_iteration;
};

inline constexpr std::string_view not_set = "(not set)";

// A key's values in the runs of each side. They include not_set if some runs lack it.
struct MetadataChange {
  std::set<std::string> a;
  std::set<std::string> b;
  std::size_t runs_of_a = 0;
  std::size_t runs_of_b = 0;
};

struct Diff {
  std::string name;
  Statistic statistic = Statistic::mean;
  Change wall;                        // the slowest rank's; also counts the runs of each side
  Change ranks;                       // of the whole run
  std::vector<Region> paths;          // the paths of both sides; only names and parent are set
  std::vector<RegionChange> regions;  // one for each path
  std::vector<Change> ranks_in;       // how many ranks entered each path
  std::map<std::string, LoopChange> loops;
  std::map<MetricKey, MetricChange> metrics;
  std::map<std::string, MetadataChange> metadata;  // only the keys that differ
  // Users suspect the MPI library first, so it is named if both sides have the same.
  std::string common_mpi_library;

  // Returns whether another part of the run's ranks enters a region, and not just another number.
  bool ranks_changed_in(std::size_t region) const {
    const Change& own = ranks_in[region];
    return !own.is_new() && !own.is_gone() && own.amount() != 0 && !own.is_noise() &&
           own.a.mean / ranks.a.mean != own.b.mean / ranks.b.mean;
  }

  bool has_spread() const { return wall.a.runs > 1 || wall.b.runs > 1; }
  bool has_estimates() const {
    return std::any_of(regions.begin(), regions.end(),
                       [](const RegionChange& region) { return region.inclusive.is_estimated(); });
  }
};

// A Diff with a title for each side, which gives its paths and its numbers of runs and ranks.
struct Comparison {
  Diff diff;
  std::string a;
  std::string b;
  std::vector<Finding> causes{};  // the causes of lost time that changed
  Diff flat{};                    // one root for each name; only for the page
  bool flat_is_exact = true;
  std::optional<FunctionChanges> functions{};
};

// Ids, clock times and node names differ between any two runs, and explain nothing.
inline bool differs_in_every_run(std::string_view key) {
  return detail::is_one_of(detail::lower_case(key.substr(key.rfind('.') + 1)),
                           "id|pid|jobid|job_id|host|hosts|hostname|nodelist|timestamp|start_time|"
                           "end_time|launchdate");
}

// The builder takes the runs one at a time, so that only one of them is in memory.
class DiffBuilder {
 public:
  enum class Side { a, b };

  explicit DiffBuilder(Statistic statistic) { diff_.statistic = statistic; }

  // A run lasts as long as its slowest rank, and so do its phases. A region's mean is over the same
  // part of the ranks in every run, the largest that enters it in any. So it does not change if
  // fewer ranks do the same work.
  void add(Side side, const Profile& run) {
    const bool is_max = diff_.statistic == Statistic::max;
    const auto ranks = static_cast<double>(run.ranks.size());
    const auto slowest = [](const Spread& time) { return static_cast<double>(time.max); };
    on(side, diff_.wall).add(slowest(run.wall_ns));
    on(side, diff_.ranks).add(ranks);
    const std::vector<std::size_t> places = match_paths(diff_.paths, run.regions);
    diff_.regions.resize(diff_.paths.size());
    diff_.ranks_in.resize(diff_.paths.size());
    largest_parts_.resize(diff_.paths.size());
    const std::vector<double> of_self = detail::self_errors(run.regions);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Region& region = run.regions[i];
      RegionChange& change = diff_.regions[places[i]];
      const double part = is_max ? 1 : region.rank_count / ranks;
      const auto add_time = [&](Change& to, const Spread& time, double error) {
        on(side, to).add(is_max ? slowest(time) : time.sum / ranks,
                         error > 0 ? error * part : error);
      };
      add_time(change.inclusive, region.inclusive_ns, detail::inclusive_error(region));
      add_time(change.self, region.self_ns, of_self[i]);
      on(side, diff_.ranks_in[places[i]]).add(region.rank_count);
      largest_parts_[places[i]] = std::max(largest_parts_[places[i]], part);
    }
    for (const Loop& loop : run.loops) {
      LoopChange& change = diff_.loops[loop.name];
      const auto iterations = static_cast<double>(loop.iterations.max);
      on(side, change.before).add(slowest(loop.before_ns));
      on(side, change.inside).add(slowest(loop.time_ns));
      on(side, change.iterations).add(iterations);
      on(side, change.per_iteration).add(slowest(loop.time_ns) / std::max(1.0, iterations));
    }
    for (const Metric& metric : run.metrics()) add_metric(side, run, metric, places);
    add_metadata(side, run);
  }

  Diff finish(std::string name) && {
    diff_.name = std::move(name);
    detail::choose_names(diff_.paths);
    for (std::size_t i = 0; i < diff_.regions.size(); ++i) {
      for (Change* change : {&diff_.regions[i].inclusive, &diff_.regions[i].self}) {
        change->a.scale(1 / largest_parts_[i]);
        change->b.scale(1 / largest_parts_[i]);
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
    for (auto entry = diff_.metadata.begin(); entry != diff_.metadata.end();) {
      auto& [key, values] = *entry;
      // A run that did not measure its transport may well have had the same.
      if (key == detail::transport_key) {
        const bool is_change = !values.a.empty() && !values.b.empty() && values.a != values.b;
        entry = is_change ? std::next(entry) : diff_.metadata.erase(entry);
        continue;
      }
      if (!values.a.empty() && values.runs_of_a < diff_.wall.a.runs) values.a.emplace(not_set);
      if (!values.b.empty() && values.runs_of_b < diff_.wall.b.runs) values.b.emplace(not_set);
      if (key == "mpi.library" && values.a == values.b && values.a.size() == 1)
        diff_.common_mpi_library = *values.a.begin();
      entry = values.a == values.b ? diff_.metadata.erase(entry) : std::next(entry);
    }
    return std::move(diff_);
  }

 private:
  static RunStatistics& on(Side side, Change& change) {
    return side == Side::a ? change.a : change.b;
  }

  void add_metric(Side side, const Profile& run, const Metric& metric,
                  const std::vector<std::size_t>& places) {
    MetricChange& change = diff_.metrics[MetricKey{metric}];
    change.unit = metric.unit;
    if (!metric.per_region) {
      on(side, change.whole_run).add(detail::total_of(run.measures.at(metric.name)));
      return;
    }
    double whole_run = 0;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Measure* measure = find_measure(run.regions[i].counters, metric.name);
      if (measure == nullptr) continue;
      on(side, change.regions[places[i]]).add(detail::total_of(*measure));
      whole_run = detail::apply(metric.rule, whole_run, detail::total_of(*measure));
    }
    on(side, change.whole_run).add(whole_run);
  }

  void add_metadata(Side side, const Profile& run) {
    std::map<std::string, std::string> metadata = run.metadata;
    metadata["ranks"] = std::to_string(run.ranks.size());
    if (!run.hosts.empty()) metadata["host count"] = std::to_string(run.hosts.size());
    for (const auto& [key, value] : metadata) {
      if (differs_in_every_run(key) || (key == detail::transport_key && value == "unknown"))
        continue;
      MetadataChange& values = diff_.metadata[key];
      (side == Side::a ? values.a : values.b).insert(value);
      ++(side == Side::a ? values.runs_of_a : values.runs_of_b);
    }
  }

  Diff diff_;
  std::vector<double> largest_parts_;  // for each path, the largest part of a run's ranks in it
};

// Returns the indices of the regions, with the largest change first.
inline std::vector<std::size_t> regions_by_change(const Diff& diff) {
  std::vector<std::size_t> order(diff.regions.size());
  std::iota(order.begin(), order.end(), 0);
  const auto effect = [&](std::size_t i) { return std::fabs(diff.regions[i].inclusive.amount()); };
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return effect(a) > effect(b); });
  return order;
}

// The gate decides whether a change fails `--fail-above`.
struct Gate {
  double max_growth = 0;  // as a fraction of the time on side A
  double min_ns = 0;      // a time that is below this on both sides does not matter

  // A new region has nothing to grow from. Its time counts in the region around it.
  bool fails(const Change& change) const {
    return !change.is_new() && !change.is_noise() && change.b.mean >= min_ns &&
           change.amount() > max_growth * change.a.mean;
  }
};

}  // namespace ranklap::command
