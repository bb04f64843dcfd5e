// Finds this rank's placement, from the threads that recorded regions. Other threads do not count,
// because MPI and other libraries keep idle ones.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include <ranklap/base/problems.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/snapshot.hpp>
#include <ranklap/system/cores.hpp>

namespace ranklap::detail {

inline bool has_recorded(const Snapshot& recording, const ThreadLane& lane) {
  const auto number = static_cast<std::size_t>(lane.number);
  if (number >= recording.lanes.size()) return false;
  const std::vector<PathSample>& paths = recording.lanes[number].paths;
  return std::any_of(paths.begin(), paths.end(),
                     [](const PathSample& path) { return path.calls > 0 || path.ticks > 0; });
}

// A new thread reuses the lane of one that has ended, so threads that ran one after another count
// once. It takes no lock.
inline void add_own_placement(Profile& profile, const Recorder& recorder, const Snapshot& recording) {
  CoreSet cores;
  int threads = 0;
  for (const ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
    if (!has_recorded(recording, *lane)) continue;
    ++threads;
    // The id of a thread that has ended may belong to another process by now.
    if (relaxed(lane->owner) != nullptr)
      cores.add_thread(static_cast<pid_t>(relaxed(lane->os_thread)));
  }
  if (threads > 0) cores.add(recorder.cores_of_ended_threads);
  if (cores.list().empty()) cores.add_thread(::getpid());
  if (const std::vector<int> list = cores.list(); !list.empty()) {
    profile.placement = {{ranges_text(list), std::max(threads, 1), profile.ranks}};
    return;
  }
  add_problem(profile.problems,
              {problem::cores_unavailable, 1,
               "the kernel refused sched_getaffinity; left out this rank's cores, so a shared core "
               "will go unnoticed. Run where that call is allowed, or add profile.cpu.",
               profile.ranks.front()});
}

}  // namespace ranklap::detail
