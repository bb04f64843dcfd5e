# Sets up what ranklap's own tools, examples and tests have in common: the warnings, one output
# folder, and the rule for which build variant compiles them.

set(RANKLAP_VARIANT main CACHE STRING "Which tests this build runs: main, mpi, asan or tsan")
mark_as_advanced(RANKLAP_VARIANT)

# Sets `result` to whether this variant builds a target with the given tags (MPI, ASAN, TSAN).
function(ranklap_in_variant result)
  string(TOUPPER ${RANKLAP_VARIANT} tag)
  if(tag STREQUAL "MAIN" OR tag IN_LIST ARGN)
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# ranklap_own_target(<target> [MPI] [ASAN] [TSAN])
# A variant that leaves the target out of `all` can still build it by name.
function(ranklap_own_target target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion>")
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 17 # This puts -std on the command line, where clang-tidy reads it.
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  ranklap_in_variant(taken ${ARGN})
  if(NOT taken)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL TRUE)
  endif()
endfunction()

# ranklap_add_program(<name> SOURCES <file>... [LINK <target>...] [MPI] [ASAN] [TSAN]
function(ranklap_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MPI;ASAN;TSAN" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  set(tags "")
  foreach(tag MPI ASAN TSAN)
    if(arg_${tag})
      list(APPEND tags ${tag})
    endif()
  endforeach()
  ranklap_own_target(${name} ${tags})
  if(arg_MPI)
    target_link_libraries(${name} PRIVATE MPI::MPI_CXX $<TARGET_NAME_IF_EXISTS:yield_when_idle>)
  endif()
endfunction()
