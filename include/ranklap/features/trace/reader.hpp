// Reads one rank's trace as it stood at one moment, and returns it as lines of JSON a piece at a
// time. Threads may go on recording meanwhile, and the reader waits for none of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/features/trace/gather.hpp>
#include <ranklap/features/trace/json.hpp>
#include <ranklap/features/trace/sink.hpp>
#include <ranklap/profile/report_size.hpp>

namespace ranklap::detail {

class TraceReader final : public TraceSource {
 public:
  // The order of initialisation matters. A call that began before `snapshot_time_` is either still
  // stored with its path when that is read, or in a chunk handed out before `chunks_` is made.
  TraceReader(const TraceSink& sink, const std::string& name)
      : process_(sink.selection.process),
        name_(name),
        calls_(sink.selection.calls_without_memory),
        lanes_(lanes_of(sink)),
        snapshot_time_(read_paths()),
        chunks_(sink.store) {
    const Clock& clock = process_.recorder.clock;
    clock_id = concat({process_.self.host, " ", clock.name()});
    origin = clock.origin();
    ns_per_tick = clock.ns_per_tick();
  }

  Ticks now() const override { return process_.recorder.clock.now(); }

  bool is_empty() const { return calls_ == 0; }

  bool append_piece(std::string& out, const TimeAxis& axis) override {
    constexpr std::size_t piece_size = 192 * 1024;
    if (!std::exchange(labelled_, true)) append_labels(out);
    while (out.size() < piece_size) {
      TraceEvent event;
      if (!chunk_.empty() && read_event(chunk_, at_, event)) {
        append_event(out, axis, chunk_[chunk_lane], event);
      } else if (!cut_short_ && chunks_.next(chunk_)) {
        at_ = chunk_header_size;
      } else {
        chunk_.clear();
        append_pending_calls(out, axis);
        return false;
      }
    }
    return true;
  }

  // Leaves out the older events, which count as dropped.
  void cut_short() { cut_short_ = true; }

  std::uint64_t events() const override { return events_; }
  std::uint64_t dropped() const override { return calls_ - std::min(calls_, events_); }

 private:
  struct PathView {
    const PathNode* node = nullptr;
    TraceEvent pending;  // the call stored with the path; its start is 0 if there is none
    std::string line_start;
  };

  struct LaneView {
    const ThreadLane* thread = nullptr;  // null if the lane has nothing to show
    const TraceSink::LaneRecord* record = nullptr;
    std::vector<PathView> paths;
    std::uint32_t deepest = 0;
  };

  std::vector<LaneView> lanes_of(const TraceSink& sink) {
    const ThreadLane* const newest = process_.recorder.lanes();
    std::vector<LaneView> lanes(lane_array_size(newest));
    for (const ThreadLane* thread = newest; thread != nullptr; thread = thread->next) {
      const TraceSink::LaneRecord* record = sink.selection.lanes.find(*thread);
      const std::uint64_t calls = record == nullptr ? 0 : load_published(record->calls);
      if (calls == 0) continue;
      calls_ += calls;
      const auto number = static_cast<std::size_t>(thread->number);
      lanes[number].thread = thread;
      lanes[number].record = record;
    }
    return lanes;
  }

  // If there is no memory for all paths, the calls of the newest ones count as dropped.
  static void make_path_views(LaneView& lane, std::size_t paths, std::size_t& room) {
    constexpr std::size_t fewest = 64;
    constexpr std::size_t for_pieces = std::size_t{2} << 20U;
    std::size_t size = std::min(paths, std::max(room / sizeof(PathView), fewest));
    while (size > fewest && !can_allocate(size * sizeof(PathView) + for_pieces)) size /= 2;
    lane.paths = std::vector<PathView>(size);
    room -= std::min(room, size * sizeof(PathView));
  }

