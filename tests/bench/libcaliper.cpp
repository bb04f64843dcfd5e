// The cost of Caliper's annotations through the shared library of as-caliper/.
#include <caliper/RegionProfile.h>
#include <caliper/cali.h>

#include "bench.hpp"

int main() {
  const auto pair = [] {
    CALI_MARK_BEGIN("apply_stencil");
    CALI_MARK_END("apply_stencil");
  };
  bench::row("libcaliper: CALI_MARK_BEGIN and END, switched off", bench::floors(pair), "floors");
  cali::RegionProfile recording;
  recording.start();
  bench::row("libcaliper: CALI_MARK_BEGIN and END", bench::floors(pair), "floors", 1.5);
  bench::row("libcaliper: CALI_CXX_MARK_SCOPE", bench::floors([] { CALI_CXX_MARK_SCOPE("halo"); }),
             "floors");
  return std::get<0>(recording.inclusive_region_times()).size() == 2 ? 0 : 1;
}
