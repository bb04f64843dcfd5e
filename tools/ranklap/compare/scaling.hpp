// Compares runs of one program at several numbers of ranks and threads with ideal scaling.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/profile/outside.hpp>
#include <ranklap/profile/profile.hpp>

#include "compare/diff.hpp"
#include "failure.hpp"
#include "findings/run_facts.hpp"
#include "findings/shared_cores.hpp"
#include "input/match_paths.hpp"
#include "text.hpp"

namespace ranklap::command {

struct RunSize {
  int ranks = 1;
  int threads = 1;  // on each rank

  std::int64_t cores() const { return std::int64_t{ranks} * threads; }
  // Of two sizes with the same cores, the one with fewer threads counts as the smaller.
  bool operator<(const RunSize& other) const {
    return std::pair{cores(), threads} < std::pair{other.cores(), other.threads};
  }
};

// Returns text such as "4 ranks" or "4 ranks of 2 threads".
inline std::string size_text(const RunSize& size) {
  return concat({counted(static_cast<std::uint64_t>(size.ranks), "rank"),
                 size.threads == 1 ? "" : concat({" of ", size.threads, " threads"})});
}

// A series has the slowest rank's time at each size, over the repeats.
using Series = std::vector<RunStatistics>;

struct RegionScaling {
  Series inclusive;
  Series self;
};

struct ScalingStudy {
  std::string name;
  bool is_weak = false;
  std::vector<RunSize> sizes;  // rising; the first is the base
  std::string thread_source;   // the key of the metadata that gave the numbers of threads
  Series whole_run;
  std::vector<Region> paths;           // the paths of all runs; only names and parent are set
  std::vector<RegionScaling> regions;  // one for each path
  bool has_outside = false;            // whether the last path is the time outside all regions
  std::vector<std::string> warnings;   // what makes the runs less than alike

  std::size_t largest() const { return sizes.size() - 1; }

  // Returns how many times the base's cores that size has.
  double growth(std::size_t size) const {
    return static_cast<double>(sizes[size].cores()) / static_cast<double>(sizes.front().cores());
  }

  double ideal(const Series& series, std::size_t size) const {
    return is_weak ? series.front().mean : series.front().mean / growth(size);
  }

  // There is none where the base or that size spent no time.
  std::optional<double> efficiency(const Series& series, std::size_t size) const {
    if (series.front().mean <= 0 || series[size].mean <= 0) return std::nullopt;
    return ideal(series, size) / series[size].mean;
  }

  // In weak scaling this is the scaled speedup: the work done in a second, against the base's.
  std::optional<double> speedup(const Series& series, std::size_t size) const {
    const std::optional<double> share = efficiency(series, size);
    return share ? std::optional{*share * growth(size)} : std::nullopt;
  }

  // Returns how much longer than the ideal the largest size takes.
  double lost(const Series& series) const { return series.back().mean - ideal(series, largest()); }
};

inline constexpr const char* openmp_key = "env.OMP_NUM_THREADS";

// OpenMP takes a list for nested teams, of which the first number is the outer team's.
inline std::optional<int> threads_in(const Profile& run, const std::string& key) {
  const auto found = run.metadata.find(key);
  if (found == run.metadata.end()) return std::nullopt;
  const std::optional<int> count = detail::parse_integer(detail::split(found->second, ',').front());
  return count > 0 ? count : std::nullopt;
}

// These follow from the size of a run, or from where the scheduler put it.
inline bool may_differ_with_size(const std::string& key) {
  return differs_in_every_run(key) || starts_with(key, "env.OMP_") ||
         detail::is_one_of(key,
                           "ranks|threads|comm.ranks|legs|mpi.transport|"
                           "env.OMPI_MCA_mpi_oversubscribe|env.MPICH_INTERFACE_HOSTNAME");
}

// The builder takes the runs one at a time, and keeps only two times of each region.
class ScalingBuilder {
 public:
  // `thread_key` names the metadata that holds a rank's number of threads, or is empty.
  ScalingBuilder(bool is_weak, std::string thread_key)
      : is_weak_(is_weak), thread_key_(std::move(thread_key)) {}

