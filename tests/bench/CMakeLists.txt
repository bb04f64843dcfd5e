# `bench` prints the table: its own rows, then those of each program named bench_* beside it. Such
# a program is for what needs a process of its own.
string(JOIN " " launcher env ${mpi_environment} OMPI_MCA_mpi_yield_when_idle=0
  ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})

add_library(benchmarked_library SHARED library.cpp)
target_link_libraries(benchmarked_library PRIVATE ranklap::annotate)
target_compile_options(benchmarked_library PRIVATE -O2)
ranklap_own_target(benchmarked_library)

# The runtime of a user's header-only build at -O2.
ranklap_add_static_runtime()
target_compile_options(ranklap_runtime_library PRIVATE -O2)
ranklap_static_runtime_items(items)
add_library(header_only_runtime INTERFACE)
target_link_libraries(header_only_runtime INTERFACE ${items})

# A site installs optimised libraries, and this build's are not.
set(release ${PROJECT_BINARY_DIR}/../release)
cmake_path(NORMAL_PATH release)
add_custom_target(released_libraries BYPRODUCTS ${release}/lib/libranklap.so
  COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${release} -DCMAKE_BUILD_TYPE=Release
    -DMPI_EXECUTABLE_SUFFIX=${MPI_EXECUTABLE_SUFFIX} --log-level=ERROR
  COMMAND ${CMAKE_COMMAND} --build ${release} --target ranklap_library ranklap_preload)

