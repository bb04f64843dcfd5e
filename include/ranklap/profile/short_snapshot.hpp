// Takes the snapshot for a report. If there is no memory for all paths, it has only the open ones
// and those with the most time. The time of the others stays in their parents'.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <ranklap/profile/shorten.hpp>
#include <ranklap/profile/snapshot.hpp>

namespace ranklap::detail {

// These are the paths whose profile fits a room.
class LongestPaths : public PathSet {
 public:
  // for_each_path(visit) calls visit(sample) for every path that may be chosen.
  template <class ForEachPath>
  LongestPaths(const ReportRoom& room, const ForEachPath& for_each_path) : cause_(room.cause) {
    const auto for_each = [&](const auto& visit) {
      for_each_path([&](const PathSample& path) {
        if (path.calls > 0 || path.ticks > 0 || path.open_for >= 0)
          visit(*path.node, time_of(path));
      });
    };
    choose_longest(*this, room.bytes, for_each);
    for_each([&](const PathNode& node, Ticks /*time*/) { left_out_ += has(node) ? 0U : 1U; });
  }

  void count_left_out(Snapshot& snapshot) const {
    if (snapshot.paths_left_out == 0 || cause_ == Shortage::out_of_memory)
      snapshot.shortage = cause_;
    snapshot.paths_left_out += left_out_;
  }

  static const PathNode* parent_of(const PathNode& node) {
    return node.depth > 1 ? &node.up() : nullptr;
  }

  // An open path is also in its thread's stack, and an iteration also in the list of loops.
  static std::size_t size_of(const PathNode& node, bool is_open) {
    const bool twice = is_open || node.name->kind == RegionKind::iteration;
    std::size_t size = (region_size + 2 * node.name->size) * (twice ? 2 : 1);
    const NodeExtra* extra = node.extra.load(std::memory_order_acquire);
    if (extra == nullptr) return size;
    if (relaxed(extra->usage.ticks) > 0) size += 2 * counter_size;
    const CountTotal* count = extra->counts.load(std::memory_order_acquire);
    for (; count != nullptr; count = count->next) size += counter_size + 2 * count->name->size;
    return size;
  }

 private:
  // Under overhead=, only some calls are in a path's ticks.
  static Ticks time_of(const PathSample& path) {
    if (path.open_for >= 0) return time_of_open;
    const auto untimed = static_cast<double>(relaxed(path.node->untimed_calls));
    const double timed = std::max(static_cast<double>(relaxed(path.node->calls)) - untimed, 1.0);
    return static_cast<Ticks>(
        std::min(static_cast<double>(path.ticks) * (1 + untimed / timed), 1e18));
  }

  Shortage cause_;
  std::uint64_t left_out_ = 0;
};

// Returns as much of a snapshot as gives a profile that fits the room.
inline Snapshot longest_paths_of(const Snapshot& whole, const ReportRoom& room) {
  const auto for_each_path = [&](const auto& visit) {
    for (const LaneSample& lane : whole.lanes)
      std::for_each(lane.paths.begin(), lane.paths.end(), visit);
  };
  const LongestPaths longest{room, for_each_path};
  Snapshot cut{{},
               whole.problems,
               whole.ticks,
               whole.mpi,
               whole.max_paths,
               whole.paths_left_out,
               whole.shortage,
               whole.cpu_samples};
  longest.count_left_out(cut);
  for (const LaneSample& from : whole.lanes) {
    LaneSample& into = cut.lanes.emplace_back(
        LaneSample{{}, {}, 0, {}, from.has_moved_scopes, from.has_joined_team, /*has_gaps=*/true});
    for (std::uint32_t i = 0; i < from.paths.size(); ++i) {
      if (i > 0 && !longest.has(*from.paths[i].node)) continue;
      const auto place = static_cast<std::uint32_t>(into.paths.size());
      into.paths.push_back(from.paths[i]);
      if (const auto extra = from.extras.find(i); extra != from.extras.end())
        into.extras.emplace(place, extra->second);
      if (from.paths[i].open_for >= 0) into.innermost = place;
      if (i == from.innermost) into.note = from.note;
    }
  }
  return cut;
}

// Returns the sample of a path in a snapshot that may have been taken before the path's first call.
inline PathSample sample_in(const Snapshot& snapshot, int lane, std::size_t index) {
  const auto number = static_cast<std::size_t>(lane);
  const bool has_it = number < snapshot.lanes.size() && index < snapshot.lanes[number].paths.size();
  return has_it ? snapshot.lanes[number].paths[index] : PathSample{};
}

// A snapshot of that size must leave this much, or one that just fits would leave no room for the
// report. It is at most half of the MemoryReserve.
inline std::size_t spare_after_snapshot(std::size_t size) {
  return std::clamp(size, spare_bytes, std::size_t{2} << 20U);
}

// Returns what has run since `base` was taken, plus the sum of the `earlier` intervals.
inline Snapshot recording_since(const Recorder& recorder, const Snapshot& base,
                                const Snapshot& earlier = {}) {
  const auto for_each_path = [&](const auto& visit) {
    for (const ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
      for (PathNode* node = &lane->newest(); node->index > 0; node = node->previous) {
        if (node->index >= base.max_paths) continue;
        PathSample path = sample_path(*node, recorder.clock, Extremes::leave);
        const PathSample before = sample_in(base, lane->number, node->index);
        const PathSample more = sample_in(earlier, lane->number, node->index);
        path.calls += more.calls - before.calls;
        path.ticks += more.ticks - before.ticks;
        visit(path);
      }
    }
  };
  Snapshot result;
  const std::size_t size = snapshot_size(recorder, base.max_paths);
  const auto take = [&](const ReportRoom& room) {
    std::optional<LongestPaths> longest;
    if (size > 2 * room.bytes) longest.emplace(room, for_each_path);
    Snapshot now =
        take_snapshot(recorder, Extremes::leave, base.max_paths, longest ? &*longest : nullptr);
    now.shortage = base.shortage;
    if (longest) longest->count_left_out(now);
    keep_since(now, base);
    add_earlier(now, earlier);
    result = std::move(now);
  };
  within_memory(report_room(), take, spare_after_snapshot(size));
  return result;
}

// Returns a copy of a stopped manager's total.
inline Snapshot copy_for_report(const Snapshot& total) {
  const std::size_t size = total.charge.bytes();
  Snapshot copy;
  const auto take = [&](const ReportRoom& room) {
    copy = size > 2 * room.bytes ? longest_paths_of(total, room) : Snapshot{total};
  };
  within_memory(report_room(), take, spare_after_snapshot(size));
  return copy;
}

}  // namespace ranklap::detail
