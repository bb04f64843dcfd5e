# The pkg-config file names no Kokkos: the program brings its own.
set(pull_kokkos_tool "-Wl,-u,ranklap_kokkos_v1")
ranklap_add_target(kokkos
  DESCRIPTION "ranklap with Kokkos's kernels and regions: profile.kokkos"
  DEPENDS ranklap
  SOURCES kokkos.cpp
  LINK ranklap::kokkos_library ${pull_kokkos_tool}
  PKG_CONFIG_LIBS ${pull_kokkos_tool})
