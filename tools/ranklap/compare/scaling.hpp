// Compares runs of one program at several numbers of ranks and threads with ideal scaling.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "compare/diff.hpp"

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

// The builder takes the runs one at a time, and keeps only two times of each region.
class ScalingBuilder {
 public:
  // `thread_key` names the metadata that holds a rank's number of threads, or is empty.
  ScalingBuilder(bool is_weak, std::string thread_key)
      : is_weak_(is_weak), thread_key_(std::move(thread_key)) {}

  // `source` names the run in a Failure.
  void add(const Profile& run, const std::string& source);
  // Returns why the runs cannot be compared, or an empty text if they can.
  std::string obstacle() const;
  ScalingStudy finish(std::string name) &&;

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
  };

  bool counts_openmp_threads() const;
  std::map<RunSize, std::vector<const Run*>> runs_by_size() const;
  void warn_of_shared_cores(std::vector<std::string>& warnings) const;
  void warn_of_iterations(std::vector<std::string>& warnings) const;
  void warn_of_metadata(std::vector<std::string>& warnings) const;

  bool is_weak_;
  std::string thread_key_;
  std::vector<Region> paths_;
  std::vector<Run> runs_;
};

// Returns text such as "4 ranks" or "4 ranks of 2 threads".
std::string size_text(const RunSize& size);

// Returns the regions by the time that their own code loses against the ideal, the most first.
std::vector<std::size_t> regions_by_loss(const ScalingStudy& study);

}  // namespace ranklap::command