  // `source` names the run in a Failure.
  void add(const Profile& run, const std::string& source) {
    if (!thread_key_.empty() && !threads_in(run, thread_key_)) {
      throw Failure{concat({"--threads: the metadata of ", source,
                            " has no positive whole number as ", in_quotes(thread_key_), "."})};
    }
    Run& kept = runs_.emplace_back();
    kept.ranks = static_cast<int>(run.ranks.size());
    kept.recorded_threads =
        threads_in(run, thread_key_.empty() ? "threads" : thread_key_).value_or(1);
    if (thread_key_.empty()) kept.openmp_threads = threads_in(run, openmp_key).value_or(1);
    kept.wall = run.wall_ns.max;
    kept.outside = run.outside_ns ? run.outside_ns->max
                                  : detail::rounded(detail::outside_sum(run) / kept.ranks);
    kept.shares_cores = !find_shared_cores(run, {}).empty();
    kept.metadata = run.metadata;
    if (const std::optional<std::string> transport = known_transport(run)) {
      kept.uses_tcp = *transport == "tcp";
      has_run_without_tcp_ = has_run_without_tcp_ || !kept.uses_tcp;
    }
    for (const Loop& loop : run.loops) kept.iterations[loop.name] = loop.iterations.max;
    const std::vector<std::size_t> places = match_paths(paths_, run.regions);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Region& region = run.regions[i];
      kept.regions.push_back({places[i], region.inclusive_ns.max, region.self_ns.max});
      kept.has_estimates = kept.has_estimates || region.estimated;
    }
  }

  // Returns why the runs cannot be compared, or an empty text if they can.
  std::string obstacle() const {
    if (runs_.empty()) return "none of its runs is whole.";
    const auto by_size = runs_by_size();
    if (by_size.size() == 1) {
      return concat({runs_.size() == 1 ? "its only run has "
                                       : concat({"all its ", runs_.size(), " runs have "}),
                     size_text(by_size.begin()->first),
                     ". Scaling needs runs at two or more numbers of ranks or threads",
                     runs_.size() == 1 ? "." : "; `ranklap diff` compares runs of one size."});
    }
    std::vector<bool> in_base(paths_.size());
    const auto& [base, base_runs] = *by_size.begin();
    for (const Run* run : base_runs) {
      for (const RegionTimes& region : run->regions) in_base[region.path] = true;
    }
    if (std::find(in_base.begin(), in_base.end(), true) == in_base.end()) return "";
    for (const auto& [size, runs] : by_size) {
      for (const Run* run : runs) {
        const auto is_shared = [&](const RegionTimes& region) { return in_base[region.path]; };
        if (run->regions.empty() ||
            std::any_of(run->regions.begin(), run->regions.end(), is_shared))
          continue;
        return concat({"a run on ", size_text(size), " has no region in common with those on ",
                       size_text(base), ", so it is of another program or had other filters."});
      }
    }
    return "";
  }

  ScalingStudy finish(std::string name) && {
    const auto by_size = runs_by_size();
    ScalingStudy study;
    study.name = std::move(name);
    study.is_weak = is_weak_;
    study.thread_source = !thread_key_.empty()      ? thread_key_
                          : counts_openmp_threads() ? openmp_key
                                                    : "threads";
    // Start-up, MPI_Init included, often lies outside all regions and grows with the ranks.
    const auto has_outside = [](const Run& run) { return run.outside > 0; };
    study.has_outside = !paths_.empty() && std::any_of(runs_.begin(), runs_.end(), has_outside);
    if (study.has_outside) paths_.emplace_back().name = detail::outside_name;
    study.whole_run.resize(by_size.size());
    study.regions.resize(paths_.size(), {study.whole_run, study.whole_run});
    for (const auto& [size, runs] : by_size) {
      const auto record = [at = study.sizes.size()](Series& series, Nanoseconds time) {
        series[at].add(static_cast<double>(time));
      };
      study.sizes.push_back(size);
      for (const Run* run : runs) {
        record(study.whole_run, run->wall);
        if (study.has_outside) {
          record(study.regions.back().inclusive, run->outside);
          record(study.regions.back().self, run->outside);
        }
        for (const RegionTimes& region : run->regions) {
          record(study.regions[region.path].inclusive, region.inclusive);
          record(study.regions[region.path].self, region.self);
        }
      }
    }
    for (RegionScaling& region : study.regions) {
      for (std::size_t size = 0; size < by_size.size(); ++size) {
        region.inclusive[size].count_absences(study.whole_run[size].runs);
        region.self[size].count_absences(study.whole_run[size].runs);
      }
    }
    warn_of_sizes(study.warnings, &Run::shares_cores, "had fewer cores than threads");
    if (has_run_without_tcp_) warn_of_sizes(study.warnings, &Run::uses_tcp, "used TCP for MPI");
    warn_of_iterations(study.warnings);
    warn_of_metadata(study.warnings);
    if (std::any_of(runs_.begin(), runs_.end(), [](const Run& run) { return run.has_estimates; }))
      study.warnings.emplace_back("Some times are estimated from a sample of the calls.");
    study.paths = std::move(paths_);
    detail::choose_names(study.paths);
    return study;
  }

