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
#include <ranklap/profile/nan_record.hpp>
#include <ranklap/profile/network.hpp>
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
  Nanoseconds mpi_ns = 0;  // the part of inclusive_ns in MPI calls
};

struct Region {
  std::string name;
  int parent = no_parent;  // an index into Profile::regions, where parents come first
  RegionKind kind = RegionKind::region;
  int rank_count = 0;
  bool open = false;
  bool estimated = false;
  bool shows_full_name = false;
  Count calls;
  Spread inclusive_ns;
  Spread self_ns;
  // inclusive_ns less the MPI calls inside, if some rank made any.
  std::optional<Spread> outside_mpi_ns;
  Nanoseconds call_min_ns = 0;  // of one call, on any rank and thread
  Nanoseconds call_max_ns = 0;
  double call_sum_ns = 0;    // of all calls on all threads
  Nanoseconds error_ns = 0;  // the largest standard error of any rank's estimated time
  // The lowest rank that entered the path, and the path's position in that rank's order of first
  // visits. Siblings sort by them, so their order does not depend on how ranks were merged.
  int first_rank = 0;
  int first_visit = 0;
  std::map<std::string, Measure> counters;
  std::vector<RankTime> per_rank;  // only with the option per_rank
  // A function in a class or namespace, a lambda and a name that was cut have a short name and a
  // full one. `name` is the full one if a sibling has the same short one. This is the other.
  std::string other_name;
  Samples samples;                   // only with profile.samples; without the children's
  std::vector<StackSamples> stacks;  // the same samples, with their callers

  const std::string& short_name() const { return shows_full_name ? other_name : name; }
  // Tells the region from its siblings, in every rank and run.
  const std::string& full_name() const {
    return shows_full_name || other_name.empty() ? name : other_name;
  }
};

struct Problem {
  std::string kind;
  std::uint64_t count = 0;
  std::string message;  // the first of the lowest rank
  int rank = 0;
};

struct Frame {
  std::string name;
  Nanoseconds open_ns = 0;
  std::string detail;       // such as a pending MPI call's peer and tag
  std::string full_name{};  // empty unless it differs from `name`
};

