// When a timeline records: the options iterations, loop, after and for. There is no thread behind
// it, so an edge is noticed by the first annotation that comes after it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/config/settings.hpp>
#include <ranklap/record/clock.hpp>
#include <ranklap/record/names.hpp>

namespace ranklap::detail {

// Told of each edge, in turn and on any thread.
class WindowListener {
 public:
  virtual void window_opens() noexcept = 0;
  virtual void window_closes() noexcept = 0;

 protected:
  ~WindowListener() = default;
};

// One thread's way through the window's loop.
struct LoopCursor {
  std::int64_t index = 0;
  std::int64_t stride = 1;
  std::uint64_t seen = 0;
  bool holds = false;  // its open iteration is one of the window's
  bool muted = false;  // its open iteration is not
};

class Window {
 public:
  Window(const Settings& settings, const Clock& clock, WindowListener* listener)
      : clock_(clock),
        listener_(listener),
        loop_(settings.loop),
        iterations_(settings.has(&Settings::iterations) ? settings.iterations
                                                        : Ranges{{{INT64_MIN, INT64_MAX}}}),
        follows_loop_(settings.has(&Settings::iterations) || settings.has(&Settings::loop)),
        after_(settings.after),
        until_(settings.has(&Settings::for_time)
                   ? after_ + std::min(settings.for_time, never - after_)
                   : never),
        exists_(follows_loop_ || settings.has(&Settings::after) ||
                settings.has(&Settings::for_time)) {}

  // False if everything is recorded. Nothing else here need be called then.
  bool exists() const noexcept { return exists_; }

  void start() {
    const Lock lock{mutex_};
    if (began_ == 0) began_ = steady_ns();
    running_ = true;
    next_look_.store(INT64_MIN, std::memory_order_relaxed);
  }

  void stop() {
    const Lock lock{mutex_};
    running_ = false;
    settle();
  }

  // Whether the iterations with this name are the ones that count.
  bool follows(const Name& loop) {
    if (!follows_loop_) return false;
    const Name* first = nullptr;
    // Acquire and release: why_never_open() reads the name on another thread.
    first_loop_.compare_exchange_strong(first, &loop, std::memory_order_acq_rel);
    if (!loop_.empty()) return valid_utf8(text_of(loop)) == loop_;
    return first == nullptr || first == &loop;
  }

  // Acquire: a range that is pushed because of this comes after the listener's opening.
  bool is_open_at(Ticks now) noexcept {
    if (now >= next_look_.load(std::memory_order_relaxed)) look_at_clock(now);
    return open_.load(std::memory_order_acquire);
  }

  void begin_iteration(LoopCursor& cursor, std::int64_t index) noexcept {
    // A jump against the loop's direction is a fresh start, and says nothing of its stride.
    const auto jump = static_cast<std::int64_t>(wrapping(index) - wrapping(cursor.index));
    if (cursor.seen == 1 || (cursor.seen > 1 && (jump < 0) == (cursor.stride < 0))) {
      cursor.stride = jump == 0 ? 1 : jump;
    }
    ++cursor.seen;
    cursor.index = index;
    cursor.holds = iterations_.contains(index);
    cursor.muted = !cursor.holds;
    last_index_.store(index, std::memory_order_relaxed);
    if (cursor.muted && !expects_more_.load(std::memory_order_relaxed)) return;
    const Lock lock{mutex_};
    if (cursor.holds) ++holders_;
    expects_more_.store(false, std::memory_order_relaxed);
    settle();
  }

  // The window stays open for the next iteration if that looks like being one of its own: Nsight
  // Systems ends a capture for good when its range closes.
  void end_iteration(LoopCursor& cursor) noexcept {
    cursor.muted = false;
    if (!std::exchange(cursor.holds, false)) return;
    const auto next = static_cast<std::int64_t>(wrapping(cursor.index) + wrapping(cursor.stride));
    const Lock lock{mutex_};
    --holders_;
    expects_more_.store(iterations_.contains(next), std::memory_order_relaxed);
    settle();
  }

  // The end of a sentence, or empty if it has been open.
  std::string why_never_open() {
    const Lock lock{mutex_};
    if (!exists_ || was_open_) return {};
    const std::int64_t last = last_index_.load(std::memory_order_relaxed);
    const Name* first = first_loop_.load(std::memory_order_acquire);
    if (!follows_loop_ || was_in_loop_) {
      return concat({"no region began in the time that after and for give; the channel ran for ",
                     duration_text(static_cast<double>(steady_ns() - began_)), "."});
    }
    if (first == nullptr) return "the program began no RANKLAP_ITERATION.";
    const std::string first_name = in_quotes(text_of(*first));
    if (last == INT64_MIN) {
      return concat({"no loop is called ", in_quotes(loop_), "; the first was ", first_name, "."});
    }
    return concat({"the loop ", loop_.empty() ? first_name : in_quotes(loop_),
                   " had none of those iterations; its last was ", last, ".",
                   loop_.empty() ? " Choose another with loop=NAME." : ""});
  }

 private:
  using Lock = std::lock_guard<std::mutex>;
  static constexpr Nanoseconds never = INT64_MAX;

  static std::uint64_t wrapping(std::int64_t number) { return static_cast<std::uint64_t>(number); }

  // The counter's rate is only roughly known early in a run, so each look goes half the way.
  void look_at_clock(Ticks now) noexcept {
    const Lock lock{mutex_};
    const Nanoseconds age = steady_ns() - began_;
    in_time_ = after_ <= age && age < until_;
    const Nanoseconds edge = age < after_ ? after_ : in_time_ ? until_ : never;
    Ticks next = INT64_MAX;
    if (edge != never) {
      const double half = static_cast<double>(edge - age) / 2 / clock_.ns_per_tick();
      next = now + static_cast<Ticks>(std::min(half, 1e15));
    }
    settle();
    next_look_.store(next, std::memory_order_relaxed);
  }

  void settle() noexcept {
    const bool in_loop = holders_ > 0 || expects_more_.load(std::memory_order_relaxed);
    const bool open = running_ && in_time_ && (in_loop || !follows_loop_);
    was_in_loop_ = was_in_loop_ || in_loop;
    if (open == open_.load(std::memory_order_relaxed)) return;
    was_open_ = true;
    if (open && listener_ != nullptr) listener_->window_opens();
    open_.store(open, std::memory_order_release);
    if (!open && listener_ != nullptr) listener_->window_closes();
  }

  const Clock& clock_;
  WindowListener* const listener_;
  const std::string loop_;
  const Ranges iterations_;
  const bool follows_loop_;
  const Nanoseconds after_;
  const Nanoseconds until_;
  const bool exists_;

  // The relaxed ones only decide when the lock is taken, or what a message says.
  std::atomic<bool> open_{false};
  std::atomic<bool> expects_more_{false};
  std::atomic<Ticks> next_look_{INT64_MIN};
  std::atomic<const Name*> first_loop_{nullptr};
  alignas(64) std::atomic<std::int64_t> last_index_{INT64_MIN};

  std::mutex mutex_;  // guards the rest
  Nanoseconds began_ = 0;
  int holders_ = 0;
  bool running_ = false;
  bool in_time_ = false;
  bool was_in_loop_ = false;
  bool was_open_ = false;
};

}  // namespace ranklap::detail
