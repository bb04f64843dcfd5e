// Selects the regions that nvtx and event-trace show, by the filters, depth, ranks and the window.
// The rules are evaluated once for each path, at its first visit, and the result is cached.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/channels/channel.hpp>
#include <ranklap/channels/lane_records.hpp>
#include <ranklap/channels/window.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

// These two cache the selection's results in a sink's records. Only the lane's thread uses them.
struct PathSelection {
  bool evaluated = false;
  bool in_branch = false;
  bool in_loop = false;  // it or an ancestor is the window's loop
  bool is_loop = false;  // its iterations open and close the window
  bool shown = false;
  bool iterating = false;   // the window knows of its open call
  std::uint32_t depth = 0;  // without hidden ancestors
};

struct LaneSelection {
  int rank = -1;  // for which `chosen` was decided, since binding may correct it
  bool chosen = false;
  bool busy = false;  // stops an annotated operator new from re-entering the sink
  LoopCursor cursor;
};

// Records a problem that many ranks may have at once. Only a few of them print it.
inline void warn_on_few_ranks(Process& process, const Settings& settings, std::string_view kind,
                              const std::string& message) {
  constexpr int max_reporters = 4;
  const Identity& self = process.self;
  process.note_problem(kind, message);
  if (self.world_size() <= max_reporters ||
      JobFolder{settings, {self, self.program, 0, self.rank()}}.try_become_reporter(
          kind, max_reporters)) {
    warn(self, message);
  }
}

inline void subscribe_or_warn(Process& process, Sink& sink, std::string_view channel) {
  if (process.recorder.control.subscribe(sink)) return;
  const std::string message =
      concat({max_sinks, " channels that take live events are running already, so this ", channel,
              " channel was left out."});
  process.note_problem(problem::too_many_channels, message);
  warn(process.self, message);
}

class SelectionRules {
 public:
  SelectionRules(const ChannelSetup& setup, WindowListener* listener)
      : process(setup.process),
        settings(setup.settings),
        window(settings, process.recorder.clock, listener),
        filter(process.view_of(settings).filter),
        ranks_(settings[option::ranks]),
        depth_(settings.has(option::depth) ? settings[option::depth] : INT64_MAX) {}

  bool has_rank(int rank) const { return ranks_.spans.empty() || ranks_.contains(rank); }

  // Tells the user why the timeline is empty, if it is.
  void warn_if_empty(std::string_view channel) {
    if (process.recorder.lanes() == nullptr || warned_) return;
    const int rank = process.self.rank();
    const int size = process.self.world_size();
    const bool any_rank =
        ranks_.spans.empty() || std::any_of(ranks_.spans.begin(), ranks_.spans.end(),
                                            [&](const auto& span) { return span.first < size; });
    std::string why = has_rank(rank) ? window.why_never_open() : "";
    const bool is_restricted = window.exists() || settings.has(option::include_regions) ||
                               settings.has(option::include_branches);
    if (!any_rank && rank == 0) {
      why = concat({"the option ranks names none of ",
                    counted(static_cast<std::size_t>(size), "rank"), "."});
    } else if (why.empty() && has_rank(rank) && is_restricted && !any_shown_.load()) {
      why = concat(
          {"no region", window.exists() ? " in the window" : "", " passes the filters and depth."});
    }
    warned_ = !why.empty();
    if (warned_) {
      warn_on_few_ranks(process, settings, problem::empty_window,
                        concat({channel, " recorded nothing: ", why}));
    }
  }

  Process& process;
  const Settings settings;
  Window window;
  Filter filter;

 protected:
  [[gnu::noinline]] void evaluate(PathSelection& path, const PathSelection& parent,
                                  const Name& name) {
    const RegionNames names{name};
    path.in_branch = filter.in_branch(names.short_name, names.full_name, parent.in_branch);
    const bool passes =
        path.in_branch && filter.shows(names.short_name, names.full_name, names.kind);
    path.depth = parent.depth + (passes ? 1U : 0U);
    path.shown = passes && path.depth <= depth_;
    if (path.shown && !window.exists()) any_shown_.store(true);
    path.is_loop = name.kind == RegionKind::iteration && !parent.in_loop && window.follows(name);
    path.in_loop = parent.in_loop || path.is_loop;
    path.evaluated = true;
  }

