// The cost of a region from C and from Fortran.
#include <ranklap/ranklap.h>

#include "bench.hpp"

// In languages.f90.
extern "C" {
void literal_pair();
void padded_pair();
void caliper_pair();
}

int main() {
  // With no channel it records, and writes nothing.
  ranklap_channel_manager* channels = ranklap_channel_manager_new(nullptr);
  ranklap_channel_manager_start(channels);
  const auto pair = [] {
    ranklap_begin_region("apply_stencil");
    ranklap_end_region("apply_stencil");
  };
  bench::row("C, ranklap_begin_region and end", bench::floors(pair), "floors", 2);
  bench::row("Fortran, ranklap_begin_region and end", bench::floors(literal_pair), "floors", 2);
  bench::row("  with the name in a character(256)", bench::floors(padded_pair), "floors", 2);
  bench::row("Fortran, cali_begin_region and end", bench::floors(caliper_pair), "floors", 2);
  ranklap_channel_manager_delete(channels);
}
