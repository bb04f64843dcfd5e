# One process made of parts that hide their symbols, for test_one_state.py.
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
add_part(runtime_plugin MODULE work "ranklap::annotate;ranklap_runtime_object")

ranklap_add_program(runtime_host SOURCES host.cpp LINK light_library ranklap_headers ranklap_runtime_object ASAN)
target_compile_definitions(runtime_host PRIVATE WITH_LIBRARY)
ranklap_add_program(light_host SOURCES host.cpp LINK ranklap::annotate)
