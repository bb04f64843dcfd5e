// Defines the metric mem.highwatermark, which is the most memory that the rank has had resident.
#pragma once

#include <sys/resource.h>

#include <cstdint>

#include <ranklap/record/metric_info.hpp>

namespace ranklap::detail {

inline std::int64_t peak_resident_bytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return std::int64_t{usage.ru_maxrss} * 1024;
}

inline constexpr MetricInfo peak_memory_metric{"mem.highwatermark", "bytes", Rule::max,
                                               "mem.highwatermark", peak_resident_bytes};

}  // namespace ranklap::detail
