// Defines the metrics of a whole rank. Unlike those of regions, they cover all of its threads and
// all of its life.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/features/usage/rank_usage.hpp>
#include <ranklap/record/metric_info.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

inline std::int64_t peak_resident_bytes() {
  if (copied_process != 0)
    return 1024 *
           static_cast<std::int64_t>(number_after(proc_text(ProcPath{{"status"}}), "VmHWM:"));
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return std::int64_t{usage.ru_maxrss} * 1024;
}

// Returns how long the threads that still exist have been ready to run but had no core, or -1.
inline std::int64_t time_queued_for_a_core() {
  ScheduledThread all;
  for (const ScheduledThread& thread : scheduled_threads())
    all = {0, all.running + thread.running, all.queued + thread.queued};
  return all.running == 0 ? -1 : all.queued;
}

inline constexpr std::array<MetricInfo, 4> rank_metrics{{
    {"mem.highwatermark", "bytes", Rule::max, "mem.highwatermark", peak_resident_bytes},
    {"io.rank.read", "bytes", Rule::sum, "profile.io", [] { return ProgramBytes::now().read; }},
    {"io.rank.written", "bytes", Rule::sum, "profile.io",
     [] { return ProgramBytes::now().written; }},
    {queued_time_metric, "ns", Rule::sum, "profile.cpu", time_queued_for_a_core},
}};

}  // namespace ranklap::detail
