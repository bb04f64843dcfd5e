// MetricInfo defines a metric. examples/extending shows how to add one.
#pragma once

#include <cstdint>

#include <ranklap/base/rule.hpp>

namespace ranklap::detail {

struct MetricInfo {
  const char* name;
  const char* unit;  // "count", "bytes", "ns" or "ppm"
  Rule rule;
  // A channel shows the metric if it has this flag. If it is null, every channel shows it.
  const char* option = nullptr;
  // A metric of the whole rank has this function, which each report calls. The watchdog calls it
  // too, so it must not wait for a lock. It returns -1 if the rank has no value. It is null for a
  // metric that is added to regions.
  std::int64_t (*read)() = nullptr;
};

}  // namespace ranklap::detail
