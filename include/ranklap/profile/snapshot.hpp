// A snapshot is a copy of the lanes' numbers, taken while their threads go on recording. Snapshots
// are subtracted and added to give the totals of the intervals between a manager's starts and
// stops.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/profile/report_size.hpp>
#include <ranklap/record/recorder.hpp>

namespace ranklap::detail {

struct PathSample {
  const PathNode* node = nullptr;  // only for its name, parent and time of creation
  std::uint64_t calls = 0;
  Ticks ticks = 0;
  Ticks shortest = INT64_MAX;
  Ticks longest = 0;
  Ticks open_for = -1;  // negative if not open, and 0 if the open call is untimed
};

struct ExtraSample {
  std::uint64_t untimed_calls = 0;
  SampleSums sums;
  std::map<const KnownMetric*, std::int64_t> amounts{};
  std::map<const Name*, double> counts{};
  UsageTotals usage{};
  Ticks after_stop = 0;
};

// The paths of a lane are in the order of their first visits, after an empty one for the root. A
// path's place among them is its PathNode::index, unless some have been left out.
struct LaneSample {
  std::vector<PathSample> paths;
  std::map<std::uint32_t, ExtraSample> extras;  // by place
  std::uint32_t innermost = 0;                  // the place of the innermost open path
  std::string note;
  bool has_moved_scopes = false;
  bool has_joined_team = false;
  bool has_gaps = false;

  std::uint32_t index_at(std::size_t place) const {
    return has_gaps && place > 0 ? paths[place].node->index : static_cast<std::uint32_t>(place);
  }

  std::size_t parent_of(std::size_t place) const {
    const std::uint32_t index = paths[place].node->up().index;
    if (!has_gaps || index == 0) return index;
    const auto is_earlier = [&](const PathSample& path) { return path.node->index < index; };
    return static_cast<std::size_t>(
        std::partition_point(paths.begin() + 1, paths.end(), is_earlier) - paths.begin());
  }
};

// A PathSet holds some paths of the lanes, in one bit for each.
class PathSet {
 public:
  bool has(const PathNode& node) const {
    const auto lane = lanes_.find(node.lane);
    return lane != lanes_.end() && node.index < lane->second.size() && lane->second[node.index];
  }

  void add(const PathNode& node) {
    std::vector<bool>& lane = lanes_[node.lane];
    if (node.index >= lane.size()) lane.resize(node.index + 1);
    lane[node.index] = true;
  }

 private:
  std::map<const Lane*, std::vector<bool>> lanes_;
};

// Returns whether the path has not run on this lane, and only stands for the region of the thread
// that began the lane's team, or for one around that.
inline bool is_of_other_thread(const LaneSample& lane, const PathSample& path) {
  return lane.has_joined_team && path.calls == 0 && path.ticks == 0 && path.open_for < 0;
}

// MpiSpan is the time from the end of MPI_Init to the start of MPI_Finalize, as far as those calls
// were recorded.
struct MpiSpan {
  Ticks begin = 0;
  Ticks end = INT64_MAX;
  Ticks recorded = 0;  // in a sum of intervals, how much of them lies in the span
};

inline bool is_mpi_init(std::string_view call) {
  return call == "MPI_Init" || call == "MPI_Init_thread";
}

inline bool is_mpi_finalize(std::string_view call) { return call == "MPI_Finalize"; }

struct Snapshot {
  std::vector<LaneSample> lanes;                                  // by ThreadLane::number
  std::map<const ProblemList::Entry*, std::uint64_t> problems{};  // the count of each
  Ticks ticks = 0;  // when it was taken, or in a sum of intervals their total length
  MpiSpan mpi{};
  std::size_t max_paths = SIZE_MAX;  // it has only that many of the paths that a lane visited first
  std::uint64_t paths_left_out = 0;
  Shortage shortage = Shortage::max_memory;  // why paths are left out
  CpuSampleTotals cpu_samples{};
  MemoryCharge charge{};
};

// These are about the sizes of an ExtraSample and of one of its counts, as entries of their maps.
inline constexpr std::size_t extra_sample_size = 256;
inline constexpr std::size_t count_sample_size = 64;

inline void update_charge(Snapshot& snapshot) {
  std::size_t bytes = snapshot.lanes.size() * sizeof(LaneSample);
  for (const LaneSample& lane : snapshot.lanes) {
    bytes += lane.paths.size() * sizeof(PathSample);
    for (const auto& extra : lane.extras)
      bytes += extra_sample_size + extra.second.counts.size() * count_sample_size;
  }
  bytes += snapshot.cpu_samples.of_places.size() * sizeof(CpuSampleTotals::Total);
  snapshot.charge.set(bytes);
}

// Returns about how much memory a snapshot would take now.
inline std::size_t snapshot_size(const Recorder& recorder, std::size_t max_paths) {
  std::size_t bytes = 0;
  for (const ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
    const std::size_t all_paths = lane->newest().index + std::size_t{1};
    const std::size_t in_extras = relaxed(lane->extra_count) * extra_sample_size +
                                  relaxed(lane->count_totals) * count_sample_size;
    bytes += sizeof(LaneSample) +
             std::min(all_paths, max_paths) * (sizeof(PathSample) + in_extras / all_paths);
  }
  return bytes;
}

// Reports are made from this. The clock is measured once for all of them, so that they agree.
struct CalibratedSnapshot : Snapshot {
  CalibratedSnapshot(Snapshot snapshot, const Clock& clock)
      : Snapshot(std::move(snapshot)),
        ns_per_tick(clock.ns_per_tick()),
        read_cost(clock.read_cost()) {}

