# Built wherever nvcc is found. Running it takes a GPU.
ranklap_in_variant(taken)
if(NOT taken)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "ranklap: no nvcc, so the CUDA example is left out")
  return()
endif()
enable_language(CUDA)

ranklap_add_program(diffusion SOURCES diffusion.cu LINK ranklap::ranklap)
set_target_properties(diffusion PROPERTIES CUDA_STANDARD 17)
