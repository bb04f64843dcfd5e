// Which regions a timeline shows: the filters, depth, ranks and the window, which nvtx and
// event-trace share. A path is judged once, at its first visit; after that it costs a look-up.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/channels/channel.hpp>
#include <ranklap/channels/slots.hpp>
#include <ranklap/channels/window.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

// The parts of a sink's records that the selection keeps. They belong to the lane's thread.
struct PathChoice {
  bool judged = false;
  bool in_branch = false;
  bool in_loop = false;  // it or an ancestor is the window's loop
  bool is_loop = false;  // its iterations open and close the window
  bool shown = false;
  bool iterating = false;   // the window has been told of its open call
  std::uint32_t depth = 0;  // hidden ancestors do not count
};

struct LaneChoice {
  int rank = -1;  // what `chosen` was decided for: binding may correct it
  bool chosen = false;
  bool judging = false;  // judging allocates, and operator new may be annotated
  LoopCursor cursor;
};

// For what many ranks may find at once: all reports have it, and a few ranks say it.
inline void warn_once_a_job(Process& process, const Settings& settings, std::string_view kind,
                            const std::string& message) {
  constexpr int max_reporters = 4;
  const Identity& self = process.self;
  process.note_problem(kind, message);
  if (self.world_size() <= max_reporters ||
      JobFolder{settings, {self, self.program, 0, self.rank()}}.claim(kind, max_reporters)) {
    warn(self, message);
  }
}

inline void subscribe_or_warn(Process& process, Sink& sink, std::string_view channel) {
  if (process.recorder.control.subscribe(sink)) return;
  const std::string message = concat({max_sinks, " channels that take live events are ",
                                      "running already; left out this ", channel, "."});
  process.note_problem(problem::too_many_channels, message);
  warn(process.self, message);
}

class Criteria {
 public:
  Criteria(const ChannelSetup& setup, WindowListener* listener)
      : process(setup.process),
        settings(setup.settings),
        window(settings, process.recorder.clock, listener),
        filter(filter_of(settings)),
        ranks_(settings.ranks),
        depth_(settings.has(&Settings::depth) ? settings.depth : INT64_MAX) {}

  bool has_rank(int rank) const { return ranks_.spans.empty() || ranks_.contains(rank); }

  // An empty timeline should not be a riddle.
  void warn_if_empty(std::string_view channel) {
    if (process.recorder.lanes() == nullptr || warned_) return;
    const int rank = process.self.rank();
    const int size = process.self.world_size();
    bool any_rank = ranks_.spans.empty();
    for (const auto& span : ranks_.spans) any_rank = any_rank || span.first < size;
    std::string why = has_rank(rank) ? window.why_never_open() : "";
    const bool narrow = window.exists() || settings.has(&Settings::include_regions) ||
                        settings.has(&Settings::include_branches);
    if (!any_rank && rank == 0) {
      why = concat({"ranks names none of ", counted(static_cast<std::size_t>(size), "rank"), "."});
    } else if (why.empty() && has_rank(rank) && narrow && !any_shown_.load()) {
      why = concat(
          {"no region", window.exists() ? " in the window" : "", " passes the filters and depth."});
    }
    warned_ = !why.empty();
    if (warned_) {
      warn_once_a_job(process, settings, problem::empty_window,
                      concat({channel, " recorded nothing: ", why}));
    }
  }

  Process& process;
  const Settings settings;
  Window window;
  Filter filter;

 protected:
  [[gnu::noinline]] void judge(PathChoice& path, const PathChoice& parent, const Name& name) {
    const std::string text = valid_utf8(text_of(name));
    path.in_branch = filter.in_branch(text, parent.in_branch);
    const bool passes = path.in_branch && filter.shows(text, name.kind);
    path.depth = parent.depth + (passes ? 1U : 0U);
    path.shown = passes && path.depth <= depth_;
    if (path.shown && !window.exists()) any_shown_.store(true);
    path.is_loop = name.kind == RegionKind::iteration && !parent.in_loop && window.follows(name);
    path.in_loop = parent.in_loop || path.is_loop;
    path.judged = true;
  }

