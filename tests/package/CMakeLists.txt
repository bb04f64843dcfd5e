# Tests compile this themselves. The target gives clang-tidy its flags.
add_library(mpi_rank OBJECT EXCLUDE_FROM_ALL mpi_rank.cpp)
target_link_libraries(mpi_rank PRIVATE ranklap::mpi)
ranklap_own_target(mpi_rank)

# It exports all its symbols, so the dynamic linker gives a plugin any of them whose name matches.
add_library(manager_part OBJECT manager_part.cpp)
target_compile_definitions(manager_part PRIVATE PART=in_library RANKLAP_SEPARATE_RUNTIME)
target_link_libraries(manager_part PRIVATE ranklap::annotate)
ranklap_own_target(manager_part)
ranklap_add_program(exporting_host SOURCES host.cpp
  LINK manager_part ranklap_headers ranklap_runtime_object)
target_compile_definitions(exporting_host PRIVATE WITH_LIBRARY)
set_target_properties(exporting_host PROPERTIES ENABLE_EXPORTS ON)

# The rest are the parts of one process, and hide their symbols. See test_one_state.py.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

function(add_part name type entry ranklap_target)
  add_library(${name} ${type} part.cpp)
  target_compile_definitions(${name} PRIVATE PART=${entry})
  target_link_libraries(${name} PRIVATE ${ranklap_target})
  ranklap_own_target(${name} ${ARGN})
endfunction()

add_part(light_library SHARED in_library ranklap::annotate ASAN)
add_part(light_plugin MODULE work ranklap::annotate ASAN)
add_library(earlier_plugin MODULE earlier_plugin.cpp)
ranklap_own_target(earlier_plugin)
add_part(runtime_plugin MODULE work "ranklap::annotate;ranklap_runtime_object")

ranklap_add_program(runtime_host SOURCES host.cpp
  LINK light_library ranklap_headers ranklap_runtime_object ASAN)
target_compile_definitions(runtime_host PRIVATE WITH_LIBRARY)
ranklap_add_program(light_host SOURCES host.cpp LINK ranklap::annotate)
