#include <ranklap/kokkos.hpp>  // Puts the Kokkos tool into the program.