  [[gnu::noinline]] bool begins_in_window(const Event& event, LaneChoice& lane,
                                          PathChoice& path) noexcept {
    if (!has_rank(lane.rank)) return false;
    if (path.is_loop && event.index != nullptr) {
      path.iterating = true;
      window.begin_iteration(lane.cursor, *event.index);
    }
    const bool inside = window.is_open_at(event.now) && !lane.cursor.muted;
    if (inside && path.shown && !any_shown_.load()) any_shown_.store(true);
    return inside;
  }

  [[gnu::noinline]] void ends_in_window(const Event& event, LaneChoice& lane,
                                        PathChoice& path) noexcept {
    if (std::exchange(path.iterating, false)) window.end_iteration(lane.cursor);
    window.is_open_at(event.now);
  }

 private:
  const Ranges ranks_;
  const std::int64_t depth_;
  std::atomic<bool> any_shown_{false};
  bool warned_ = false;
};

// `LaneRecord` derives from LaneChoice, and its `paths` are Slots of records that derive from
// PathChoice.
template <class LaneRecord, class PathRecord>
class Selection : public Criteria {
 public:
  using Criteria::Criteria;

  struct Place {
    LaneRecord* lane;
    PathRecord* path;
  };

  // The records of a region that begins. `path` is null if it has yet to be judged.
  [[gnu::always_inline]] Place known_place_of(const Event& event) const noexcept {
    LaneRecord* lane = find(event.lane);
    PathRecord* path = lane == nullptr ? nullptr : lane->paths.find(event.node.index);
    const bool known = path != nullptr && path->judged && lane->rank == process.self.rank();
    return {lane, known ? path : nullptr};
  }

  // The same, but `path` is null only if the region must be passed over.
  [[gnu::always_inline]] Place place_of(const Event& event) noexcept {
    const Place place = known_place_of(event);
    return __builtin_expect(place.path != nullptr, 1) ? place : first_place_of(event);
  }

  // Whether to show the region. If path->iterating, the sink must take its end either way.
  [[gnu::always_inline]] bool begin(const Event& event, const Place& place) noexcept {
    if (window.exists() && !begins_in_window(event, *place.lane, *place.path)) return false;
    return place.path->shown && place.lane->chosen;
  }

  // The records of a region whose beginning the sink took.
  [[gnu::always_inline]] Place place_of_open(const Event& event) const noexcept {
    LaneRecord* lane = find(event.lane);
    if (lane == nullptr) __builtin_unreachable();
    PathRecord* path = lane->paths.find(event.node.index);
    if (path == nullptr) __builtin_unreachable();
    return {lane, path};
  }

  // Call it once the region has been shown to end, so that the window closes after it.
  [[gnu::always_inline]] void end(const Event& event, const Place& place) noexcept {
    if (window.exists()) ends_in_window(event, *place.lane, *place.path);
  }

  // For any thread. Null, or a blank record, if the sink has seen nothing of that lane.
  [[gnu::always_inline]] LaneRecord* find(const ThreadLane& lane) const noexcept {
    return lanes_.find(static_cast<std::uint32_t>(lane.number));
  }

 private:
  [[gnu::noinline]] Place first_place_of(const Event& event) noexcept {
    LaneRecord* lane = lanes_.at(static_cast<std::uint32_t>(event.lane.number));
    if (lane == nullptr || lane->judging) return {};
    lane->rank = process.self.rank();
    lane->chosen = has_rank(lane->rank) && (event.lane.number == 0 || !filter.main_thread_only);
    PathRecord* path = nullptr;
    lane->judging = true;
    guarded([&] { path = judged(*lane, event.node); });
    lane->judging = false;
    return {lane, path};
  }

  // A channel may start inside regions, so ancestors may be unjudged too. The outermost go first.
  PathRecord* judged(LaneRecord& lane, const PathNode& target) {
    PathRecord* root = lane.paths.at(0);
    if (root == nullptr) return nullptr;
    root->judged = true;
    for (const PathNode* node = &target;;) {
      PathRecord* path = lane.paths.at(node->index);
      if (path == nullptr || path->judged) return path;
      const PathRecord* parent = lane.paths.find(node->up().index);
      if (parent != nullptr && parent->judged) {
        judge(*path, *parent, *node->name);
        node = &target;
      } else {
        node = &node->up();
      }
    }
  }

  Slots<LaneRecord, 0> lanes_;
};

}  // namespace ranklap::detail