 private:
  struct RegionTimes {
    std::size_t path;
    Nanoseconds inclusive;
    Nanoseconds self;
  };

  struct Run {
    int ranks = 1;
    int recorded_threads = 1;
    int openmp_threads = 1;
    Nanoseconds wall = 0;
    Nanoseconds outside = 0;
    std::vector<RegionTimes> regions;
    std::map<std::string, std::string> metadata;
    std::map<std::string, std::uint64_t> iterations;
    bool has_estimates = false;
    bool shares_cores = false;
    bool uses_tcp = false;
  };

  // Workers that enter no region are known only from OMP_NUM_THREADS. But where it is the same in
  // all runs and the threads that recorded are not, it has nothing to do with this study.
  bool counts_openmp_threads() const {
    const auto varies = [&](int Run::*threads) {
      return std::any_of(runs_.begin(), runs_.end(),
                         [&](const Run& run) { return run.*threads != runs_.front().*threads; });
    };
    return varies(&Run::openmp_threads) ||
           (!varies(&Run::recorded_threads) &&
            runs_.front().openmp_threads > runs_.front().recorded_threads);
  }

  std::map<RunSize, std::vector<const Run*>> runs_by_size() const {
    const bool by_openmp = counts_openmp_threads();
    std::map<RunSize, std::vector<const Run*>> by_size;
    for (const Run& run : runs_) {
      const bool is_set = by_openmp && run.metadata.count(openmp_key) != 0;
      by_size[{run.ranks, is_set ? run.openmp_threads : run.recorded_threads}].push_back(&run);
    }
    return by_size;
  }

  void warn_of_sizes(std::vector<std::string>& warnings, bool Run::*trait, const char* what) const {
    std::string sizes;
    for (const auto& [size, runs] : runs_by_size()) {
      if (std::any_of(runs.begin(), runs.end(), [&](const Run* run) { return run->*trait; }))
        append(sizes, {sizes.empty() ? "" : ", ", size_text(size)});
    }
    if (sizes.empty()) return;
    warnings.push_back(
        concat({"Runs of these sizes ", what, ", which may explain their loss: ", sizes, "."}));
  }

  void warn_of_iterations(std::vector<std::string>& warnings) const {
    std::map<std::string, std::set<std::uint64_t>> counts;
    for (const Run& run : runs_) {
      for (const auto& [name, count] : run.iterations) counts[name].insert(count);
    }
    for (const auto& [name, seen] : counts) {
      if (seen.size() == 1) continue;
      warnings.push_back(concat({"The loop ", in_quotes(detail::shortened(name, 60)), " has from ",
                                 *seen.begin(), " to ", *seen.rbegin(),
                                 " iterations, so the runs may not have done the same work."}));
    }
  }

  void warn_of_metadata(std::vector<std::string>& warnings) const {
    constexpr std::size_t most_named = 8;
    std::set<std::string> keys;
    const auto add_keys_that_differ = [&](const Run& one, const Run& other) {
      for (const auto& [key, value] : one.metadata) {
        const auto found = other.metadata.find(key);
        if (found == other.metadata.end() || found->second != value) keys.insert(key);
      }
    };
    for (const Run& run : runs_) {
      add_keys_that_differ(run, runs_.front());
      add_keys_that_differ(runs_.front(), run);
    }
    std::string names;
    std::size_t count = 0;
    for (const std::string& key : keys) {
      // In weak scaling the command line usually gives the size of the problem.
      if (may_differ_with_size(key) || key == thread_key_ || (is_weak_ && key == "cmdline"))
        continue;
      if (++count <= most_named)
        append(names, {count > 1 ? ", " : "", printable(detail::shortened(key, 60))});
    }
    if (count == 0) return;
    warnings.push_back(
        concat({"The runs also differ in their metadata: ", names,
                count > most_named ? concat({" and ", count - most_named, " more"}) : "",
                ". `ranklap diff` shows how."}));
  }

  bool is_weak_;
  std::string thread_key_;
  bool has_run_without_tcp_ = false;
  std::vector<Region> paths_;
  std::vector<Run> runs_;
};

// Returns the regions by the time that their own code loses against the ideal, the most first.
inline std::vector<std::size_t> regions_by_loss(const ScalingStudy& study) {
  std::vector<std::size_t> order(study.regions.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return study.lost(study.regions[a].self) > study.lost(study.regions[b].self);
  });
  return order;
}

}  // namespace ranklap::command
