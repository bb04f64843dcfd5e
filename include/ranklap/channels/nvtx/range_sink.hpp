// Emits regions as NVTX ranges, within a window and a budget.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/channels/nvtx/budget.hpp>
#include <ranklap/channels/nvtx/library.hpp>
#include <ranklap/channels/selection.hpp>
#include <ranklap/output/columns.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<std::int64_t> max_ranges{{"nvtx", "max_ranges", ValueType::positive_count, "2000000", "The most ranges that one process emits. The most frequent regions are silenced first."}};
}  // namespace option
// clang-format on

// Returns a pastel ARGB colour, on which dark text stays legible. It depends on the name alone, so
// it is the same on every rank, in every run and with every compiler.
inline std::uint32_t colour_of(std::string_view name) {
  std::uint32_t hash = 0x811c9dc5U;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x01000193U;
  hash = (hash ^ hash >> 15U) * 0x9e3779b1U;  // Names that differ in one digit get distant hues.
  // The hue has six sectors of 256 steps.
  const std::uint32_t hue = (hash >> 16U) * 6 * 256 >> 16U;
  const std::uint32_t low = 110 + (hash >> 8U & 3U) * 16;
  const std::uint32_t high = 232;
  const auto channel = [&](std::uint32_t peak) {
    const std::uint32_t away = (hue + 1536 - peak) % 1536;
    const std::uint32_t fade = std::clamp(std::min(away, 1536 - away), 256U, 512U) - 256;
    return high - (high - low) * fade / 256;
  };
  return 0xff000000U | channel(0) << 16U | channel(512) << 8U | channel(1024);
}

// The Profiler is the tool that receives the ranges. A process has one, which any thread may call.
class Profiler {
 public:
  Profiler(const NvtxTable& table, void* own_domain) : nvtx(table), domain(own_domain) {}

  // Each name is registered once, however many paths, threads and channels have it.
  RangeStyle style_of(const StoredName& name) {
    const Label label = short_label(name);
    const std::string text = printable(text_of(label));
    const Lock lock{mutex_};
    RangeStyle* style = styles_.at(name.id);
    if (style == nullptr) return {nullptr, label.text, colour_of(text)};
    if (style->text == nullptr) {
      // The tool keeps a copy of each name. One that is not registered works too, only more slowly.
      const bool has_room = memory_budget.take(64 + text.size(), Priority::normal);
      *style = {has_room ? nvtx.register_name(domain, text.c_str()) : nullptr, label.text,
                colour_of(text)};
    }
    return *style;
  }

  const NvtxTable& nvtx;
  void* const domain;
  std::atomic<std::uint64_t> ranges{0};

 private:
  Mutex mutex_;
  StableArray<RangeStyle, 6> styles_;
};

class RangeSink final : public Sink, public WindowListener {
 public:
  RangeSink(const ChannelSetup& setup, Profiler& profiler)
      : Sink(Interest::regions),
        selection_(setup, this),
        profiler_(profiler),
        budget_(profiler.ranges, static_cast<std::uint64_t>(setup.settings[option::max_ranges])) {
    selection_.filter.hide(RegionKind::nvtx);  // The profiler gets those from the program itself.
  }

  SelectionRules& rules() { return selection_; }

  void release() { selection_.lanes.retire(); }

  RANKLAP_DETAIL_HOT_ENTRY bool begin(const Event& event) noexcept override {
    const auto records = selection_.records_of(event);
    if (records.path == nullptr) return false;
    Path& path = *records.path;
    path.pushed =
        selection_.begin(event, records) && !relaxed(path.silenced) && push(event, records);
    return path.pushed || path.iterating;
  }

  RANKLAP_DETAIL_HOT_ENTRY void end(const Event& event) noexcept override {
    const auto records = selection_.records_of_open(event);
    if (records.path->pushed) profiler_.nvtx.pop(profiler_.domain);
    selection_.end(event, records);
    records.path->pushed = false;
  }

  void window_opens() noexcept override {
    if (capture_style_.text == nullptr)
      capture_style_ = {profiler_.nvtx.register_name(profiler_.domain, "capture"), "capture",
                        0xffb0b0b0U};
    capturing_ = budget_.take();
    if (capturing_) capture_ = profiler_.nvtx.start(profiler_.domain, &capture_style_);
  }

  void window_closes() noexcept override {
    if (capturing_) profiler_.nvtx.finish(profiler_.domain, capture_);
  }

 private:
  struct Path : PathSelection {
    bool pushed = false;
    bool silenced = false;  // with `ranges`, shared with the thread that ends a round
    std::uint64_t ranges = 0;
    std::uint64_t ranges_before_round = 0;
    RangeStyle style;
  };

  struct alignas(64) LaneRecord : LaneSelection {
    StableArray<Path, 5> paths;
    long named_thread = 0;
    int named_rank = 0;

    bool is_in_use() const noexcept {
      return busy || paths.any_of([](const Path& path) { return path.pushed || path.iterating; });
    }
  };

  using Records = Selection<LaneRecord, Path>::Records;