# Makes bin/<name> with the header-only runtime, and bin/prebuilt/<name> with libranklap.
function(add_benchmark_of_both_modes name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(code_of_${name} OBJECT ${arg_SOURCES})
  target_link_libraries(code_of_${name} PUBLIC ranklap_headers ${arg_LINK})
  target_compile_definitions(code_of_${name} PRIVATE RANKLAP_SEPARATE_RUNTIME)
  target_compile_options(code_of_${name} PRIVATE -O2)
  ranklap_own_target(code_of_${name})
  ranklap_add_program(${name} LINK code_of_${name} header_only_runtime)
  ranklap_add_program(prebuilt_${name} LINK code_of_${name} ${release}/lib/libranklap.so)
  set_target_properties(prebuilt_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/prebuilt)
  add_dependencies(prebuilt_${name} released_libraries)
endfunction()

add_benchmark_of_both_modes(bench
  SOURCES main.cpp regions.cpp sampling.cpp flush.cpp commands.cpp
  LINK benchmarked_library MPI::MPI_CXX)
# A loop of regions that are switched off takes twice as long if it lies across two cache lines.
set_property(SOURCE regions.cpp PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-falign-jumps=64>)
set(flags "-std=c++17 -I${PROJECT_SOURCE_DIR}/include")
string(JOIN " " configure ${CMAKE_COMMAND} -G Ninja -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  -DMPI_CXX_COMPILER=${MPI_CXX_COMPILER} -DRANKLAP_NVTX_ROOT=${RANKLAP_NVTX_INCLUDE_DIR})
set_property(SOURCE commands.cpp PROPERTY COMPILE_DEFINITIONS
  "LAUNCHER=\"${launcher}\""
  "COMPILER=\"${CMAKE_CXX_COMPILER} ${flags}\""
  "MPI_COMPILER=\"${MPI_CXX_COMPILER} ${flags}\""
  "CONFIGURE=\"${configure}\""
  "ONE_FILE_PROJECT=\"${CMAKE_CURRENT_SOURCE_DIR}/one_file\"")
add_dependencies(bench ranklap_library)
# The benchmark compiles this itself. The target gives clang-tidy its flags.
ranklap_add_benchmark(one_file SOURCES one_file/one_file.cpp LINK ranklap::mpi)

# The demo's solver at -O2, with and without its annotations. Only `bench` needs these.
set(solver ${PROJECT_SOURCE_DIR}/examples/coupled/ocean.cpp ${PROJECT_SOURCE_DIR}/examples/coupled/heat.cpp)
ranklap_add_benchmark(solver_with SOURCES ${solver}
  LINK ranklap_headers header_only_runtime MPI::MPI_CXX)
target_compile_definitions(solver_with PRIVATE RANKLAP_SEPARATE_RUNTIME)
ranklap_add_benchmark(solver_without SOURCES ${solver} LINK ranklap::annotate MPI::MPI_CXX)
target_compile_definitions(solver_without PRIVATE RANKLAP_DISABLE)
foreach(program solver_with solver_without) # Where in a page a loop lies is worth up to 3%.
  target_compile_options(${program} PRIVATE -falign-functions=4096 -falign-loops=64)
  add_dependencies(bench ${program})
endforeach()

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_benchmark_of_both_modes(bench_options SOURCES options.cpp LINK OpenMP::OpenMP_CXX)
add_benchmark_of_both_modes(bench_trace SOURCES trace.cpp)
# It includes the wrappers itself, so that they are optimised.
add_benchmark_of_both_modes(bench_pmpi SOURCES pmpi.cpp LINK MPI::MPI_CXX)

ranklap_add_benchmark(bench_start SOURCES start.cpp LINK ranklap_headers)
target_compile_definitions(bench_start PRIVATE
  PRELOAD_LIBRARY="${release}/lib/libranklap-preload.so")
add_dependencies(bench_start released_libraries)

ranklap_add_benchmark(bench_bridges SOURCES bridges.cpp LINK ranklap_headers gptl_shared)
target_compile_definitions(bench_bridges PRIVATE
  PRELOAD_LIBRARY="${release}/lib/libranklap-preload.so"
  BRIDGE_LIBRARY="${release}/lib/libranklap-bridge-gptl.so"
  OTHER_GPTL="$<TARGET_FILE:gptl_plugin>")
add_dependencies(bench_bridges released_libraries gptl_plugin)

ranklap_add_benchmark(bench_esmf_and_petsc SOURCES esmf_and_petsc.cpp LINK ranklap_headers)
target_compile_definitions(bench_esmf_and_petsc PRIVATE LIBRARIES="${release}/lib"
  ESMF_LIBRARY="$ENV{RANKLAP_DEV_PREFIX}-esmf/lib/libesmf_fullylinked.so")
target_link_options(bench_esmf_and_petsc PRIVATE -static-libstdc++ -static-libgcc) # ESMF needs newer
add_dependencies(bench_esmf_and_petsc released_libraries)

ranklap_add_benchmark(bench_caliper SOURCES caliper.cpp LINK ranklap::caliper)
ranklap_add_benchmark(bench_libcaliper SOURCES libcaliper.cpp LINK ranklap_as_caliper ranklap_headers)
if(TARGET ranklap::fortran)
  ranklap_add_benchmark(bench_languages SOURCES languages.cpp languages.f90 LINK ranklap::fortran)
  ranklap_own_fortran(bench_languages)
endif()

if(TARGET ranklap_python)
  # The module's runtime is not optimised in this build, but a region that repeats never calls it.
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/bench_python @ONLY CONTENT [[
#!/bin/sh
PYTHONPATH='@PROJECT_BINARY_DIR@/lib/python' exec '@RANKLAP_PYTHON@' '@CMAKE_CURRENT_SOURCE_DIR@/python_regions.py'
]])
  add_custom_target(bench_python
    COMMAND install -D ${CMAKE_CURRENT_BINARY_DIR}/bench_python ${PROJECT_BINARY_DIR}/bin/bench_python)
  add_dependencies(bench_python ranklap_python)
endif()

if(TARGET ranklap_command)
  foreach(name merge page where)
    ranklap_add_benchmark(bench_${name} SOURCES ${name}.cpp LINK ranklap_headers)
    target_compile_definitions(bench_${name} PRIVATE
      RANKLAP_COMMAND="$<TARGET_FILE:ranklap_command>")
    add_dependencies(bench_${name} ranklap_command)
  endforeach()
  target_compile_definitions(bench_page PRIVATE BROWSER_SCRIPT="${CMAKE_CURRENT_LIST_DIR}/page.js")
  target_link_libraries(bench_where PRIVATE nlohmann_json::nlohmann_json MPI::MPI_CXX)
  target_compile_definitions(bench_where PRIVATE "LAUNCHER=\"${launcher}\"")
  add_dependencies(bench_where ranklap_preload)
endif()

include(peers.cmake)

get_directory_property(programs BUILDSYSTEM_TARGETS)
# Optimised copies of the runtime take long to compile, and clang-tidy checks these files anyway.
set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL TRUE)
list(FILTER programs INCLUDE REGEX "^(bench|prebuilt)_")
add_dependencies(bench ${programs})
