// Lets a loop use a given CPU time, however loaded the machine is.
#pragma once

#include <ctime>

inline double clock_ms(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

// It reads the CPU clock seldom. Each reading lets the scheduler switch threads between two ticks,
// and only a tick fires a CPU timer, so on a busy machine the loop would get its samples late.
class CpuBudget {
 public:
  explicit CpuBudget(double ms) : end_(clock_ms(CLOCK_THREAD_CPUTIME_ID) + ms) {}

  bool remains() {
    const double now = clock_ms(CLOCK_MONOTONIC);
    if (now < earliest_end_) return true;
    const double left = end_ - clock_ms(CLOCK_THREAD_CPUTIME_ID);
    earliest_end_ = now + left;
    return left > 0;
  }

 private:
  double end_;               // on the CPU clock
  double earliest_end_ = 0;  // on the wall clock
};
