// A Caliper region, unconfigured and under runtime-report.
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

#include "bench.hpp"

int main() {
  const auto region = [] { CALI_CXX_MARK_SCOPE("region"); };
  bench::row("peer: Caliper, not configured", bench::floors(region), "floors");
  cali::ConfigManager manager;
  manager.add("runtime-report");
  manager.start();
  bench::row("peer: Caliper, runtime-report", bench::floors(region), "floors");
}
