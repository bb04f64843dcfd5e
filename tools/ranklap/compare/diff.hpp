// Compares two sets of runs: their regions, their loops, their metrics and their metadata.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/profile.hpp>

#include "findings/finding.hpp"
#include "input/metrics.hpp"

namespace ranklap::command {

// Which of a region's times over the ranks stands for a run.
enum class Statistic { mean, max };

// The statistics of one quantity over the runs of one side.
struct RunStatistics {
  std::size_t runs = 0;  // the number of runs that have the quantity
  double mean = 0;
  double min = 0;
  double max = 0;
  double error =
      detail::exact_time;  // the largest standard error of a run in which it is an estimate

  void add(double value, double standard_error) {
    error = std::max(error, standard_error);
    min = runs == 0 ? value : std::min(min, value);
    max = std::max(max, value);
    mean += (value - mean) / static_cast<double>(++runs);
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
  Change wall;                        // this also counts the runs of each side
  std::vector<Region> paths;          // the paths of both sides; only names and parent are set
  std::vector<RegionChange> regions;  // one for each path
  std::map<std::string, LoopChange> loops;
  std::map<MetricKey, MetricChange> metrics;
  std::map<std::string, MetadataChange> metadata;  // only the keys that differ
  // Users suspect the MPI library first, so it is named if both sides have the same.
  std::string common_mpi_library;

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
};

// Ids, clock times and node names differ between any two runs, and explain nothing.
bool differs_in_every_run(std::string_view key);

// The builder takes the runs one at a time, so that only one of them is in memory.
class DiffBuilder {
 public:
  enum class Side { a, b };

  explicit DiffBuilder(Statistic statistic) { diff_.statistic = statistic; }

  void add(Side side, const Profile& run);
  Diff finish(std::string name) &&;

 private:
  void add_metric(Side side, const Profile& run, const Metric& metric,
                  const std::vector<std::size_t>& places);
  void add_metadata(Side side, const Profile& run);

  Diff diff_;
};

// Returns the indices of the regions, with the largest change first.
std::vector<std::size_t> regions_by_change(const Diff& diff);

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
