// Records the regions that event-trace shows. A call becomes an event when it ends. Until then it
// is kept with its path, where a flush finds what is open; and so is a call that ends when there is
// no more room, so that a full trace still has its outer regions.
#pragma once

#include <pthread.h>

#include <array>
#include <cstdint>
#include <string>

#include <ranklap/channels/selection.hpp>
#include <ranklap/features/trace/store.hpp>

namespace ranklap::detail {

class TraceSink final : public Sink {
 public:
  // A Path holds its open call, which other threads read. `start` is stored last, with release, and
  // is 0 if there is no call.
  struct Path : PathSelection {
    bool has_index = false;
    Ticks start = 0;
    Ticks end = 0;  // 0 while the call is open
    std::int64_t index = 0;
  };

  struct alignas(64) LaneRecord : LaneSelection {
    TraceChunk chunk;
    // This counts the calls that should be shown, so those that a trace lacks were dropped. Once an
    // acquire load finds it above 0, the thread's id and name may be read.
    std::uint64_t calls = 0;
    StableArray<Path, 6> paths;
    bool full = false;
    long os_thread = 0;  // the first that used the lane
    std::array<char, 16> thread_name{};
    bool refilling = false;
    TraceStore* store = nullptr;

    ~LaneRecord() {
      if (store != nullptr) store->finish_writing(chunk);
    }

    bool is_in_use() const noexcept {
      return busy || refilling || paths.any_of([](const Path& path) {
        return path.iterating || (path.start != 0 && path.end == 0);
      });
    }
  };

  TraceSink(const ChannelSetup& setup, StoreLimits limits)
      : Sink(Interest::regions), selection(setup, nullptr), store(std::move(limits)) {}

  // In the usual case begin() and end() call no function, so they need not save registers.
  RANKLAP_DETAIL_HOT_ENTRY bool begin(const Event& event) noexcept override {
    const Records records = selection.cached_records_of(event);
    if (__builtin_expect(records.path == nullptr || selection.window.exists(), 0)) {
      return begin_slowly(event);
    }
    if (!records.path->shown || !records.lane->chosen) return false;
    if (__builtin_expect(!records.lane->chunk.has_room(), 0)) return begin_slowly(event);
    open_call(event, *records.path);
    count_call(*records.lane);
    return true;
  }

  RANKLAP_DETAIL_HOT_ENTRY void end(const Event& event) noexcept override {
    const Records records = selection.records_of_open(event);
    if (__builtin_expect(selection.window.exists() || !records.lane->chunk.has_room(), 0)) {
      return end_slowly(event);
    }
    close_call(event, records);
  }

  Selection<LaneRecord, Path> selection;
  TraceStore store;

 private:
  using Records = Selection<LaneRecord, Path>::Records;

  // This is called last, so that a flush never counts a call as dropped before it can find it.
  [[gnu::always_inline]] static void count_call(LaneRecord& lane) noexcept {
    publish(lane.calls, relaxed(lane.calls) + 1);
  }

  [[gnu::always_inline]] static void open_call(const Event& event, Path& path) noexcept {
    set_relaxed(path.has_index, event.index != nullptr);
    if (event.index != nullptr) set_relaxed(path.index, *event.index);
    __atomic_store_n(&path.start, event.now, __ATOMIC_RELEASE);
  }

  [[gnu::always_inline]] static void close_call(const Event& event,
                                                const Records& records) noexcept {
    Path& path = *records.path;
    records.lane->chunk.write(event.node.index, path.start, event.now,
                              path.has_index ? &path.index : nullptr);
    __atomic_store_n(&path.start, Ticks{0}, __ATOMIC_RELEASE);  // The event is published by now.
  }

  [[gnu::noinline]] bool begin_slowly(const Event& event) noexcept {
    const Records records = selection.records_of(event);
    if (records.path == nullptr) return false;
    if (!selection.begin(event, records)) return records.path->iterating;
    const bool has_room = records.lane->chunk.has_room() || make_room(event, *records.lane);
    if (has_room) open_call(event, *records.path);
    count_call(*records.lane);
    return has_room || records.path->iterating;
  }

