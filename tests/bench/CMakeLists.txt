# `bench` prints the table: its own rows, then those of each program named bench_* beside it. Such
# a program is for what needs a process of its own, and is declared in a *.cmake file here.
add_library(benchmarked_library SHARED library.cpp)
target_link_libraries(benchmarked_library PRIVATE ranklap::annotate)
target_compile_options(benchmarked_library PRIVATE -O2)
ranklap_own_target(benchmarked_library)

# The runtime at -O2, once for all benchmarks. They link it as a header-only target would.
add_library(benchmarked_runtime OBJECT ${PROJECT_SOURCE_DIR}/src/ranklap.cpp)
target_link_libraries(benchmarked_runtime PUBLIC ranklap_headers)
target_compile_definitions(benchmarked_runtime INTERFACE RANKLAP_SEPARATE_RUNTIME)
target_compile_options(benchmarked_runtime PRIVATE -O2)
ranklap_own_target(benchmarked_runtime)

ranklap_add_benchmark(bench SOURCES main.cpp regions.cpp sampling.cpp flush.cpp commands.cpp
  LINK benchmarked_runtime benchmarked_library MPI::MPI_CXX)
# A loop of regions that are switched off takes twice as long if it lies across two cache lines.
set_property(SOURCE regions.cpp PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-falign-jumps=64>)
string(JOIN " " launcher env ${mpi_environment} OMPI_MCA_mpi_yield_when_idle=0
  ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
set(flags "-std=c++17 -I${PROJECT_SOURCE_DIR}/include")
set_property(SOURCE commands.cpp PROPERTY COMPILE_DEFINITIONS
  "LAUNCHER=\"${launcher}\""
  "COMPILER=\"${CMAKE_CXX_COMPILER} ${flags}\""
  "MPI_COMPILER=\"${MPI_CXX_COMPILER} ${flags}\""
  "ONE_FILE_PROGRAM=\"${CMAKE_CURRENT_SOURCE_DIR}/one_file.cpp\"")
add_dependencies(bench ranklap_library)
# The benchmark compiles this itself. The target gives clang-tidy its flags.
ranklap_add_benchmark(one_file SOURCES one_file.cpp LINK ranklap::mpi)

# The demo's solver at -O2, with and without its annotations. Only `bench` needs these.
set(solver ${PROJECT_SOURCE_DIR}/examples/coupled/ocean.cpp ${PROJECT_SOURCE_DIR}/examples/coupled/heat.cpp)
ranklap_add_benchmark(solver_with SOURCES ${solver} LINK benchmarked_runtime MPI::MPI_CXX)
ranklap_add_benchmark(solver_without SOURCES ${solver} LINK ranklap::annotate MPI::MPI_CXX)
target_compile_definitions(solver_without PRIVATE RANKLAP_DISABLE)
foreach(program solver_with solver_without) # Where in a page a loop lies is worth up to 3%.
  target_compile_options(${program} PRIVATE -falign-functions=4096 -falign-loops=64)
  add_dependencies(bench ${program})
endforeach()

file(GLOB parts CONFIGURE_DEPENDS *.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

get_directory_property(programs BUILDSYSTEM_TARGETS)
# Optimised copies of the runtime take long to compile, and clang-tidy checks these files anyway.
set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL TRUE)
list(FILTER programs INCLUDE REGEX "^bench_")
if(programs)
  add_dependencies(bench ${programs})
endif()
