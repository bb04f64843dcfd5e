// RegionKind says where a region came from. Channels use it to leave out what was not asked for.
#pragma once

#include <ranklap/base/release.hpp>

namespace ranklap {

enum class RegionKind : unsigned char {
  region,     // The program annotated it.
  iteration,  // It is one iteration of a loop, as from RANKLAP_ITERATION.
  loop,       // It is a Caliper loop, which holds iterations of the same name.
  phase,      // It is a Caliper phase.
  mpi,        // It is a wrapped MPI call.
  kokkos,     // It is a Kokkos kernel, region, fence or copy.
  nvtx,       // It is one of the program's own NVTX ranges.
  overflow,   // It stands for all regions past max_depth or max_paths.
};

}  // namespace ranklap
