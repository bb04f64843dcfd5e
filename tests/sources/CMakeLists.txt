# Compiled once, and linked with the wrappers, with no runtime at all for `ranklap run`, and as a
# plugin, which Python loads privately, along with MPI.
add_library(mpi_calls_code OBJECT mpi_calls.cpp)
target_link_libraries(mpi_calls_code PUBLIC ranklap::annotate MPI::MPI_CXX)
set_target_properties(mpi_calls_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
ranklap_own_target(mpi_calls_code MPI ASAN)

ranklap_add_program(mpi_calls LINK mpi_calls_code ranklap_prebuilt_pmpi MPI ASAN)
ranklap_add_program(mpi_calls_plain LINK mpi_calls_code MPI)
add_library(mpi_calls_plugin MODULE)
target_link_libraries(mpi_calls_plugin PRIVATE mpi_calls_code)
ranklap_own_target(mpi_calls_plugin MPI)

# MPICH 5 also has the standard ABI, in a second library.
if(RANKLAP_CONDA_MPI STREQUAL "mpich5")
  cmake_path(REPLACE_FILENAME MPI_mpi_LIBRARY libmpi_abi.so OUTPUT_VARIABLE abi_library)
  add_executable(mpi_calls_abi mpi_calls.cpp
    ${PROJECT_SOURCE_DIR}/src/pmpi.cpp ${PROJECT_SOURCE_DIR}/src/c/managers.cpp)
  target_compile_definitions(mpi_calls_abi PRIVATE MPI_ABI)
  target_include_directories(mpi_calls_abi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
  target_link_libraries(mpi_calls_abi PRIVATE ranklap::ranklap ${abi_library} yield_when_idle)
  ranklap_own_target(mpi_calls_abi MPI)
endif()

# The jobs of tests/mpi, which bind communicators, with the wrappers.
ranklap_add_program(jobs_wrapped SOURCES $<TARGET_OBJECTS:jobs> LINK ranklap_prebuilt_pmpi
  MPI)
add_dependencies(jobs_wrapped jobs)

ranklap_add_program(network_jobs SOURCES network_jobs.cpp ../cluster/skip_ucx_disconnect.cpp MPI)
set_target_properties(network_jobs PROPERTIES ENABLE_EXPORTS ON)
add_library(opens_fabric MODULE opens_fabric.cpp)
target_link_libraries(opens_fabric PRIVATE MPI::MPI_CXX)
ranklap_own_target(opens_fabric)

ranklap_add_program(nan_coverage SOURCES nan_coverage.cpp LINK ranklap_prebuilt_pmpi MPI ASAN)
ranklap_add_program(nan_jobs SOURCES nan_jobs.cpp LINK ranklap_prebuilt_pmpi MPI)
target_compile_options(nan_jobs PRIVATE -g)
ranklap_add_program(nan_jobs_plain SOURCES nan_jobs.cpp LINK ranklap::annotate MPI)
add_library(nan_shim MODULE nan_shim.cpp)
target_link_libraries(nan_shim PRIVATE MPI::MPI_CXX)
ranklap_own_target(nan_shim)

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

ranklap_add_mpi_doctest(call_plan_test SOURCES call_plan_test.cpp RANKS 1 TIMEOUT 60)
