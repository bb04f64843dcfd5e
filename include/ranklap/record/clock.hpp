// Chooses the clock, and turns its ticks into time.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <ranklap/record/ticks.hpp>
#include <ranklap/system/descriptors.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// Returns whether Linux's list of clock sources has "tsc" itself. Other sources, such as
// "hyperv_clocksource_tsc_page", only have it in their names.
inline bool lists_tsc(std::string_view sources) noexcept {
  return is_one_of("tsc", trimmed(sources), ' ');
}

// Returns whether the processor's counter runs at a constant rate, and alike on all cores.
inline bool counter_is_trusted() noexcept {
#if defined(__x86_64__)
  std::uint32_t leaf = 0x80000007;  // Every x86-64 processor has this leaf.
  std::uint32_t features = 0;
  __asm__("cpuid" : "+a"(leaf), "=d"(features) : : "rbx", "rcx");
  const bool invariant = (features >> 8U & 1U) != 0;
  // Linux takes the TSC off this list when it sees the cores disagree.
  const Descriptor file = Descriptor::open(
      "/sys/devices/system/clocksource/clocksource0/available_clocksource", O_RDONLY);
  std::array<char, 256> sources{};
  const ssize_t size = ::read(file.number(), sources.data(), sources.size() - 1);
  return invariant && (size <= 0 || lists_tsc(sources.data()));
#elif defined(__aarch64__)
  return true;  // The architecture guarantees it.
#else
  return false;
#endif
}

class Clock {
 public:
  explicit Clock(bool may_use_counter) noexcept
      : uses_counter_(may_use_counter && counter_is_trusted()), origin_(read_both()) {}

  bool uses_counter() const noexcept { return uses_counter_; }

  Ticks now() const noexcept { return uses_counter_ ? read_counter() : steady_ns(); }

  // Returns when the clock was made. No region starts before that.
  Ticks origin() const noexcept { return origin_.ticks; }

  // Returns the rate from start-up until now, which needs no sleep to measure. Its error adds at
  // most some tens of nanoseconds to any time that it converts.
  double ns_per_tick() const noexcept {
    if (!uses_counter_) return 1;
    const Reading end = read_both();
    return static_cast<double>(end.ns - origin_.ns) /
           static_cast<double>(std::max<Ticks>(end.ticks - origin_.ticks, 1));
  }

  // Returns the ticks that one read takes.
  double read_cost() const noexcept {
    constexpr int reads = 64;
    Ticks best = INT64_MAX;
    for (int attempt = 0; attempt < 8; ++attempt) {
      const Ticks first = now();
      Ticks last = first;
      for (int i = 0; i < reads; ++i) last = now();
      best = std::min(best, last - first);
    }
    return static_cast<double>(best) / reads;
  }

  std::string_view name() const noexcept {
#if defined(__x86_64__)
    return uses_counter_ ? "tsc" : "steady_clock";
#else
    return uses_counter_ ? "cntvct" : "steady_clock";
#endif
  }

 private:
  struct Reading {
    Ticks ticks;
    std::int64_t ns;
  };

  // Reads both clocks at one moment. Of a few attempts, it returns the least interrupted.
  Reading read_both() const noexcept {
    Reading best{};
    Ticks best_gap = INT64_MAX;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const Ticks before = now();
      const std::int64_t ns = steady_ns();
      const Ticks gap = now() - before;
      if (gap < best_gap) {
        best_gap = gap;
        best = {before + gap / 2, ns};
      }
    }
    return best;
  }

  bool uses_counter_;
  Reading origin_;
};

}  // namespace ranklap::detail
