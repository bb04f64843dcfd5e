// Makes a snapshot of only the open paths and those with the most time, for when there is no memory
// for all. It has its own copies of their nodes, numbered without gaps, so the code that reads a
// snapshot sees a smaller call tree. The time of the other paths stays in their parents'.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <ranklap/profile/report_size.hpp>
#include <ranklap/profile/snapshot.hpp>

namespace ranklap::detail {

class LongestPaths {
 public:
  // for_each_path(visit) calls visit(lane number, sample) for every path that may be chosen.
  template <class ForEachPath>
  LongestPaths(std::size_t lanes, const ReportRoom& room, const ForEachPath& for_each_path)
      : lanes_(lanes), cause_(room.cause), room_(room.bytes) {
    TimeHistogram histogram;
    for_each_path([&](std::size_t /*lane*/, const PathSample& path) {
      if (has_run(path)) histogram.add(time_of(path), size_of(*path.node, path.open_for >= 0));
    });
    const int lowest = histogram.lowest_class_within(room_);
    for (const int least_class : {lowest + 1, lowest}) {
      for_each_path([&](std::size_t lane, const PathSample& path) {
        if (has_run(path) && TimeHistogram::class_of(time_of(path)) >= least_class)
          choose(lanes_[lane], path);
      });
    }
    for_each_path([&](std::size_t lane, const PathSample& path) {
      if (has_run(path) && lanes_[lane].paths.count(path.node->index) == 0) ++left_out_;
    });
    for (ChosenLane& lane : lanes_) copy_nodes(lane);
  }

  // Returns the chosen paths of a snapshot that is numbered as the offered paths were.
  Snapshot cut_from(const Snapshot& whole) const {
    Snapshot result = blank(whole.lanes.size());
    for (std::size_t number = 0; number < whole.lanes.size(); ++number) {
      const LaneSample& from = whole.lanes[number];
      if (from.paths.empty()) continue;
      LaneSample& into = result.lanes[number] = blank_lane(number);
      into.has_moved_scopes = from.has_moved_scopes;
      into.has_joined_team = from.has_joined_team;
      for (const auto& [index, chosen] : lanes_[number].paths) {
        if (index >= from.paths.size()) break;
        put(into, chosen, from.paths[index]);
        if (const auto extra = from.extras.find(index); extra != from.extras.end())
          into.extras.emplace(chosen.new_index, extra->second);
        if (index == from.innermost) into.note = from.note;
      }
    }
    result.problems = whole.problems;
    result.cpu_samples = whole.cpu_samples;
    result.ticks = whole.ticks;
    result.mpi = whole.mpi;
    result.paths_left_out += whole.paths_left_out;
    return result;
  }

  // Reads the chosen paths from the lanes, of which `newest` was the newest when they were chosen.
  Snapshot take(const Recorder& recorder, const ThreadLane* newest) const {
    Snapshot result = blank(lanes_.size());
    for (const ThreadLane* lane = newest; lane != nullptr; lane = lane->next) {
      const auto number = static_cast<std::size_t>(lane->number);
      LaneSample& into = result.lanes[number] = blank_lane(number);
      into.has_moved_scopes = lane->has_moved_scopes.load(std::memory_order_relaxed);
      into.has_joined_team = lane->has_joined_team.load(std::memory_order_relaxed);
      const auto& paths = lanes_[number].paths;
      for (auto each = paths.rbegin(); each != paths.rend(); ++each) {
        const ChosenPath& chosen = each->second;
        auto& node = const_cast<PathNode&>(*chosen.node);  // Extremes::leave only reads it.
        sample_extra(into, chosen.new_index, node, Extremes::leave);
        put(into, chosen, sample_path(node, recorder.clock, Extremes::leave));
        if (into.innermost == chosen.new_index) into.note = lane->pending_call.text_for(node);
      }
    }
    sample_problems_and_time(result, recorder);
    return result;
  }

 private:
  struct ChosenPath {
    const PathNode* node;
    std::uint32_t new_index = 0;
  };

  struct ChosenLane {
    std::map<std::uint32_t, ChosenPath> paths;  // The key is the node's own index.
    std::shared_ptr<std::vector<PathNode>> copies;
  };

  static bool has_run(const PathSample& path) {
    return path.calls > 0 || path.ticks > 0 || path.open_for >= 0;
  }

