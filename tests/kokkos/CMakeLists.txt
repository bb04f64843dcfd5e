# A program that knows nothing of ranklap, and a tool that is not ranklap's.
if(NOT TARGET ranklap::kokkos)
  message(FATAL_ERROR "The tests need Kokkos (Debian: libtrilinos-kokkos-dev).")
endif()
add_library(kokkos_kernels_code OBJECT kokkos_kernels.cpp)
target_link_libraries(kokkos_kernels_code PUBLIC ranklap::kokkos_library)
ranklap_own_target(kokkos_kernels_code)
ranklap_add_program(kokkos_kernels LINK kokkos_kernels_code)

add_library(other_kokkos_tool MODULE other_kokkos_tool.cpp)
ranklap_own_target(other_kokkos_tool)