  double ns_per_tick;
  double read_cost;
};

// The shortest and longest call, and a metric's maximum, cannot be subtracted as sums can. So when
// an interval starts or ends, they are taken out of the nodes and given to every running interval.
enum class Extremes { leave, take };

inline PathSample sample_path(PathNode& node, const Clock& clock, Extremes extremes) {
  PathSample path{&node, relaxed(node.calls), relaxed(node.net_ticks)};
  // An open call has subtracted its start time from the total. Nothing else makes it this low.
  const bool timed_open = path.ticks < -clock.origin() / 2;
  const Ticks ended = timed_open ? node.ended_elsewhere() : ScopeEnd::not_ended;
  if (ended != ScopeEnd::not_ended) {  // Its own thread has yet to close it.
    path.ticks += ended;
  } else if (timed_open) {
    const Ticks now = clock.now();
    path.open_for = std::max<Ticks>(now - relaxed(node.start), 1);
    path.ticks += now;
  } else if (relaxed(node.slow_exit) == exit_untimed &&
             node.ended_elsewhere() == ScopeEnd::not_ended) {
    path.open_for = 0;
  }
  path.ticks = std::max<Ticks>(path.ticks, 0);
  // A race with the owner can count a call that ends just now in the neighbouring interval.
  const bool take = extremes == Extremes::take;
  path.shortest = take ? __atomic_exchange_n(&node.shortest, INT64_MAX, __ATOMIC_RELAXED)
                       : relaxed(node.shortest);
  path.longest =
      take ? __atomic_exchange_n(&node.longest, 0, __ATOMIC_RELAXED) : relaxed(node.longest);
  if (ended != ScopeEnd::not_ended) {
    path.shortest = std::min(path.shortest, ended - relaxed(node.start));
    path.longest = std::max(path.longest, ended - relaxed(node.start));
  }
  return path;
}

// A process calls each of MPI_Init and MPI_Finalize once, so their nodes have those calls' times.
inline void find_mpi_span(MpiSpan& span, const PathSample& path) {
  if (path.calls != 1 || path.node->name->kind != RegionKind::mpi) return;
  const std::string_view call = text_of(*path.node->name);
  const Ticks start = std::max(relaxed(path.node->start), path.node->created);
  if (is_mpi_init(call)) span.begin = start + path.ticks;
  if (is_mpi_finalize(call)) span.end = start;
}

// Stores the node's extra data, if it has any, under `place`.
inline void sample_extra(LaneSample& sample, std::uint32_t place, const PathNode& node,
                         Extremes extremes) {
  const NodeExtra* extra = node.extra.load(std::memory_order_acquire);
  if (extra == nullptr) return;
  ExtraSample copy{relaxed(node.untimed_calls), extra->sampler.sums()};
  MetricTotal* total = extra->totals.load(std::memory_order_acquire);
  for (; total != nullptr; total = total->next) {
    const bool take = extremes == Extremes::take && total->metric->rule == Rule::max;
    copy.amounts[total->metric] =
        take ? __atomic_exchange_n(&total->amount, 0, __ATOMIC_RELAXED) : relaxed(total->amount);
  }
  const CountTotal* count = extra->counts.load(std::memory_order_acquire);
  for (; count != nullptr; count = count->next) copy.counts[count->name] = count->amount.value();
  for (std::size_t i = 0; i < usage_metrics.size(); ++i)
    copy.usage.amounts[i] = relaxed(extra->usage.amounts[i]);
  copy.usage.ticks = relaxed(extra->usage.ticks);
  copy.usage.cost = relaxed(extra->usage.cost);
  copy.usage.bytes_of_long_calls = relaxed(extra->usage.bytes_of_long_calls);
  copy.after_stop = relaxed(extra->after_stop);
  sample.extras.emplace(place, std::move(copy));
}

// Children are read before their parents, so no parent has less time than its children. It also
// updates the snapshot's MPI span and its count of the paths that are left out.
inline LaneSample sample_lane(const ThreadLane& lane, const Clock& clock, Extremes extremes,
                              const PathSet* only, Snapshot& snapshot) {
  PathNode* node = &lane.newest();
  for (; node->index >= snapshot.max_paths; node = node->previous) ++snapshot.paths_left_out;
  std::uint32_t place = node->index + 1;
  for (const PathNode* each = node; only != nullptr && each->index > 0; each = each->previous)
    place -= only->has(*each) ? 0U : 1U;
  LaneSample sample;
  resize_mapped(sample.paths, place);
  for (; node->index > 0; node = node->previous) {
    const bool is_kept = only == nullptr || only->has(*node);
    if (is_kept && node->extra.load(std::memory_order_relaxed) != nullptr)
      sample_extra(sample, place - 1, *node, extremes);
    const PathSample path = sample_path(*node, clock, extremes);
    find_mpi_span(snapshot.mpi, path);
    if (!is_kept) continue;
    sample.paths[--place] = path;
    if (path.open_for >= 0 && sample.innermost == 0) sample.innermost = place;
  }
  sample.has_moved_scopes = lane.has_moved_scopes.load(std::memory_order_relaxed);
  sample.has_joined_team = lane.has_joined_team.load(std::memory_order_relaxed);
  sample.has_gaps = only != nullptr;
  if (sample.innermost != 0)
    sample.note = lane.pending_call.text_for(*sample.paths[sample.innermost].node);
  return sample;
}

// Copies all lanes without taking a lock. `only` must have the ancestors of its paths.
inline Snapshot take_snapshot(const Recorder& recorder, Extremes extremes = Extremes::leave,
                              std::size_t max_paths = SIZE_MAX, const PathSet* only = nullptr) {
  const ThreadLane* const newest = recorder.lanes();
  Snapshot snapshot{std::vector<LaneSample>(lane_array_size(newest))};
  snapshot.max_paths = max_paths;
  for (const ThreadLane* lane = newest; lane != nullptr; lane = lane->next) {
    snapshot.lanes[static_cast<std::size_t>(lane->number)] =
        sample_lane(*lane, recorder.clock, extremes, only, snapshot);
  }
  recorder.problems.for_each(ProblemList::while_recording,
                             [&](const ProblemList::Entry& entry, std::uint64_t count) {
                               snapshot.problems[&entry] = count;
                             });
  snapshot.cpu_samples = recorder.cpu_samples.totals();
  snapshot.ticks = recorder.clock.now();
  update_charge(snapshot);
  return snapshot;
}

// Leaves out the paths that an `earlier` snapshot had no room for, since what ran on them in
// between is unknown.
inline void keep_paths_of(Snapshot& snapshot, const Snapshot& earlier) {
  if (earlier.max_paths >= snapshot.max_paths) return;
  const std::size_t paths = snapshot.max_paths = earlier.max_paths;
  snapshot.shortage = earlier.shortage;
  for (LaneSample& lane : snapshot.lanes) {
    if (lane.paths.size() <= paths) continue;
    if (lane.innermost >= paths) lane.note.clear();
    while (lane.innermost >= paths) lane.innermost = lane.paths[lane.innermost].node->up().index;
    snapshot.paths_left_out += lane.paths.size() - paths;
    lane.paths.resize(paths);
    lane.paths.shrink_to_fit();
    lane.extras.erase(lane.extras.lower_bound(static_cast<std::uint32_t>(paths)),
                      lane.extras.end());
  }
  update_charge(snapshot);
}

// Takes a snapshot that a manager will keep. It leaves out the newest paths if it would otherwise
// be larger than the room.
inline Snapshot take_snapshot_within(const Recorder& recorder, Extremes extremes,
                                     const ReportRoom& room) {
  constexpr std::size_t fewest_paths = 16;
  std::size_t max_paths = SIZE_MAX;
  if (snapshot_size(recorder, max_paths) > room.bytes) {
    max_paths = std::max(room.bytes / sizeof(PathSample), fewest_paths);
    while (max_paths > fewest_paths && snapshot_size(recorder, max_paths) > room.bytes)
      max_paths -= max_paths / 4;
  }
  Snapshot snapshot = take_snapshot(recorder, extremes, max_paths);
  snapshot.shortage = room.cause;
  return snapshot;
}

struct Progress {
  std::uint64_t entered = 0;
  std::uint64_t open = 0;

