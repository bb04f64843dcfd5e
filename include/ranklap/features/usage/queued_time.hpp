// Defines the metric cpu.rank.queued: how long the rank's threads were ready to run but had no
// core. It covers the threads that exist at the report, for all of their life.
#pragma once

#include <cstdint>
#include <string>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/record/metric_info.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// A thread's file has its nanoseconds on a core, and then those in the queue. A kernel that does
// not keep them has no file, or only zeros, and then this returns -1.
inline std::int64_t time_queued_for_a_core() {
  std::uint64_t running = 0;
  std::uint64_t queued = 0;
  for (const int thread : thread_ids()) {
    const std::string text = proc_text(thread_file(thread, "schedstat"));
    running += leading_number(text, 10);
    queued += number_after(text, " ");
  }
  return running == 0 ? -1 : static_cast<std::int64_t>(queued);
}

inline constexpr MetricInfo rank_queued_metric{queued_time_metric, "ns", Rule::sum, "profile.cpu",
                                               time_queued_for_a_core};

}  // namespace ranklap::detail
