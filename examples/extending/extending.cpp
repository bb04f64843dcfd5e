// A program whose runtime has this folder's features, and two metrics. docs/development.md explains
// how to add such things to ranklap itself.
//
//   RANKLAP_CONFIG='top-regions(top.count=2),slow-calls(slow.threshold=50ms)' ./extending
//   RANKLAP_CONFIG=runtime-report,profile.timers ./extending
#include "slow_calls.hpp"
#include "timer_source.hpp"
#include "top_regions.hpp"

// This compiles the runtime, with the features that were included above.
#include <ranklap/ranklap.hpp>

#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <thread>

#include <ranklap/runtime/client/metric.hpp>

namespace {

using ranklap::Rule;
using ranklap::detail::DefinedMetric;

std::int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

// The program adds to a metric of regions, and each report reads a metric of the whole rank.
const DefinedMetric cells{{"cells", "count", Rule::sum}};
const DefinedMetric faults{{"mem.faults", "count", Rule::sum, nullptr, page_faults}};

}  // namespace

int main() {
  for (int step = 0; step < 10; ++step) {
    RANKLAP_SCOPE("sweep");
    cells.add(4096);
  }
  ranklap::detail::timer_start("check");
  ranklap::detail::timer_stop("check");

  RANKLAP_SCOPE("write");
  std::this_thread::sleep_for(std::chrono::milliseconds{100});
}
