// The numbers as a plain value: one type for one rank or many. docs/profile-format.md says what
// each field means. All text is valid UTF-8, and all ranks are world ranks.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/loops.hpp>
#include <ranklap/profile/spread.hpp>
#include <ranklap/record/kind.hpp>

namespace ranklap {

inline constexpr int no_parent = -1;

inline namespace RANKLAP_DETAIL_ABI {

struct RankTime {
  int rank = 0;
  std::uint64_t calls = 0;
  Nanoseconds inclusive_ns = 0;
  Nanoseconds self_ns = 0;
};

struct Region {
  std::string name;
  int parent = no_parent;  // an index into Profile::regions; parents come first
  RegionKind kind = RegionKind::region;
  int rank_count = 0;
  bool open = false;
  bool estimated = false;
  Count calls;
  Spread inclusive_ns;
  Spread self_ns;
  Nanoseconds call_min_ns = 0;  // one call, on any rank and thread
  Nanoseconds call_max_ns = 0;
  double call_sum_ns = 0;    // all calls of all threads, so that call_sum_ns / calls.sum is a mean
  Nanoseconds error_ns = 0;  // the largest standard error of any rank's estimated time
  // The lowest rank that entered the path, and the path's place in that rank's order of first
  // visits. Siblings sort by these, which makes the order independent of how ranks were merged.
  int first_rank = 0;
  int first_visit = 0;
  std::map<std::string, Measure> counters;
  std::vector<RankTime> per_rank;  // sorted by rank; only with the option per_rank
};

struct Problem {
  std::string kind;
  std::uint64_t count = 0;
  std::string message;  // the first one, from the lowest rank
  int rank = 0;
};

struct Frame {
  std::string name;
  Nanoseconds open_ns = 0;
  std::string detail;  // such as a pending MPI call's peer and tag
};

struct Stack {
  int rank = 0;
  std::string host;
  int thread = 0;
  std::vector<Frame> frames;  // outermost first
};

}  // namespace RANKLAP_DETAIL_ABI

struct Profile {
  RANKLAP_DETAIL_TAGGED Profile() = default;
  RANKLAP_DETAIL_TAGGED Profile(const Profile&) = default;
  RANKLAP_DETAIL_TAGGED Profile(Profile&&) = default;
  RANKLAP_DETAIL_TAGGED Profile& operator=(const Profile&) = default;
  RANKLAP_DETAIL_TAGGED Profile& operator=(Profile&&) = default;
  RANKLAP_DETAIL_TAGGED ~Profile() = default;

  std::string name;
  std::string run_id;
  std::int64_t flush = 0;
  std::int64_t taken_unix_ns = 0;  // of two profiles of the same ranks, tells the later
  int world_size = 1;
  std::string reason;      // why it was saved unasked: "stall", "checkpoint", "SIGTERM", ...
  std::vector<int> ranks;  // sorted, as are the next two
  std::vector<int> missing_ranks;
  std::map<std::string, std::vector<int>> hosts;
  Spread wall_ns;      // how long each rank recorded
  Spread overhead_ns;  // ranklap's estimate of its own cost, on each rank's busiest thread
  Nanoseconds region_cost_ns = 0;  // what timing one call costs, on the rank where it costs most
  std::map<std::string, std::string> metadata;
  std::map<std::string, int> metadata_varies;  // keys the ranks disagree on: whose value is kept
  std::map<std::string, Measure> measures;     // one number a rank, such as peak memory
  std::vector<Problem> problems;               // sorted by kind
  std::vector<Stack> stacks;                   // only in a one-rank profile
  std::vector<Loop> loops;                     // sorted by name
  std::vector<Region> regions;

  // The region at a path such as {"main", "solve"}, or null.
  RANKLAP_DETAIL_TAGGED const Region* find(std::initializer_list<std::string_view> path) const {
    const Region* found = nullptr;
    int parent = no_parent;
    std::size_t i = 0;
    for (const std::string_view step : path) {
      while (i < regions.size() && (regions[i].parent != parent || regions[i].name != step)) ++i;
      if (i == regions.size()) return nullptr;
      found = &regions[i];
      parent = static_cast<int>(i);
    }
    return found;
  }

  // Lists every metric once: first those of the regions, then those of whole ranks, each by name.
  RANKLAP_DETAIL_TAGGED std::vector<Metric> metrics() const {
    std::map<std::string_view, const Measure*> of_regions;
    for (const Region& region : regions) {
      for (const auto& [key, measure] : region.counters) of_regions.emplace(key, &measure);
    }
    std::vector<Metric> list;
    list.reserve(of_regions.size() + measures.size());
    for (const auto& [key, measure] : of_regions)
      list.push_back({std::string{key}, measure->unit, measure->rule, true});
    for (const auto& [key, measure] : measures)
      list.push_back({key, measure.unit, measure.rule, false});
    return list;
  }
};

namespace detail {

// Indexed by RegionKind.
inline constexpr std::array<std::string_view, 8> region_kind_names = {
    "region", "iteration", "loop", "phase", "mpi", "kokkos", "nvtx", "overflow"};

inline std::string_view name_of(RegionKind kind) {
  return region_kind_names[static_cast<std::size_t>(kind)];
}

}  // namespace detail
}  // namespace ranklap