  Ticks read_paths() {
    const Ticks moment = process_.recorder.clock.now();
    std::size_t room = memory_budget.unused() / 2;
    for (LaneView& lane : lanes_) {
      if (lane.thread == nullptr) continue;
      const PathNode* node = &lane.thread->newest();
      make_path_views(lane, node->index + std::size_t{1}, room);
      for (; node->depth > 0; node = node->previous) {
        if (node->index >= lane.paths.size()) continue;
        lane.paths[node->index].node = node;
        const TraceSink::Path* path = lane.record->paths.find(node->index);
        if (path == nullptr) continue;
        const Ticks start = __atomic_load_n(&path->start, __ATOMIC_ACQUIRE);
        const Ticks end = relaxed(path->end);
        lane.paths[node->index].pending = {node->index, start, end == 0 ? INT64_MAX : end,
                                           relaxed(path->has_index), relaxed(path->index)};
        lane.deepest = std::max(lane.deepest, node->depth);
      }
    }
    return moment;
  }

  void append_labels(std::string& out) const {
    const Identity& self = process_.self;
    const int rank = self.rank();
    append_trace_label(out, "process", rank, 0, concat({name_, " rank ", rank, " on ", self.host}),
                       rank);
    for (const LaneView& lane : lanes_) {
      if (lane.thread == nullptr) continue;
      const int number = lane.thread->number;
      std::string name = number == 0 ? "main" : concat({"thread ", number});
      // A thread that the program has not named has the start of the program's name.
      const std::string_view own = lane.record->thread_name.data();
      if (number != 0 && !starts_with(self.program, own)) append(name, {" (", own, ")"});
      append_trace_label(out, "thread", rank, lane.record->os_thread, name, number);
    }
  }

  void append_event(std::string& out, const TimeAxis& axis, Word lane_number, TraceEvent event) {
    if (lane_number >= lanes_.size() || event.start > snapshot_time_) return;
    LaneView& lane = lanes_[lane_number];
    if (event.path == 0 || event.path >= lane.paths.size()) return;
    PathView& path = lane.paths[event.path];
    // The call has ended since it was read.
    if (path.pending.start == event.start) path.pending.start = 0;
    if (path.line_start.empty()) {
      const Label name = short_label(*path.node->name);
      path.line_start = trace_event_start(text_of(name), name_of(name.kind), process_.self.rank(),
                                          lane.record->os_thread);
      cached_bytes_ += path.line_start.capacity();
    }
    // Open regions end a nanosecond apart, or a reader's rounding could break their nesting.
    const bool open = event.end > snapshot_time_;
    const Nanoseconds end =
        open ? axis.ns(snapshot_time_) + 1 + lane.deepest - std::min(lane.deepest, path.node->depth)
             : axis.ns(event.end);
    out += path.line_start;
    if (cached_bytes_ > most_cached_bytes) {
      cached_bytes_ -= path.line_start.capacity();
      std::string{}.swap(path.line_start);
    }
    append_trace_event_end(out, axis.ns(event.start), end, event.has_index ? &event.index : nullptr,
                           open);
    ++events_;
  }

  void append_pending_calls(std::string& out, const TimeAxis& axis) {
    for (std::size_t number = 0; number < lanes_.size(); ++number) {
      for (const PathView& path : lanes_[number].paths) {
        if (path.pending.start != 0) append_event(out, axis, number, path.pending);
      }
    }
  }

  static constexpr std::size_t most_cached_bytes = std::size_t{1} << 20U;

  const Process& process_;
  const std::string name_;
  std::uint64_t calls_;
  std::vector<LaneView> lanes_;  // by lane number
  const Ticks snapshot_time_;
  TraceStore::Reader chunks_;
  std::vector<Word> chunk_;
  std::size_t at_ = 0;
  std::uint64_t events_ = 0;
  std::size_t cached_bytes_ = 0;  // of all line starts that are kept
  bool labelled_ = false;
  bool cut_short_ = false;
};

}  // namespace ranklap::detail
