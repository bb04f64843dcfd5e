// Finds iterations that last longer than the option stall.iteration. It compares the numbers of
// calls from one check to the next, so it costs the program nothing and needs no iteration timed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <ranklap/profile/names.hpp>
#include <ranklap/profile/snapshot.hpp>

namespace ranklap::detail {

class LongIterations {
 public:
  struct Found {
    std::string loop;
    Nanoseconds open_ns;
  };

  // Returns an iteration that has just passed the limit. Each is returned once.
  std::optional<Found> check(const Recorder& recorder, Nanoseconds now, Nanoseconds limit) {
    std::optional<Found> found;
    std::map<const PathNode*, Open> still_open;
    for (const ThreadLane* lane = recorder.lanes(); lane != nullptr; lane = lane->next) {
      for (const PathNode* node = &lane->newest(); node->index > 0; node = node->previous) {
        if (node->name->kind != RegionKind::iteration || !is_open(*node)) continue;
        Open iteration{relaxed(node->calls), now, false};
        const auto earlier = open_.find(node);
        if (earlier != open_.end() && earlier->second.calls == iteration.calls)
          iteration = earlier->second;
        if (now - iteration.since >= limit && !std::exchange(iteration.is_reported, true) && !found)
          found = {RegionNames{*node->name}.short_name, now - iteration.since};
        still_open.emplace(node, iteration);
      }
    }
    open_ = std::move(still_open);
    return found;
  }

  // Returns whether an iteration that has passed the limit was still open at the last check.
  bool any_is_open() const {
    return std::any_of(open_.begin(), open_.end(),
                       [](const auto& entry) { return entry.second.is_reported; });
  }

 private:
  struct Open {
    std::uint64_t calls;
    Nanoseconds since;
    bool is_reported;
  };

  std::map<const PathNode*, Open> open_;
};

}  // namespace ranklap::detail
