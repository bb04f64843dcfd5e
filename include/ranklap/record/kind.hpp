// RegionKind says where a region came from. Channels use it to leave out what was not asked for.
#pragma once

#include <ranklap/base/release.hpp>

namespace ranklap {

enum class RegionKind : unsigned char {
  region,     // annotated by the program
  iteration,  // one iteration of a loop, as from RANKLAP_ITERATION
  loop,       // a Caliper loop, which holds iterations of the same name
  phase,      // a Caliper phase
  mpi,        // a wrapped MPI call
  kokkos,     // a Kokkos kernel, region, fence or copy
  nvtx,       // one of the program's own NVTX ranges
  overflow,   // all regions past max_depth or max_paths
  gptl,       // from here on, the timers of that library
  drhook,
  esmf,
  petsc,
};

namespace detail {

// Unlike other regions, timers may overlap.
constexpr bool is_timer(RegionKind kind) {
  return kind >= RegionKind::gptl && kind <= RegionKind::petsc;
}

// An end by name may close a region of any kind, but only its own library's stop closes a timer.
constexpr bool may_end(RegionKind end, RegionKind open) {
  return end == open || (!is_timer(end) && !is_timer(open));
}

}  // namespace detail

}  // namespace ranklap
