# What ranklap's own programs share (tools, examples, tests): warnings, one output folder, and the
# rule for which build variant compiles them.

set(RANKLAP_VARIANT main CACHE STRING "This build's share of the tests: main, mpi, asan or tsan")
mark_as_advanced(RANKLAP_VARIANT)

# Sets `result` to whether this variant takes something with the given tags (MPI, ASAN, TSAN).
function(ranklap_in_variant result)
  string(TOUPPER ${RANKLAP_VARIANT} tag)
  if(tag STREQUAL "MAIN" OR tag IN_LIST ARGN)
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# ranklap_own_target(<target> [MPI] [ASAN] [TSAN])
# A variant that does not take the target can still build it by name.
function(ranklap_own_target target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion>")
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 17 # Spelled out on the command line, where clang-tidy reads it.
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  ranklap_in_variant(taken ${ARGN})
  if(NOT taken)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL TRUE)
  endif()
endfunction()

# ranklap_add_program(<name> SOURCES <file>... [LINK <target>...] [MPI] [ASAN] [TSAN]
#                     [HAS_RUNTIME | PREBUILT_RUNTIME])
# Either of the last two spares the program a compilation of src/ranklap.cpp: the first says that
# one of its own files includes the runtime, the second links the copy that all programs share.
function(ranklap_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MPI;ASAN;TSAN;HAS_RUNTIME;PREBUILT_RUNTIME" "" "SOURCES;LINK")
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
  if(arg_PREBUILT_RUNTIME)
    set_target_properties(${name} PROPERTIES RANKLAP_HAS_RUNTIME TRUE)
    target_link_libraries(${name} PRIVATE ranklap_prebuilt_runtime)
  elseif(arg_HAS_RUNTIME)
    set_target_properties(${name} PROPERTIES RANKLAP_HAS_RUNTIME TRUE)
  endif()
endfunction()

if(RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES)
  add_library(ranklap_prebuilt_runtime STATIC EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/src/ranklap.cpp)
  target_link_libraries(ranklap_prebuilt_runtime PUBLIC ranklap_ranklap)
  set_target_properties(ranklap_prebuilt_runtime PROPERTIES POSITION_INDEPENDENT_CODE ON)
  ranklap_own_target(ranklap_prebuilt_runtime)
endif()

# Adds each folder below the current one that has a CMakeLists.txt.
function(ranklap_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
