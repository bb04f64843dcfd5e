// Records the regions that event-trace shows. A call becomes an event when it ends. Until then it
// is kept with its path, where a flush finds what is open; and so is a call that ends when there is
// no more room, so that a full trace still has its outer regions.
#pragma once

#include <pthread.h>

#include <array>
#include <cstdint>
#include <string>

#include <ranklap/channels/event_trace/store.hpp>
#include <ranklap/channels/selection.hpp>

namespace ranklap::detail {

class TraceSink final : public Sink {
 public:
  // Other threads read the call. `start` is stored last, with release, and is 0 if there is none.
  struct Path : PathChoice {
    bool has_index = false;
    Ticks start = 0;
    Ticks end = 0;  // 0 while it is open
    std::int64_t index = 0;
  };

  struct alignas(64) LaneRecord : LaneChoice {
    TraceChunk pen;
    // The calls that were to be shown; those that a trace lacks were dropped. Once it is above 0,
    // with acquire, the thread's id and name may be read.
    std::uint64_t calls = 0;
    Slots<Path, 6> paths;
    bool refused = false;
    long os_thread = 0;  // of the first thread that had the lane
    std::array<char, 16> thread_name{};
  };

  TraceSink(const ChannelSetup& setup, StoreLimits limits)
      : Sink(Interest::regions), selection(setup, nullptr), store(std::move(limits)) {}

  // The usual case of these two calls nothing, and so need save no register.
  bool begin(const Event& event) noexcept override {
    const Place place = selection.known_place_of(event);
    if (__builtin_expect(place.path == nullptr || selection.window.exists(), 0)) {
      return begin_slowly(event);
    }
    if (!place.path->shown || !place.lane->chosen) return false;
    if (__builtin_expect(!place.lane->pen.has_room(), 0)) return begin_slowly(event);
    open_call(event, *place.path);
    count_call(*place.lane);
    return true;
  }

  void end(const Event& event) noexcept override {
    const Place place = selection.place_of_open(event);
    if (__builtin_expect(selection.window.exists() || !place.lane->pen.has_room(), 0)) {
      return end_slowly(event);
    }
    close_call(event, place);
  }

  Selection<LaneRecord, Path> selection;
  TraceStore store;

 private:
  using Place = Selection<LaneRecord, Path>::Place;

  // It comes last, so that a flush never takes a call that it cannot yet find for a dropped one.
  [[gnu::always_inline]] static void count_call(LaneRecord& lane) noexcept {
    publish(lane.calls, relaxed(lane.calls) + 1);
  }

  [[gnu::always_inline]] static void open_call(const Event& event, Path& path) noexcept {
    set_relaxed(path.has_index, event.index != nullptr);
    if (event.index != nullptr) set_relaxed(path.index, *event.index);
    __atomic_store_n(&path.start, event.now, __ATOMIC_RELEASE);
  }

  [[gnu::always_inline]] static void close_call(const Event& event, const Place& place) noexcept {
    Path& path = *place.path;
    place.lane->pen.write(event.node.index, path.start, event.now,
                          path.has_index ? &path.index : nullptr);
    __atomic_store_n(&path.start, Ticks{0}, __ATOMIC_RELEASE);  // once the event can be found
  }

  [[gnu::noinline]] bool begin_slowly(const Event& event) noexcept {
    const Place place = selection.place_of(event);
    if (place.path == nullptr) return false;
    if (!selection.begin(event, place)) return place.path->iterating;
    const bool has_room = place.lane->pen.has_room() || make_room(event, *place.lane);
    if (has_room) open_call(event, *place.path);
    count_call(*place.lane);
    return has_room || place.path->iterating;
  }

  [[gnu::noinline]] void end_slowly(const Event& event) noexcept {
    const Place place = selection.place_of_open(event);
    if (place.path->start != 0 && place.path->end == 0) {  // else only the window wanted its end
      if (place.lane->pen.has_room() || make_room(event, *place.lane)) {
        close_call(event, place);
      } else {
        set_relaxed(place.path->end, event.now);
      }
    }
    selection.end(event, place);
  }

  // A refusal is final, so a call that is kept with its path is never overwritten.
  bool make_room(const Event& event, LaneRecord& lane) noexcept {
    if (lane.os_thread == 0) {
      lane.os_thread = event.lane.os_thread;
      pthread_getname_np(pthread_self(), lane.thread_name.data(), lane.thread_name.size());
    }
    if (lane.refused) return false;
    lane.refused = true;  // meanwhile too, since operator new may be annotated
    guarded([&] {
      const TraceStore::Refusal refusal = store.refill(lane.pen, event.lane.number);
      lane.refused = refusal != TraceStore::Refusal::none;
      const unsigned bit = 1U << static_cast<unsigned>(refusal);
      if (lane.refused && (explained_.fetch_or(bit) & bit) == 0) explain(refusal);
    });
    return lane.pen.has_room();
  }

  void explain(TraceStore::Refusal refusal) {
    const auto size = [](std::size_t bytes) { return bytes_text(static_cast<double>(bytes)); };
    const StoreLimits& limits = store.limits;
    std::string why;
    std::string_view advice;
    switch (refusal) {
      case TraceStore::Refusal::max_size:
        why = concat({"has filled trace.buffer (", size(limits.memory), ") and trace.max_size (",
                      size(limits.disk), ")"});
        advice = "Raise them, set trace.keep=last, or choose a window such as iterations=10-12.";
        break;
      case TraceStore::Refusal::disk:
        why = concat({"has filled trace.buffer and cannot spill to ", limits.folder, ": ",
                      cause_of(store.error())});
        advice = "Raise trace.buffer, or put the output elsewhere.";
        break;
      case TraceStore::Refusal::threads:
        why = concat({"has more threads than trace.buffer (", size(limits.memory), ") can serve"});
        advice = "Raise it.";
        break;
      default:
        if (store.error() == 0) return;  // the channel has gone
        why = concat({"cannot get ", size(limits.memory), " of memory: ", cause_of(store.error())});
        advice = "Lower trace.buffer.";
    }
    warn_once_a_job(selection.process, selection.settings, problem::trace_full,
                    concat({"event-trace ", why,
                            "; further regions are dropped, and counted in the file. ", advice}));
  }

  std::atomic<unsigned> explained_{0};
};

}  // namespace ranklap::detail
