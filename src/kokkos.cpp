// Puts the Kokkos tool into the program.
#include <ranklap/kokkos.hpp>

RANKLAP_DETAIL_LINK_ANCHOR(ranklap_kokkos_v1)