  bool operator==(const Progress& other) const {
    return entered == other.entered && open == other.open;
  }
};

inline bool is_open(const Node& node) {
  return relaxed(node.net_ticks) < 0 || relaxed(node.slow_exit) == exit_untimed;
}

// Returns a value that changes whenever a thread enters or leaves a region, at no cost to it. Only
// the regions for which `counts` returns true take part.
template <class Counts>
Progress progress_of(const Recorder& recorder, const Counts& counts) {
  Progress progress;
  for (ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
    progress.entered += relaxed(lane->placeholder().calls);
    for (const PathNode* node = &lane->newest(); node->index > 0; node = node->previous) {
      if (!counts(*lane, *node)) continue;
      progress.entered += relaxed(node->calls);
      progress.open += is_open(*node) ? 1 : 0;
    }
  }
  return progress;
}

inline Progress progress_of(const Recorder& recorder) {
  return progress_of(recorder, [](const ThreadLane&, const Node&) { return true; });
}

// An untimed call has no start time, but it has been open at least since the last progress.
inline void count_untimed_calls_as_open_for(Snapshot& snapshot, Ticks idle) {
  for (LaneSample& lane : snapshot.lanes) {
    for (PathSample& path : lane.paths) {
      if (path.open_for != 0) continue;
      path.open_for = idle;
      path.ticks += idle;
    }
  }
}

// Adds the numbers of `from`, which has no gaps, if `sign` is +1, and subtracts them if it is -1.
inline void add_samples_of(LaneSample& into, const LaneSample& from, int sign) {
  const auto factor = static_cast<std::uint64_t>(sign);  // Unsigned wrapping makes -1 subtract.
  for (std::size_t i = 0; i < into.paths.size() && into.index_at(i) < from.paths.size(); ++i) {
    PathSample& path = into.paths[i];
    const PathSample& other = from.paths[into.index_at(i)];
    path.calls += factor * other.calls;
    path.ticks = std::max<Ticks>(path.ticks + sign * other.ticks, 0);
    if (sign < 0) continue;
    path.shortest = std::min(path.shortest, other.shortest);
    path.longest = std::max(path.longest, other.longest);
  }
  for (auto& [place, extra] : into.extras) {
    const auto found = from.extras.find(into.index_at(place));
    if (found == from.extras.end()) continue;
    const ExtraSample& other = found->second;
    extra.untimed_calls += factor * other.untimed_calls;
    extra.sums.weight += sign * other.sums.weight;
    extra.sums.ticks += sign * other.sums.ticks;
    extra.sums.variance += sign * other.sums.variance;
    extra.usage.add(other.usage, sign);
    extra.after_stop += sign * other.after_stop;
    for (const auto& [name, amount] : other.counts) extra.counts[name] += sign * amount;
    for (const auto& [metric, amount] : other.amounts) {
      std::int64_t& total = extra.amounts[metric];
      if (sign > 0 || metric->rule == Rule::sum) total = apply(metric->rule, total, sign * amount);
    }
  }
}

// Leaves in `now` only what ran after `earlier`.
inline void keep_since(Snapshot& now, const Snapshot& earlier) {
  for (std::size_t number = 0; number < earlier.lanes.size(); ++number)
    add_samples_of(now.lanes[number], earlier.lanes[number], -1);
  for (const auto& [entry, count] : earlier.problems) now.problems[entry] -= count;
  now.cpu_samples.add(earlier.cpu_samples, -1);
  now.mpi.recorded =
      std::max<Ticks>(std::min(now.ticks, now.mpi.end) - std::max(earlier.ticks, now.mpi.begin), 0);
  now.ticks -= earlier.ticks;
}

// Adds the sum of the earlier intervals to `interval`.
inline void add_earlier(Snapshot& interval, const Snapshot& earlier) {
  for (std::size_t number = 0; number < earlier.lanes.size(); ++number)
    add_samples_of(interval.lanes[number], earlier.lanes[number], +1);
  for (const auto& [entry, count] : earlier.problems) interval.problems[entry] += count;
  interval.cpu_samples.add(earlier.cpu_samples, +1);
  // Intervals that knew of another beginning were over before MPI_Init was.
  if (earlier.mpi.begin == interval.mpi.begin) interval.mpi.recorded += earlier.mpi.recorded;
  interval.ticks += earlier.ticks;
}

}  // namespace ranklap::detail
