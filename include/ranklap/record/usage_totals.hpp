// These are the metrics of profile.cpu, profile.memory and profile.io, and one path's amounts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <ranklap/record/ticks.hpp>
#include <ranklap/system/thread_usage.hpp>

namespace ranklap::detail {

struct UsageMetric {
  const char* name;
  const char* unit;
  unsigned resource;
  std::int64_t UsageReading::*member;

  bool is_bytes() const noexcept { return (resource & resource::cpu) == 0; }
};

inline constexpr std::array<UsageMetric, 5> usage_metrics = {{
    {"cpu.time", "ns", resource::cpu_time, &UsageReading::cpu_ns},
    {"cpu.preemptions", "count", resource::preemptions, &UsageReading::preemptions},
    {"mem.growth", "bytes", resource::memory, &UsageReading::peak_bytes},
    {"io.bytes.read", "bytes", resource::io, &UsageReading::bytes_read},
    {"io.bytes.written", "bytes", resource::io, &UsageReading::bytes_written},
}};

// A path gets what its thread uses while it is the innermost open path that is being measured.
struct UsageTotals {
  std::array<std::int64_t, usage_metrics.size()> amounts{};
  Ticks ticks = 0;  // the time in which the amounts were used
  Ticks cost = 0;   // the estimated time of the readings
  std::int64_t bytes_of_long_calls =
      0;  // moved or allocated in calls that were read only afterwards

  Nanoseconds cpu_ns() const noexcept {
    static_assert(usage_metrics[0].resource == resource::cpu_time);
    return amounts[0];
  }

  // Subtracts if `sign` is -1.
  void add(const UsageTotals& other, int sign = 1) noexcept {
    for (std::size_t i = 0; i < amounts.size(); ++i) amounts[i] += sign * other.amounts[i];
    ticks += sign * other.ticks;
    cost += sign * other.cost;
    bytes_of_long_calls += sign * other.bytes_of_long_calls;
  }
};

}  // namespace ranklap::detail
