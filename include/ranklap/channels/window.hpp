// The window is the part of the run that a timeline records, as set by the options iterations,
// loop, after and for. It has no thread, so it opens or closes at the first annotation after it is
// due to.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/config/settings.hpp>
#include <ranklap/record/clock.hpp>
#include <ranklap/record/names.hpp>
#include <ranklap/system/floating_environment.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// A listener is told when the window opens or closes, on any thread but one call at a time.
class WindowListener {
 public:
  virtual void window_opens() noexcept = 0;
  virtual void window_closes() noexcept = 0;

 protected:
  ~WindowListener() = default;
};

// A LoopCursor is one thread's position in the window's loop.
struct LoopCursor {
  std::int64_t index = 0;
  std::int64_t stride = 1;
  std::uint64_t iterations_seen = 0;
  bool inside = false;   // has an open iteration inside the window
  bool outside = false;  // has one outside it
};

class Window {
 public:
  Window(const Settings& settings, const Clock& clock, WindowListener* listener)
      : clock_(clock),
        listener_(listener),
        loop_(settings[option::loop]),
        iterations_(settings.has(option::iterations) ? settings[option::iterations]
                                                     : Ranges{{{INT64_MIN, INT64_MAX}}}),
        follows_loop_(settings.has(option::iterations) || settings.has(option::loop)),
        after_(settings[option::after]),
        until_(settings.has(option::for_time)
                   ? after_ + std::min(settings[option::for_time], never - after_)
                   : never),
        exists_(follows_loop_ || settings.has(option::after) || settings.has(option::for_time)) {}

  // Returns false if everything is recorded. No other function need be called then.
  bool exists() const noexcept { return exists_; }

  void start() {
    const Lock lock{mutex_};
    if (began_ == 0) began_ = steady_ns();
    running_ = true;
    next_check_.store(INT64_MIN, std::memory_order_relaxed);
  }

  void stop() {
    const Lock lock{mutex_};
    running_ = false;
    update_open();
  }

  // Returns whether this is the loop whose iterations open and close the window.
  bool follows(const Name& loop) {
    if (!follows_loop_) return false;
    const Name* first = nullptr;
    // The order is acquire and release because why_never_open() reads the name on another thread.
    first_loop_.compare_exchange_strong(first, &loop, std::memory_order_acq_rel);
    if (!loop_.empty()) return valid_utf8(text_of(loop)) == loop_;
    return first == nullptr || first == &loop;
  }

  // The acquire makes a range that is pushed as a result come after the listener's window_opens().
  bool is_open_at(Ticks now) noexcept {
    if (now >= next_check_.load(std::memory_order_relaxed)) check_time(now);
    return open_.load(std::memory_order_acquire);
  }

  void begin_iteration(LoopCursor& cursor, std::int64_t index) noexcept {
    // A step against the loop's direction restarts the loop, and says nothing of its stride.
    const auto jump = static_cast<std::int64_t>(to_unsigned(index) - to_unsigned(cursor.index));
    if (cursor.iterations_seen == 1 ||
        (cursor.iterations_seen > 1 && (jump < 0) == (cursor.stride < 0))) {
      cursor.stride = jump == 0 ? 1 : jump;
    }
    ++cursor.iterations_seen;
    cursor.index = index;
    cursor.inside = iterations_.contains(index);
    cursor.outside = !cursor.inside;
    last_index_.store(index, std::memory_order_relaxed);
    if (cursor.outside && !expects_more_.load(std::memory_order_relaxed)) return;
    const Lock lock{mutex_};
    if (cursor.inside) ++threads_inside_;
    expects_more_.store(false, std::memory_order_relaxed);
    update_open();
  }

  // The window stays open if the next iteration is likely to be inside it too, because Nsight
  // Systems ends a capture permanently when its range closes.
  void end_iteration(LoopCursor& cursor) noexcept {
    cursor.outside = false;
    if (!std::exchange(cursor.inside, false)) return;
    const auto next =
        static_cast<std::int64_t>(to_unsigned(cursor.index) + to_unsigned(cursor.stride));
    const Lock lock{mutex_};
    --threads_inside_;
    expects_more_.store(iterations_.contains(next), std::memory_order_relaxed);
    update_open();
  }

  // Returns the reason as the end of a sentence, or an empty string if the window has been open.
  std::string why_never_open() {
    const Lock lock{mutex_};
    if (!exists_ || was_open_) return {};
    const std::int64_t last = last_index_.load(std::memory_order_relaxed);
    const Name* first = first_loop_.load(std::memory_order_acquire);
    if (!follows_loop_ || was_in_loop_) {
      return concat(
          {"no region began in the time that the options after and for give; the channel ran for ",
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
  static constexpr Nanoseconds never = INT64_MAX;

  static std::uint64_t to_unsigned(std::int64_t number) {
    return static_cast<std::uint64_t>(number);
  }

  // The counter's rate is only roughly known early on, so the next check is at half the time left.
  void check_time(Ticks now) noexcept {
    const Lock lock{mutex_};
    const Nanoseconds age = steady_ns() - began_;
    in_time_ = after_ <= age && age < until_;
    const Nanoseconds boundary = age < after_ ? after_ : in_time_ ? until_ : never;
    Ticks next = INT64_MAX;
    if (boundary != never) {
      with_default_arithmetic([&] {
        const double half = static_cast<double>(boundary - age) / 2 / clock_.ns_per_tick();
        next = now + static_cast<Ticks>(std::min(half, 1e15));
      });
    }
    update_open();
    next_check_.store(next, std::memory_order_relaxed);
  }

  void update_open() noexcept {
    const bool in_loop = threads_inside_ > 0 || expects_more_.load(std::memory_order_relaxed);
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

  // The relaxed atomics only decide when the lock is taken, or what a message says.
  std::atomic<bool> open_{false};
  std::atomic<bool> expects_more_{false};
  std::atomic<Ticks> next_check_{INT64_MIN};
  std::atomic<const Name*> first_loop_{nullptr};
  alignas(64) std::atomic<std::int64_t> last_index_{INT64_MIN};

  Mutex mutex_;  // guards the members below
  Nanoseconds began_ = 0;
  int threads_inside_ = 0;
  bool running_ = false;
  bool in_time_ = false;
  bool was_in_loop_ = false;
  bool was_open_ = false;
};

}  // namespace ranklap::detail
