// A Sink is how a channel sees regions as they begin and end.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <ranklap/record/lane.hpp>

namespace ranklap::detail {

struct Event {
  ThreadLane& lane;
  const PathNode& node;
  Ticks now;                  // the clock reading that the timer uses too
  const std::int64_t* index;  // null except at the beginning of an iteration
};

// begin() and end() run on the annotating thread, so on many threads at once. A sink gets the end
// of exactly those regions that it accepted, innermost first, even after it is unsubscribed.
// So a sink that has once been subscribed is never destroyed. A forked child calls no sink.
// Its two functions need RANKLAP_DETAIL_HOT_ENTRY, and its header a line in src/hot_code.cpp.
class Sink {
 public:
  enum class Interest { regions, iterations };

  explicit Sink(Interest interest) : interest_(interest) {}
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  // Returns whether the sink accepts the region, and so wants its end.
  virtual bool begin(const Event& event) noexcept = 0;
  virtual void end(const Event& event) noexcept = 0;

  // A sink for iterations alone leaves other regions on the fast path.
  Interest interest() const noexcept { return interest_; }

 protected:
  ~Sink() = default;

 private:
  Interest interest_;
};

inline constexpr std::size_t max_sinks = 16;

// A SinkSet lists the sinks subscribed at some moment. Open regions refer to it, so it is
// permanent.
struct SinkSet {
  std::array<Sink*, max_sinks> sinks{};
  std::size_t size = 0;
  const SinkSet* earlier = nullptr;
};

}  // namespace ranklap::detail