  // Open paths come first, since they say where a thread is. Under overhead=, only some calls are
  // in a path's ticks.
  static Ticks time_of(const PathSample& path) {
    if (path.open_for >= 0) return INT64_MAX;
    const auto untimed = static_cast<double>(relaxed(path.node->untimed_calls));
    const double timed = std::max(static_cast<double>(relaxed(path.node->calls)) - untimed, 1.0);
    return static_cast<Ticks>(
        std::min(static_cast<double>(path.ticks) * (1 + untimed / timed), 1e18));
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

  // Chooses a path and its ancestors, if there is room for all of them.
  void choose(ChosenLane& lane, const PathSample& path) {
    std::size_t size = 0;
    const PathNode* known = path.node;
    for (; known->depth > 0 && size <= room_ && lane.paths.count(known->index) == 0;
         known = &known->up()) {
      size += size_of(*known, path.open_for >= 0);
    }
    if (size > room_) return;
    room_ -= size;
    for (const PathNode* node = path.node; node != known; node = &node->up())
      lane.paths.emplace(node->index, ChosenPath{node});
  }

  static void copy_nodes(ChosenLane& lane) {
    if (lane.paths.empty()) return;
    lane.copies = std::make_shared<std::vector<PathNode>>(lane.paths.size() + 1);
    std::vector<PathNode>& copies = *lane.copies;
    std::uint32_t count = 0;
    for (auto& entry : lane.paths) {
      const PathNode& node = *entry.second.node;
      PathNode& copy = copies[entry.second.new_index = ++count];
      copy.name = node.name;
      copy.lane = node.lane;
      copy.parent = &copies[node.depth == 1 ? 0 : lane.paths.at(node.up().index).new_index];
      copy.index = count;
      copy.depth = node.depth;
      copy.created = node.created;
      copy.calls = relaxed(node.calls);
      copy.untimed_calls = relaxed(node.untimed_calls);
      if (node.depth == 1) copies.front().name = node.up().name;
    }
  }

  Snapshot blank(std::size_t lanes) const {
    Snapshot result{std::vector<LaneSample>(lanes)};
    result.paths_left_out = left_out_;
    result.shortage = cause_;
    return result;
  }

  LaneSample blank_lane(std::size_t number) const {
    LaneSample lane;
    lane.own_nodes = lanes_[number].copies;
    lane.paths.resize(lanes_[number].paths.size() + 1);
    for (std::size_t i = 1; i < lane.paths.size(); ++i) lane.paths[i].node = &(*lane.own_nodes)[i];
    return lane;
  }

  static void put(LaneSample& lane, const ChosenPath& chosen, PathSample path) {
    path.node = lane.paths[chosen.new_index].node;
    lane.paths[chosen.new_index] = path;
    if (path.open_for >= 0) lane.innermost = std::max(lane.innermost, chosen.new_index);
  }

  std::vector<ChosenLane> lanes_;
  Shortage cause_;
  std::size_t room_;
  std::uint64_t left_out_ = 0;
};

// Returns as much of a snapshot as gives a profile that fits the room.
inline Snapshot longest_paths_of(const Snapshot& whole, const ReportRoom& room) {
  const auto for_each_path = [&](const auto& visit) {
    for (std::size_t lane = 0; lane < whole.lanes.size(); ++lane) {
      const std::vector<PathSample>& paths = whole.lanes[lane].paths;
      for (std::size_t i = 1; i < paths.size(); ++i) visit(lane, paths[i]);
    }
  };
  return LongestPaths{whole.lanes.size(), room, for_each_path}.cut_from(whole);
}

// Returns the sample of a path in a snapshot that may have been taken before the path's first call.
inline PathSample sample_in(const Snapshot& snapshot, std::size_t lane, std::size_t index) {
  const bool has_it = lane < snapshot.lanes.size() && index < snapshot.lanes[lane].paths.size();
  return has_it ? snapshot.lanes[lane].paths[index] : PathSample{};
}

// This is the short form of recording_since().
inline Snapshot longest_paths_since(const Recorder& recorder, const Snapshot& base,
                                    const Snapshot& earlier, const ReportRoom& room) {
  const ThreadLane* const newest = recorder.lanes();
  std::uint64_t past_base = 0;
  MpiSpan mpi;
  const auto for_each_path = [&](const auto& visit) {
    past_base = 0;
    for (const ThreadLane* lane = newest; lane != nullptr; lane = lane->next) {
      const auto number = static_cast<std::size_t>(lane->number);
      for (PathNode* node = &lane->newest(); node->index > 0; node = node->previous) {
        if (node->index >= base.max_paths) {
          ++past_base;
          continue;
        }
        PathSample path = sample_path(*node, recorder.clock, Extremes::leave);
        find_mpi_span(mpi, path);
        const PathSample before = sample_in(base, number, node->index);
        const PathSample more = sample_in(earlier, number, node->index);
        path.calls += more.calls - before.calls;
        path.ticks += more.ticks - before.ticks;
        visit(number, path);
      }
    }
  };
  const LongestPaths longest{lane_array_size(newest), room, for_each_path};
  Snapshot now = longest.take(recorder, newest);
  now.mpi = mpi;
  keep_since(now, longest.cut_from(base));
  add_earlier(now, longest.cut_from(earlier));
  now.paths_left_out += past_base;
  return now;
}

// Returns what has run since `base` was taken, plus the sum of the `earlier` intervals. It is
// shortened if max_memory or the system has no room for all of it.
inline Snapshot recording_since(const Recorder& recorder, const Snapshot& base,
                                const Snapshot& earlier = {}) {
  Snapshot now;
  const auto take_whole = [&] {
    now = take_snapshot(recorder, Extremes::leave, base.max_paths);
    now.shortage = base.shortage;
    keep_since(now, base);
    add_earlier(now, earlier);
  };
  ReportRoom room = report_room();
  if (snapshot_size(recorder, base.max_paths) <= 2 * room.bytes) {
    if (has_memory_to_spare_after(take_whole)) return now;
    room = {room.bytes / 2, Shortage::out_of_memory};
  }
  retry_with_less_room(room, [&] {
    now = {};
    now = longest_paths_since(recorder, base, earlier, room);
  });
  return now;
}

// Returns a copy of a stopped manager's total, which is shortened in the same way.
inline Snapshot copy_for_report(const Snapshot& total) {
  Snapshot copy;
  ReportRoom room = report_room();
  if (total.charge.bytes() <= 2 * room.bytes) {
    if (has_memory_to_spare_after([&] { copy = total; })) return copy;
    room = {room.bytes / 2, Shortage::out_of_memory};
  }
  retry_with_less_room(room, [&] {
    copy = {};
    copy = longest_paths_of(total, room);
  });
  return copy;
}

}  // namespace ranklap::detail
