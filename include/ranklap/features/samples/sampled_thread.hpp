// A SampledThread has the timer that samples one thread for profile.samples. The timer fires once,
// and the handler sets it again. So a program that takes the signal for itself gets at most one.
#pragma once

#include <algorithm>
#include <atomic>

#include <ranklap/features/samples/stack_walker.hpp>
#include <ranklap/record/lane.hpp>
#include <ranklap/system/cpu_timer.hpp>

namespace ranklap::detail {

// Returns the interval of a thread whose samples already stand for that much time. From 10 s on it
// grows with that time, so a day takes ten times as many samples as the first ten seconds.
inline Nanoseconds grown_interval(Nanoseconds first, Nanoseconds sampled) noexcept {
  constexpr Nanoseconds usual = 10'000'000;
  return std::max(first, std::min(first, usual) * (sampled / 1'000'000'000) / 10);
}

// Every function is async-signal-safe. The thread's own handler may run while another thread pauses
// it, which can at worst misplace one sample. The object is reused, and never freed.
class SampledThread {
 public:
  std::atomic<int> id{0};  // Linux's, or 0 while the object is free
  std::atomic<const ThreadLane*> lane{nullptr};
  std::atomic<bool> blocks_signal{false};
  StackWalker* walker = nullptr;  // null if there was no memory for one
  SampledThread* next = nullptr;

  // The thread stays paused until resume().
  void reuse_for(int thread, Nanoseconds first_sample_after) noexcept {
    id = thread;
    lane = nullptr;
    sampled_ = cost_ = 0;
    paused_at_ = cpu_now();
    due_ = paused_at_ + first_sample_after;
  }

  bool has_ended() const noexcept { return cpu_time(cpu_clock_of(id)) == 0; }

  // Returns false, and sets errno, if the kernel gives no timer.
  bool create_timer(int signal) noexcept {
    delete_timer();
    timer_ = create_cpu_timer(id, signal, this);
    return timer_ >= 0;
  }

  void delete_timer() noexcept {
    pause();
    delete_cpu_timer(timer_.exchange(-1));
  }

  void pause() noexcept {
    Nanoseconds expected = running;
    if (paused_at_ == running && paused_at_.compare_exchange_strong(expected, cpu_now()))
      set_cpu_timer(timer_, 0);
  }

  // The way to the next sample goes on where it was paused, so many short stretches add up.
  void resume() noexcept {
    const Nanoseconds paused_at = paused_at_;
    if (paused_at == running || timer_ < 0 || blocks_signal) return;
    const Nanoseconds now = cpu_now();
    due_ += now - paused_at;
    paused_at_ = running;
    set_timer(now);
  }

  void return_to_interval(Nanoseconds first_interval) noexcept {
    cost_ = 0;
    if (grown_interval(first_interval, sampled_.exchange(0)) == first_interval) return;
    pause();
    due_ = paused_at_ + first_interval / 2;
    resume();
  }

  // The handler calls this. It passes the samples that have become due to `count`. They are several
  // if the interval is shorter than the kernel's tick, or after a long system call.
  template <class Count>
  void take_due_samples(Nanoseconds first_interval, const Count& count) noexcept {
    if (paused_at_ != running) return;
    const Nanoseconds interval = grown_interval(first_interval, sampled_);
    const Nanoseconds began = cpu_now();
    const Nanoseconds late = began - due_;
    const Nanoseconds due = late < 0 ? 0 : late / interval + 1;
    due_ += due * interval;
    sampled_ += due * interval;
    if (due > 0) count(static_cast<std::uint64_t>(due), static_cast<std::uint64_t>(due * interval));
    // A deep stack can take longer to walk than the interval lasts, so the handler gets only a
    // share of the time. The first samples may exceed it, since they fill the caches.
    constexpr Nanoseconds for_first_samples = 20'000'000;
    constexpr int shares = 20;
    const Nanoseconds now = cpu_now();
    const bool is_costly = (cost_ += now - began) > for_first_samples + sampled_ / shares;
    if (paused_at_ == running) set_timer(now, is_costly ? shares * (now - began) : 0);
  }

 private:
  static constexpr Nanoseconds running = -1;

  Nanoseconds cpu_now() const noexcept { return cpu_time(cpu_clock_of(id)); }

  void set_timer(Nanoseconds now, Nanoseconds least = 0) const noexcept {
    set_cpu_timer(timer_, std::max(due_ - now, least + 1));
  }

  std::atomic<int> timer_{-1};
  std::atomic<Nanoseconds> sampled_{0};
  std::atomic<Nanoseconds> cost_{0};  // of taking the samples that stand for that time
  // These two are readings of the thread's CPU clock.
  std::atomic<Nanoseconds> due_{0};
  std::atomic<Nanoseconds> paused_at_{0};
};

}  // namespace ranklap::detail
