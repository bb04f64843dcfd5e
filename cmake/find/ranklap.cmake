# What the runtime needs: threads, and the NVTX3 headers if this machine has them. The headers turn
# NVTX on when they can include it, so the folder is all there is to pass on.

find_package(Threads QUIET)
if(NOT TARGET Threads::Threads)
  set(ranklap_missing "no thread library was found")
endif()

function(ranklap_find_nvtx)
  set(RANKLAP_NVTX_INCLUDE_DIR "" CACHE INTERNAL "The folder that ranklap takes NVTX from")
  add_library(ranklap::nvtx_headers INTERFACE IMPORTED)
  if(DEFINED RANKLAP_USE_NVTX AND NOT RANKLAP_USE_NVTX)
    target_compile_definitions(ranklap::nvtx_headers INTERFACE RANKLAP_NO_NVTX)
    message(STATUS "ranklap: NVTX is off (RANKLAP_USE_NVTX). Timers still work.")
    return()
  endif()

  set(header nvtx3/nvToolsExt.h)
  set(suffixes include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include)
  if(RANKLAP_NVTX_ROOT)
    find_path(nvtx_folder ${header} NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
      PATHS ${RANKLAP_NVTX_ROOT} PATH_SUFFIXES ${suffixes})
    if(NOT nvtx_folder)
      message(FATAL_ERROR "RANKLAP_NVTX_ROOT is ${RANKLAP_NVTX_ROOT}, which has no ${header}.")
    endif()
  else()
    # Ordinary prefixes come last, and the toolkit that compiles the user's CUDA code first.
    find_program(nvcc_program nvcc NO_CACHE)
    cmake_path(GET nvcc_program PARENT_PATH nvcc_folder)
    find_path(nvtx_folder ${header} NO_CACHE
      HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_ROOT}
        ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX
      PATHS ${nvcc_folder}/.. /usr/local/cuda
      PATH_SUFFIXES ${suffixes})
  endif()

  if(nvtx_folder)
    target_include_directories(ranklap::nvtx_headers INTERFACE ${nvtx_folder})
    set(RANKLAP_NVTX_INCLUDE_DIR ${nvtx_folder} CACHE INTERNAL "")
    message(STATUS "ranklap: NVTX from ${nvtx_folder}")
  else()
    message(STATUS "ranklap: NVTX was not found, so Nsight Systems will show no ranges. Timers "
      "still work. To add it, set RANKLAP_NVTX_ROOT to a folder that holds ${header}.")
  endif()
endfunction()

if(NOT TARGET ranklap::nvtx_headers)
  ranklap_find_nvtx()
endif()