struct Stack {
  int rank = 0;
  std::string host;
  int thread = 0;
  std::vector<Frame> frames;  // the outermost first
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
  std::int64_t taken_unix_ns = 0;  // orders two profiles of the same ranks
  int world_size = 1;
  std::string reason;      // why ranklap saved it by itself: "stall", "SIGTERM", ...
  std::vector<int> ranks;  // sorted, like every list of ranks
  std::vector<int> missing_ranks;
  std::map<std::string, std::vector<int>> hosts;
  std::map<std::string, std::vector<int>> programs;  // by MPI_APPNUM and name, as in "1:ocean"
  std::vector<Placement> placement;                  // without the ranks whose cores are unknown
  std::vector<NetworkUse> network;                   // only with the MPI wrappers
  Spread wall_ns;                                    // how long each rank recorded
  // The part of wall_ns that each rank's busiest thread spent in none of `regions`.
  std::optional<Spread> outside_ns;
  Spread overhead_ns;              // ranklap's estimated cost on each rank's busiest thread
  Nanoseconds region_cost_ns = 0;  // the highest cost of timing one call on any rank
  std::map<std::string, std::string> metadata;
  // For each key that the ranks disagree on, the rank whose value is kept.
  std::map<std::string, int> metadata_varies;
  std::map<std::string, Measure> measures;    // one number per rank, such as peak memory
  std::map<std::string, Measure> rank_usage;  // for the findings; no table shows it
  std::vector<Problem> problems;              // sorted by kind
  std::vector<Stack> stacks;                  // only in a profile of one rank
  std::vector<Loop> loops;                    // sorted by name
  std::vector<Region> regions;
  ProfiledCode code;                    // only with profile.samples or mpi.sites
  NanRecord nan;                        // only with mpi.nan
  std::optional<ProcessState> process;  // only in a watchdog's save
  std::optional<MpiActivity> mpi;       // likewise, with the MPI wrappers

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
  // As a template, it costs nothing to compile in the files that do not call it.
  template <class = void>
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

inline constexpr std::array<std::string_view, 12> region_kind_names = {
    "region", "iteration", "loop", "phase",  "mpi",  "kokkos",
    "nvtx",   "overflow",  "gptl", "drhook", "esmf", "petsc"};

inline std::string_view name_of(RegionKind kind) {
  return region_kind_names[static_cast<std::size_t>(kind)];
}

template <class Field>
void list_fields(const Field& field, Type<RankTime>) {
  field(&RankTime::rank, {"rank", as::rank}, by::key);
  field(&RankTime::calls, {"calls"}, by::sum);
  field(&RankTime::inclusive_ns, {"inclusive_ns"}, by::sum);
  field(&RankTime::self_ns, {"self_ns"}, by::sum);
  field(&RankTime::mpi_ns, {"mpi_ns", as::custom}, by::sum);
}

template <>
inline constexpr bool is_row<RankTime> = true;

inline int key_of(const RankTime& row, Key) { return row.rank; }

template <class Field>
void list_fields(const Field& field, Type<Region>) {
  field(&Region::name, {"name", as::required}, by::hand);
  field(&Region::other_name, {"other_name", as::custom}, by::hand);
  field(&Region::shows_full_name, {"shows_full_name", as::custom}, by::hand);
  field(&Region::parent, {"parent", as::or_none}, by::key);
  field(&Region::kind, {"kind", 0, region_kind_names}, by::max);
  field(&Region::rank_count, {"rank_count", as::required | as::rank_count}, by::sum);
  field(&Region::open, {"open"}, by::max);
  field(&Region::estimated, {"estimated"}, by::max);
  field(&Region::error_ns, {"error_ns", as::with_previous}, by::max);
  field(&Region::calls, {"calls", as::required}, by::parts);
  field(&Region::inclusive_ns, {"inclusive_ns", as::required}, by::parts);
  field(&Region::self_ns, {"self_ns", as::required}, by::parts);
  field(&Region::outside_mpi_ns, {"outside_mpi_ns", as::custom}, by::hand);
  field(&Region::call_min_ns, {"call_min_ns", as::custom}, by::min);
  field(&Region::call_max_ns, {"call_max_ns", as::custom}, by::max);
  field(&Region::call_sum_ns, {"call_sum_ns", as::custom}, by::sum);
  field(&Region::first_rank, {"first_rank", as::rank}, by::min);
  field(&Region::first_visit, {"first_visit"}, by::hand);
  field(&Region::counters, {"counters", as::sparse}, by::parts);
  field(&Region::samples, {"samples", as::sparse}, by::parts);
  field(&Region::stacks, {"stacks", as::sparse}, by::parts);
  field(&Region::per_rank, {"per_rank", as::sparse | as::rank}, by::parts);
}

template <class Field>
void list_fields(const Field& field, Type<Problem>) {
  field(&Problem::kind, {"kind", as::required}, by::key);
  field(&Problem::count, {"count", as::required}, by::sum);
  field(&Problem::message, {"message", as::required}, by::hand);
  field(&Problem::rank, {"rank"}, by::min);
}

inline std::string_view key_of(const Problem& problem, Key) { return problem.kind; }

template <class Field>
void list_fields(const Field& field, Type<Frame>) {
  field(&Frame::name, {"name", as::required});
  field(&Frame::open_ns, {"open_ns", as::required});
  field(&Frame::full_name, {"full_name", as::sparse});
  field(&Frame::detail, {"detail", as::sparse});
}

template <class Field>
void list_fields(const Field& field, Type<Stack>) {
  field(&Stack::rank, {"rank", as::required | as::rank});
  field(&Stack::host, {"host"});
  field(&Stack::thread, {"thread"});
  field(&Stack::frames, {"frames", as::required});
}

// The regions are not listed. They come last, and are read and merged one at a time.
template <class Field>
void list_fields(const Field& field, Type<Profile>) {
  field(&Profile::name, {"name"}, by::hand);
  field(&Profile::run_id, {"run_id"}, by::hand);
  field(&Profile::flush, {"flush"}, by::max);
  field(&Profile::taken_unix_ns, {"taken_unix_ns", as::line}, by::max);
  field(&Profile::world_size, {"world_size", as::positive}, by::max);
  field(&Profile::reason, {"reason", as::sparse}, by::hand);
  field(&Profile::ranks, {"ranks", as::line}, by::parts);
  field(&Profile::missing_ranks, {"missing_ranks", as::line}, by::parts);
  field(&Profile::hosts, {"hosts", as::line | as::rank}, by::parts);
  field(&Profile::programs, {"programs", as::sparse | as::line | as::rank}, by::parts);
  field(&Profile::placement, {"placement", as::sparse | as::line | as::rank}, by::parts);
  field(&Profile::network, {"network", as::sparse | as::line | as::rank}, by::parts);
  field(&Profile::wall_ns, {"wall_ns", as::line}, by::parts);
  field(&Profile::outside_ns, {"outside_ns", as::line}, by::parts);
  field(&Profile::overhead_ns, {"overhead_ns", as::line}, by::parts);
  field(&Profile::region_cost_ns, {"region_cost_ns"}, by::max);
  field(&Profile::metadata, {"metadata", as::line | as::lines}, by::hand);
  field(&Profile::metadata_varies, {"metadata_varies", as::line | as::rank}, by::hand);
  field(&Profile::measures, {"measures", as::line}, by::parts);
  field(&Profile::rank_usage, {"rank_usage", as::sparse | as::line}, by::parts);
  field(&Profile::problems, {"problems", as::line | as::lines}, by::parts);
  field(&Profile::stacks, {"stacks", as::line | as::lines}, by::dropping);
  field(&Profile::loops, {"loops", as::line | as::lines}, by::hand);
  field(&Profile::code, {"code", as::sparse | as::line}, by::parts);
  field(&Profile::nan, {"nan", as::sparse | as::line}, by::parts);
  field(&Profile::process, {"process", as::line}, by::dropping);
  field(&Profile::mpi, {"mpi", as::line}, by::dropping);
}

// A region that holds no MPI calls spends all its time outside them.
inline Spread time_outside_mpi(const Region& region) {
  return region.outside_mpi_ns.value_or(region.inclusive_ns);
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
