cmake_minimum_required(VERSION 3.20...3.21)

# This check comes before project(), which would enable C++ for this folder and hide the mistake.
if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(${CMAKE_CURRENT_LIST_DIR}/cmake/RequireCxx.cmake)
endif()

project(ranklap VERSION 0.3.0 LANGUAGES CXX
  DESCRIPTION "Header-only timers and NVTX ranges for MPI programs")
# CMake sets this by itself from 3.21 on.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" PROJECT_IS_TOP_LEVEL)

include(cmake/Tools.cmake)
if(ranklap_too_old)
  message(FATAL_ERROR "${ranklap_too_old}")
endif()

option(RANKLAP_INSTALL "Generate ranklap's install rules" ${PROJECT_IS_TOP_LEVEL})
option(RANKLAP_BUILD_TOOLS "Build the programs under tools/" ${PROJECT_IS_TOP_LEVEL})
option(RANKLAP_BUILD_LIBRARY "Build and install libranklap" ${PROJECT_IS_TOP_LEVEL})
option(RANKLAP_BUILD_EXAMPLES "Build the programs under examples/" OFF)

set(RANKLAP_TESTING OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and the examples" OFF)
  set(RANKLAP_TESTING ${BUILD_TESTING})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_EXTENSIONS OFF)
  # ranklap calls only MPI's C interface. A parent project keeps its own choice.
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's C++ bindings")
endif()

# The project's own programs share one compiled runtime.
if(PROJECT_IS_TOP_LEVEL AND (RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES))
  set(RANKLAP_PREBUILT ON)
endif()

if(RANKLAP_TESTING AND RANKLAP_CONDA_MPI)
  include(cmake/CondaMpi.cmake)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Programs.cmake)

# Each comes after those that it builds on.
foreach(fragment core library mpi pmpi kokkos c caliper fortran command preload bridges as_caliper
    python)
  include(cmake/targets/${fragment}.cmake)
endforeach()

if(RANKLAP_INSTALL)
  include(cmake/Package.cmake)
endif()
if(RANKLAP_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
