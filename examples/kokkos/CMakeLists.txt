if(TARGET ranklap::kokkos)
  ranklap_add_program(kokkos_diffusion SOURCES diffusion.cpp LINK ranklap::kokkos)
endif()
