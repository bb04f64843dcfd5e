// A copy of the lanes' numbers, taken while their threads go on recording, and the sum of such
// copies over the stretches between a manager's start and stop.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <ranklap/record/recorder.hpp>

namespace ranklap::detail {

struct PathSample {
  const PathNode* node = nullptr;  // only its fixed parts are read later: name, parent, created
  std::uint64_t calls = 0;
  Ticks ticks = 0;
  Ticks shortest = INT64_MAX;
  Ticks longest = 0;
  Ticks open_for = -1;  // negative if it is not open
};

struct ExtraSample {
  std::uint64_t untimed_calls = 0;
  SampleSums sums;
  Counters counters{};
};

struct LaneSample {
  std::vector<PathSample> paths;  // by PathNode::index; the first is the root's, and empty
  std::map<std::uint32_t, ExtraSample> extras;
  std::uint32_t innermost = 0;  // the index of the innermost open path
  std::string note;
};

struct Snapshot {
  std::vector<LaneSample> lanes;  // by ThreadLane::number
  MishapCounts mishaps{};
  Ticks ticks = 0;  // the moment; in a sum of stretches, their length
};

// The shortest and longest call cannot be subtracted as totals can. So at each edge of a stretch
// they are taken out of the nodes, and given to every stretch that is running.
enum class Extremes { leave, take };

inline PathSample sample_path(PathNode& node, const Clock& clock, Extremes extremes) {
  PathSample path{&node, relaxed(node.calls), relaxed(node.balance)};
  // Only an open call makes the balance as low as minus the clock's first reading.
  const bool timed_open = path.ticks < -clock.origin() / 2;
  if (timed_open || relaxed(node.slow_exit) == exit_untimed) {
    const Ticks now = clock.now();
    path.open_for = std::max<Ticks>(now - relaxed(node.start), 0);
    if (timed_open) path.ticks += now;
  }
  path.ticks = std::max<Ticks>(path.ticks, 0);
  // Racing with the owner's update can put a call that ends at the edge on the wrong side of it.
  const bool take = extremes == Extremes::take;
  path.shortest = take ? __atomic_exchange_n(&node.shortest, INT64_MAX, __ATOMIC_RELAXED)
                       : relaxed(node.shortest);
  path.longest =
      take ? __atomic_exchange_n(&node.longest, 0, __ATOMIC_RELAXED) : relaxed(node.longest);
  return path;
}

// Children are read before their parents, so no parent has less time than its children.
inline LaneSample sample_lane(const ThreadLane& lane, const Clock& clock, Extremes extremes) {
  LaneSample sample;
  PathNode* node = &lane.newest();
  sample.paths.resize(node->index + 1);
  const PathNode* innermost = nullptr;
  for (; node->index > 0; node = node->previous) {
    if (const NodeExtra* extra = node->extra.load(std::memory_order_acquire)) {
      ExtraSample& copy = sample.extras[node->index];
      copy = {relaxed(node->untimed_calls), extra->sampler.sums()};
      for (std::size_t i = 0; i < copy.counters.size(); ++i)
        copy.counters[i] = relaxed(extra->counters[i]);
    }
    const PathSample& path = sample.paths[node->index] = sample_path(*node, clock, extremes);
    if (path.open_for >= 0 && innermost == nullptr) innermost = node;
  }
  if (innermost != nullptr) {
    sample.innermost = innermost->index;
    sample.note = lane.note.text_for(*innermost);
  }
  return sample;
}

// Takes no lock.
inline Snapshot take_snapshot(const Recorder& recorder, Extremes extremes = Extremes::leave) {
  Snapshot snapshot;
  for (const ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
    const auto number = static_cast<std::size_t>(lane->number);
    if (number >= snapshot.lanes.size()) snapshot.lanes.resize(number + 1);
    snapshot.lanes[number] = sample_lane(*lane, recorder.clock, extremes);
  }
  snapshot.mishaps = recorder.mishaps.counts();
  snapshot.ticks = recorder.clock.now();
  return snapshot;
}

struct Progress {
  std::uint64_t entered = 0;
  std::uint64_t open = 0;

  bool operator==(const Progress& other) const {
    return entered == other.entered && open == other.open;
  }
};

// Changes whenever a thread enters or leaves a region, at no cost to that thread.
inline Progress progress_of(const Recorder& recorder) {
  Progress progress;
  for (ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
    progress.entered += relaxed(lane->nowhere().calls);
    for (const PathNode* node = &lane->newest(); node->index > 0; node = node->previous) {
      const bool open = relaxed(node->balance) < 0 || relaxed(node->slow_exit) == exit_untimed;
      progress.entered += relaxed(node->calls);
      progress.open += open ? 1 : 0;
    }
  }
  return progress;
}

inline void add_extra_between(ExtraSample& total, const ExtraSample& from, const ExtraSample& to) {
  total.untimed_calls += to.untimed_calls - from.untimed_calls;
  total.sums.weight += to.sums.weight - from.sums.weight;
  total.sums.ticks += to.sums.ticks - from.sums.ticks;
  total.sums.variance += to.sums.variance - from.sums.variance;
  for (std::size_t i = 0; i < total.counters.size(); ++i)
    total.counters[i] += to.counters[i] - from.counters[i];
}

inline void add_lane_between(LaneSample& total, const LaneSample& from, const LaneSample& to) {
  total.paths.resize(to.paths.size());
  for (std::size_t i = 1; i < to.paths.size(); ++i) {
    const PathSample& before = i < from.paths.size() ? from.paths[i] : PathSample{};
    const PathSample& after = to.paths[i];
    PathSample& path = total.paths[i];
    path.node = after.node;
    path.calls += after.calls - before.calls;
    path.ticks += std::max<Ticks>(after.ticks - before.ticks, 0);
    path.shortest = std::min(path.shortest, after.shortest);
    path.longest = std::max(path.longest, after.longest);
    path.open_for = after.open_for;
  }
  for (const auto& [index, after] : to.extras) {
    const auto before = from.extras.find(index);
    add_extra_between(total.extras[index],
                      before == from.extras.end() ? ExtraSample{} : before->second, after);
  }
  total.innermost = to.innermost;
  total.note = to.note;
}

// Adds to `total` what ran between two snapshots.
inline void add_between(Snapshot& total, const Snapshot& from, const Snapshot& to) {
  const LaneSample unused;
  total.lanes.resize(to.lanes.size());
  for (std::size_t i = 0; i < to.lanes.size(); ++i) {
    add_lane_between(total.lanes[i], i < from.lanes.size() ? from.lanes[i] : unused, to.lanes[i]);
  }
  for (std::size_t i = 0; i < total.mishaps.size(); ++i)
    total.mishaps[i] += to.mishaps[i] - from.mishaps[i];
  total.ticks += to.ticks - from.ticks;
}

}  // namespace ranklap::detail
