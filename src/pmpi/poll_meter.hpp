// Tells a thread that only polls from one that works between its polls. Reading a clock at every
// poll would cost too much. So now and then the thread times one poll, and compares the CPU time
// that it has used since the last such sample with what its polls alone would take.
#pragma once

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <utility>

#include <ranklap/base/units.hpp>
#include <ranklap/record/call_tree.hpp>

namespace ranklap::detail {

class PollMeter {
 public:
  // The thread itself calls these three. It calls end_sample() after a poll if begin_poll() has
  // returned true.
  void adopt_this_thread() noexcept {
    clockid_t own{};
    pthread_getcpuclockid(pthread_self(), &own);
    set_relaxed(clock_, own);
    set_relaxed(cpu_at_sample_, cpu_ns());
  }

  bool begin_poll() noexcept {
    const std::uint64_t polls = relaxed(polls_) + 1;
    set_relaxed(polls_, polls);
    if (polls - polls_at_sample_ < polls_per_sample && !relaxed(wants_sample_)) return false;
    cpu_before_poll_ = cpu_ns();
    return true;
  }

  [[gnu::noinline]] void end_sample() noexcept {
    const Nanoseconds now = cpu_ns();
    const Nanoseconds poll = now - cpu_before_poll_;
    set_relaxed(allowed_per_poll_,
                2 * std::max(poll, std::exchange(last_poll_ns_, poll)) + allowed_between_polls);
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    const auto polls = static_cast<Nanoseconds>(polls_ - std::exchange(polls_at_sample_, polls_));
    const Nanoseconds sleeps = std::clamp<Nanoseconds>(usage.ru_nvcsw - sleeps_, 0, polls);
    const Nanoseconds allowed = polls * allowed_per_poll_ + sleeps * allowed_per_sleep;
    set_relaxed(work_ns_, work_ns_ + std::max<Nanoseconds>(now - cpu_at_sample_ - allowed, 0));
    set_relaxed(sleeps_often_, 16 * sleeps >= polls);
    sleeps_ = usage.ru_nvcsw;
    set_relaxed(cpu_at_sample_, now);
    set_relaxed(wants_sample_, false);
  }

  // Only the watchdog's thread calls the functions from here on. A thread has stopped polling when
  // it has not polled for `patience`.
  void check(Nanoseconds now, bool has_progressed, Nanoseconds patience) noexcept {
    const std::uint64_t polls = relaxed(polls_);
    const bool has_polled = std::exchange(seen_.polls, polls) != polls;
    if (has_polled) seen_.last_poll = now;
    if (has_progressed || now - seen_.last_poll > patience) {
      seen_.idle_since = 0;
    } else if (has_polled && seen_.idle_since == 0) {
      seen_.idle_since = now;
    }
    if (has_worked_since_check() && is_polling()) seen_.idle_since = now;
    set_relaxed(wants_sample_, true);
  }

  bool is_polling() const noexcept { return seen_.idle_since != 0; }
  bool sleeps_between_polls() const noexcept { return relaxed(sleeps_often_); }

  // Returns for how long the thread has polled and done next to nothing else.
  Nanoseconds idle_ns(Nanoseconds now) const noexcept {
    return is_polling() ? now - seen_.idle_since : 0;
  }

 private:
  static constexpr std::uint64_t polls_per_sample = 1021;  // a prime, in step with no loop
  static constexpr Nanoseconds allowed_between_polls = 1'500;
  static constexpr Nanoseconds allowed_per_sleep = 100'000;

  Nanoseconds cpu_ns() const noexcept {
    timespec time{};
    clock_gettime(relaxed(clock_), &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }

  // Interrupts are charged to the thread too, so a little work is put down to them.
  bool has_worked_since_check() noexcept {
    constexpr Nanoseconds noise = 2'000'000;
    const Nanoseconds sampled = relaxed(cpu_at_sample_);
    const Nanoseconds used = sampled - std::exchange(seen_.cpu, sampled);
    const Nanoseconds all_work = relaxed(work_ns_);
    const Nanoseconds work = all_work - std::exchange(seen_.work, all_work);
    if (!is_polling()) return false;
    const Nanoseconds until_next_sample =
        Nanoseconds{polls_per_sample} * relaxed(allowed_per_poll_);
    return work > noise + used / 10 || cpu_ns() - sampled > 10 * noise + until_next_sample;
  }

  // The thread writes these. The watchdog reads some with relaxed order, since it only compares
  // them with what it saw before.
  std::uint64_t polls_ = 0;
  std::uint64_t polls_at_sample_ = 0;
  bool wants_sample_ = false;  // set by the watchdog, so that slow polls are sampled too
  bool sleeps_often_ = false;
  clockid_t clock_{};
  Nanoseconds cpu_at_sample_ = 0;
  Nanoseconds cpu_before_poll_ = 0;
  Nanoseconds last_poll_ns_ = 0;
  Nanoseconds allowed_per_poll_ = 0;
  Nanoseconds work_ns_ = 0;  // all the CPU time that polls and sleeps do not explain
  long sleeps_ = 0;

  struct {
    std::uint64_t polls = 0;
    Nanoseconds cpu = 0;
    Nanoseconds work = 0;
    Nanoseconds last_poll = 0;
    Nanoseconds idle_since = 0;
  } seen_;
};

}  // namespace ranklap::detail
