// Reads the processor's own counter, which is the only clock cheap enough for the hot path.
#pragma once

#include <cstdint>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

using Ticks = std::int64_t;

// Call this only if record/clock.hpp has found that the counter can be trusted.
[[gnu::always_inline]] inline Ticks read_counter() noexcept {
#if defined(__x86_64__)
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  __asm__ __volatile__("rdtsc" : "=a"(low), "=d"(high));
  return static_cast<Ticks>(high << 32U | low);
#elif defined(__aarch64__)
  Ticks count = 0;
  __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return 0;
#endif
}

}  // namespace ranklap::detail