  bool push(const Event& event, const Records& records) noexcept {
    LaneRecord& lane = *records.lane;
    Path& path = *records.path;
    if (lane.busy) return false;
    const bool named = lane.named_thread == event.lane.os_thread && lane.named_rank == lane.rank;
    const bool ends_round = budget_.ends_round();
    if (!named || path.style.text == nullptr || ends_round) {
      lane.busy = true;
      guarded([&] {
        if (!named) name_thread(event.lane, lane);
        if (path.style.text == nullptr) path.style = profiler_.style_of(stored(*event.node.name));
        if (ends_round) end_round();
      });
      lane.busy = false;
    }
    if (path.style.text == nullptr || relaxed(path.silenced) || !budget_.take()) return false;
    set_relaxed(path.ranges, relaxed(path.ranges) + 1);
    profiler_.nvtx.push(profiler_.domain, &path.style, event.index);
    return true;
  }

  void name_thread(const ThreadLane& thread, LaneRecord& lane) {
    lane.named_thread = thread.os_thread;
    lane.named_rank = lane.rank;
    const std::string role = thread.number == 0 ? "main" : concat({"thread ", thread.number});
    profiler_.nvtx.name_thread(thread.os_thread, concat({"rank ", lane.rank, " ", role}).c_str());
  }

  struct PathRef {
    Path* path;
    const PathNode* node;
  };

  // Adds the number of ranges that each path of one lane has emitted since the last call.
  void add_usages(const ThreadLane& thread, std::vector<PathUsage>& usages,
                  std::vector<PathRef>& path_refs) const {
    const LaneRecord* lane = selection_.lanes.find(thread);
    if (lane == nullptr) return;
    struct Context {
      const PathNode* node;
      bool has_children;
      bool repeats;  // it or an ancestor was called more than once
    };
    const PathNode* node = &thread.newest();
    std::vector<Context> tree(node->index + std::size_t{1});
    for (; node->depth > 0; node = node->previous) {
      tree[node->index].node = node;
      tree[node->up().index].has_children = true;
    }
    for (std::uint32_t i = 1; i < tree.size(); ++i) {
      node = tree[i].node;
      const bool in_repeats = tree[node->up().index].repeats;
      Path* path = lane->paths.find(i);
      const std::uint64_t total = path == nullptr ? 0 : relaxed(path->ranges);
      const std::uint64_t ranges =
          total == 0 ? 0 : total - std::exchange(path->ranges_before_round, total);
      tree[i].repeats = in_repeats || ranges > 1;
      if (ranges == 0) continue;
      const bool encloses = tree[i].has_children || node->name->kind == RegionKind::iteration;
      usages.push_back(
          {ranges, node->depth, encloses && !in_repeats, path_refs.size(), thread.number == 0});
      path_refs.push_back({path, node});
    }
  }

  void end_round() {
    if (budget_.left() == 0) return announce("all further regions");  // No round follows.
    const auto lock = selection_.lanes.keep_records();
    std::vector<PathUsage> usages;
    std::vector<PathRef> path_refs;
    const ThreadLane* thread = selection_.process.recorder.lanes();
    for (; thread != nullptr; thread = thread->next) add_usages(*thread, usages, path_refs);
    select_paths_to_silence(usages, budget_.is_scarce());

    constexpr std::size_t most_named = 3;
    std::string names;
    std::size_t named = 0;
    std::size_t others = 0;
    for (const PathUsage& usage : usages) {
      const PathRef& path_ref = path_refs[usage.id];
      set_relaxed(path_ref.path->silenced, true);
      const std::string name = in_quotes(shortened(text_of(short_label(*path_ref.node->name)), 40));
      if (names.find(name) != std::string::npos) continue;
      if (named == most_named) {
        ++others;
      } else {
        append(names, {named++ == 0 ? "" : ", ", name});
      }
    }
    if (others > 0) append(names, {" and ", counted(others, "more path")});
    if (!usages.empty()) announce(concat({names, " to save the rest for rarer regions"}));
    budget_.begin_round();
  }

  // Every announcement is marked in the timeline and counted in reports. Only the first is printed.
  void announce(std::string_view what) {
    constexpr std::string_view advice =
        "The timers still count every call. To see more, raise nvtx(max_ranges=N), or choose a "
        "window such as nvtx(iterations=10-12).";
    const std::string message =
        concat({"nvtx has used ", budget_.limit() - budget_.left(),
                " of max_ranges=", budget_.limit(), "; silenced ", what, ". ", advice});
    const RangeStyle red{nullptr, message.c_str(), 0xffe03030U};
    profiler_.nvtx.mark(profiler_.domain, &red);
    if (std::exchange(announced_, true)) {
      selection_.process.note_problem(problem::max_ranges, message);
    } else {
      warn_on_few_ranks(selection_.process, selection_.settings, problem::max_ranges, message);
    }
  }

  Selection<LaneRecord, Path> selection_;
  Profiler& profiler_;
  Budget budget_;
  bool announced_ = false;    // used only by the thread that ends a round
  RangeStyle capture_style_;  // with the next two, guarded by the window's lock
  std::uint64_t capture_ = 0;
  bool capturing_ = false;
};

}  // namespace ranklap::detail