  [[gnu::noinline]] void end_slowly(const Event& event) noexcept {
    const Records records = selection.records_of_open(event);
    // Otherwise only the window needs the end.
    if (records.path->start != 0 && records.path->end == 0) {
      if (records.lane->chunk.has_room() || make_room(event, *records.lane)) {
        close_call(event, records);
      } else {
        set_relaxed(records.path->end, event.now);
      }
    }
    selection.end(event, records);
  }

  // A failure is permanent, so a call that is stored with its path is never overwritten.
  bool make_room(const Event& event, LaneRecord& lane) noexcept {
    if (lane.os_thread == 0) {
      lane.os_thread = event.lane.os_thread;
      pthread_getname_np(pthread_self(), lane.thread_name.data(), lane.thread_name.size());
    }
    if (lane.full) return false;
    // This also keeps out regions that an annotated operator new begins meanwhile.
    lane.full = lane.refilling = true;
    lane.store = &store;
    guarded([&] {
      const TraceStore::RefillError failure = store.refill(lane.chunk, event.lane.number);
      lane.full = failure != TraceStore::RefillError::none;
      const unsigned bit = 1U << static_cast<unsigned>(failure);
      if (lane.full && (reported_failures_.fetch_or(bit) & bit) == 0) warn_of_failure(failure);
      if (!lane.full && store.limits.keep_last && store.is_cut_short() &&
          (reported_failures_.fetch_or(bit) & bit) == 0) {
        warn_of_smaller_buffer();
      }
    });
    lane.refilling = false;
    return lane.chunk.has_room();
  }

  void warn_of_smaller_buffer() {
    warn_on_few_ranks(
        selection.process, selection.settings, problem::trace_full,
        concat({"event-trace got only ", bytes_text(static_cast<double>(store.memory_used())),
                " of trace.buffer within ", max_memory_text(),
                "; it keeps fewer events, and counts the others in the file. Raise max_memory."}));
  }

  void warn_of_failure(TraceStore::RefillError failure) {
    const auto size = [](std::size_t bytes) { return bytes_text(static_cast<double>(bytes)); };
    const StoreLimits& limits = store.limits;
    std::string why;
    std::string_view advice;
    switch (failure) {
      case TraceStore::RefillError::max_size:
        why = concat({"has filled trace.buffer (",
                      store.is_cut_short()
                          ? concat({"cut to ", size(store.memory_used()), " by max_memory"})
                          : size(limits.memory),
                      ") and trace.max_size (", size(limits.disk), ")"});
        advice = "Raise them, set trace.keep=last, or choose a window such as iterations=10-12.";
        break;
      case TraceStore::RefillError::disk:
        why = concat({"has filled trace.buffer and cannot spill to ", limits.folder, ": ",
                      errno_text(store.error())});
        advice = "Raise trace.buffer, or put the output elsewhere.";
        break;
      case TraceStore::RefillError::max_memory:
        why = concat({"has no room for another thread's events within ", max_memory_text()});
        advice = "Raise it.";
        break;
      case TraceStore::RefillError::threads:
        why = concat({"has more threads than trace.buffer (", size(limits.memory), ") can serve"});
        advice = "Raise it.";
        break;
      default:
        if (store.error() == 0) return;  // The channel has been destroyed.
        why =
            concat({"cannot get ", size(limits.memory), " of memory: ", errno_text(store.error())});
        advice = "Lower trace.buffer.";
    }
    warn_on_few_ranks(selection.process, selection.settings, problem::trace_full,
                      concat({"event-trace ", why,
                              "; further regions are dropped, and counted in the file. ", advice}));
  }

  std::atomic<unsigned> reported_failures_{0};
};

}  // namespace ranklap::detail
