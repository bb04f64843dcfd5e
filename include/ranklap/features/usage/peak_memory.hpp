// Defines the metric mem.highwatermark, which is the most memory that the rank has had resident.
#pragma once

#include <sys/resource.h>

#include <cstdint>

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

inline constexpr MetricInfo peak_memory_metric{"mem.highwatermark", "bytes", Rule::max,
                                               "mem.highwatermark", peak_resident_bytes};

}  // namespace ranklap::detail