  [[gnu::noinline]] bool begins_in_window(const Event& event, LaneSelection& lane,
                                          PathSelection& path) noexcept {
    if (!has_rank(lane.rank)) return false;
    if (path.is_loop && event.index != nullptr) {
      path.iterating = true;
      window.begin_iteration(lane.cursor, *event.index);
    }
    const bool inside = window.is_open_at(event.now) && !lane.cursor.outside;
    if (inside && path.shown && !any_shown_.load()) any_shown_.store(true);
    return inside;
  }

  [[gnu::noinline]] void ends_in_window(const Event& event, LaneSelection& lane,
                                        PathSelection& path) noexcept {
    if (std::exchange(path.iterating, false)) window.end_iteration(lane.cursor);
    window.is_open_at(event.now);
  }

 private:
  const Ranges ranks_;
  const std::int64_t depth_;
  std::atomic<bool> any_shown_{false};
  bool warned_ = false;
};

// `LaneRecord` derives from LaneSelection and suits LaneRecords. Its `paths` are a StableArray of
// records that derive from PathSelection.
template <class LaneRecord, class PathRecord>
class Selection : public SelectionRules {
 public:
  using SelectionRules::SelectionRules;

  struct Records {
    LaneRecord* lane;
    PathRecord* path;
  };

  // Returns the records of a region that begins. `path` is null if it has not been evaluated yet.
  [[gnu::always_inline]] Records cached_records_of(const Event& event) const noexcept {
    LaneRecord* lane = lanes.find(event.lane);
    PathRecord* path = lane == nullptr ? nullptr : lane->paths.find(event.node.index);
    const bool known = path != nullptr && path->evaluated && lane->rank == process.self.rank();
    return {lane, known ? path : nullptr};
  }

  // Also creates the records if necessary. `path` is null only if the region must be skipped.
  [[gnu::always_inline]] Records records_of(const Event& event) noexcept {
    const Records records = cached_records_of(event);
    return __builtin_expect(records.path != nullptr, 1) ? records : create_records(event);
  }

  // Returns whether to show the region. If path->iterating, the sink needs its end either way.
  [[gnu::always_inline]] bool begin(const Event& event, const Records& records) noexcept {
    if (window.exists() && !begins_in_window(event, *records.lane, *records.path)) return false;
    return records.path->shown && records.lane->chosen;
  }

  // Returns the records of an open region whose beginning the sink accepted.
  [[gnu::always_inline]] Records records_of_open(const Event& event) const noexcept {
    LaneRecord* lane = lanes.find(event.lane);
    if (lane == nullptr) __builtin_unreachable();
    PathRecord* path = lane->paths.find(event.node.index);
    if (path == nullptr) __builtin_unreachable();
    return {lane, path};
  }

  // The sink calls this after it has emitted the region's end, so that the window closes later.
  [[gnu::always_inline]] void end(const Event& event, const Records& records) noexcept {
    if (window.exists()) ends_in_window(event, *records.lane, *records.path);
  }

  LaneRecords<LaneRecord> lanes{process.recorder};
  std::atomic<std::uint64_t> calls_without_memory{0};

 private:
  [[gnu::noinline]] Records create_records(const Event& event) noexcept {
    LaneRecord* lane = lanes.at(event.lane);
    if (lane == nullptr) return skip_for_lack_of_memory();
    if (lane->busy) return {};
    lane->rank = process.self.rank();
    lane->chosen = has_rank(lane->rank) && (event.lane.number == 0 || !filter.main_thread_only);
    PathRecord* path = nullptr;
    lane->busy = true;
    guarded([&] { path = evaluate_with_ancestors(*lane, event.node); });
    lane->busy = false;
    return path != nullptr ? Records{lane, path} : skip_for_lack_of_memory();
  }

  Records skip_for_lack_of_memory() noexcept {
    ++calls_without_memory;
    process.recorder.note_dropped(Dropped::channel_event);
    return {};
  }

  // A channel may start inside regions, so ancestors may need evaluating too, the outermost first.
  PathRecord* evaluate_with_ancestors(LaneRecord& lane, const PathNode& target) {
    PathRecord* root = lane.paths.at(0);
    if (root == nullptr) return nullptr;
    root->evaluated = true;
    for (const PathNode* node = &target;;) {
      PathRecord* path = lane.paths.at(node->index);
      if (path == nullptr || path->evaluated) return path;
      const PathRecord* parent = lane.paths.find(node->up().index);
      if (parent != nullptr && parent->evaluated) {
        evaluate(*path, *parent, *node->name);
        node = &target;
      } else {
        node = &node->up();
      }
    }
  }
};

}  // namespace ranklap::detail
