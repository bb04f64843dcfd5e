// A Profile holds the results of one rank or many as a plain value. docs/profile-format.md says
// what each field means. All text is valid UTF-8, and all ranks are world ranks.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/loops.hpp>
#include <ranklap/profile/mpi_activity.hpp>
#include <ranklap/profile/placement.hpp>
#include <ranklap/profile/process_state.hpp>
#include <ranklap/profile/samples.hpp>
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
  Nanoseconds mpi_ns = 0;  // This is the part of inclusive_ns that went to MPI calls.
};

struct Region {
  std::string name;
  int parent = no_parent;  // This is an index into Profile::regions. Parents come first.
  RegionKind kind = RegionKind::region;
  int rank_count = 0;
  bool open = false;
  bool estimated = false;
  bool shows_full_name = false;
  Count calls;
  Spread inclusive_ns;
  Spread self_ns;
  // This is inclusive_ns less the MPI calls inside. It is there if some rank made such a call.
  std::optional<Spread> outside_mpi_ns;
  Nanoseconds call_min_ns = 0;  // These two are of one call, on any rank and thread.
  Nanoseconds call_max_ns = 0;
  // It covers all calls of all threads, so dividing by calls.sum is a mean.
  double call_sum_ns = 0;
  Nanoseconds error_ns = 0;  // This is the largest standard error of any rank's estimated time.
  // These are the lowest rank that entered the path, and the path's position in that rank's order
  // of first visits. Siblings sort by them, so their order does not depend on how ranks were
  // merged.
  int first_rank = 0;
  int first_visit = 0;
  std::map<std::string, Measure> counters;
  std::vector<RankTime> per_rank;  // Only the option per_rank fills this. It is sorted by rank.
  // A function in a class or namespace, a lambda and a name that was cut have a short name and a
  // full one. `name` is the full one if a sibling has the same short one. This is the other.
  std::string other_name;
  Samples samples;  // Only the option profile.samples fills this. Children have their own.

  const std::string& short_name() const { return shows_full_name ? other_name : name; }
  // This tells the region from its siblings, in every rank and run.
  const std::string& full_name() const {
    return shows_full_name || other_name.empty() ? name : other_name;
  }
};

struct Problem {
  std::string kind;
  std::uint64_t count = 0;
  std::string message;  // This is the first message of the lowest rank.
  int rank = 0;
};

struct Frame {
  std::string name;
  Nanoseconds open_ns = 0;
  std::string detail;       // An example is a pending MPI call's peer and tag.
  std::string full_name{};  // It is empty unless it differs from `name`.
};

struct Stack {
  int rank = 0;
  std::string host;
  int thread = 0;
  std::vector<Frame> frames;  // The outermost frame comes first.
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
  std::int64_t taken_unix_ns = 0;  // It tells which of two profiles of the same ranks is later.
  int world_size = 1;
  std::string reason;      // It says why ranklap saved it by itself: "stall", "SIGTERM", ...
  std::vector<int> ranks;  // These three lists of ranks are sorted.
  std::vector<int> missing_ranks;
  std::map<std::string, std::vector<int>> hosts;
  std::vector<Placement> placement;  // It lacks the ranks whose cores are unknown.
  Spread wall_ns;  // This is how long each rank recorded.
  // This is the part of wall_ns that each rank's busiest thread spent in none of `regions`.
  std::optional<Spread> outside_ns;
  Spread overhead_ns;  // This estimates ranklap's own cost on each rank's busiest thread.
  Nanoseconds region_cost_ns = 0;  // This is the highest cost of timing one call on any rank.
  std::map<std::string, std::string> metadata;
  // For each key that the ranks disagree on, this gives the rank whose value is kept.
  std::map<std::string, int> metadata_varies;
  std::map<std::string, Measure> measures;  // Each has one number per rank, such as peak memory.
  std::vector<Problem> problems;            // They are sorted by kind.
  std::vector<Stack> stacks;                // Only a profile of one rank has stacks.
  std::vector<Loop> loops;                  // They are sorted by name.
  std::vector<Region> regions;
  ProfiledCode code;                    // Only profile.samples and mpi.sites fill this.
  std::optional<ProcessState> process;  // Only a watchdog's save has this.
  std::optional<MpiActivity> mpi;       // Only the command fills this in, from such a save.

  // Returns the region at a path such as {"main", "solve"}, or null. Each step is a short or a full
  // name. Of several regions that fit, it returns the first whose last step is its full name, or
  // else the first.
  RANKLAP_DETAIL_TAGGED const Region* find(std::initializer_list<std::string_view> path) const {
    const Region* found = nullptr;
    for (const Region& region : regions) {
      const Region* at = &region;
      const std::string_view* step = path.end();
      while (at != nullptr && step != path.begin() &&
             (at->short_name() == step[-1] || at->full_name() == step[-1])) {
        --step;
        at = at->parent == no_parent ? nullptr : &regions[static_cast<std::size_t>(at->parent)];
      }
      if (at != nullptr || step != path.begin()) continue;
      if (region.full_name() == path.end()[-1]) return &region;
      if (found == nullptr) found = &region;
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
      list.push_back({std::string{key}, measure->unit, measure->rule, true, measure->has_rate});
    for (const auto& [key, measure] : measures)
      list.push_back({key, measure.unit, measure.rule, false});
    return list;
  }
};

namespace detail {

// This array is indexed by RegionKind.
inline constexpr std::array<std::string_view, 8> region_kind_names = {
    "region", "iteration", "loop", "phase", "mpi", "kokkos", "nvtx", "overflow"};

inline std::string_view name_of(RegionKind kind) {
  return region_kind_names[static_cast<std::size_t>(kind)];
}

// Returns the sum of a profile's samples, under no address.
inline AddressSamples total_samples(const Profile& profile) {
  AddressSamples total;
  const auto add = [&](const Samples& samples) {
    for (const AddressSamples& each : samples) {
      total.count += each.count;
      total.cpu_ns += each.cpu_ns;
    }
  };
  add(profile.code.outside_samples);
  for (const Region& region : profile.regions) add(region.samples);
  return total;
}

}  // namespace detail
}  // namespace ranklap
