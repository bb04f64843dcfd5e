# A user's project that builds the folder examples/ of an earlier commit with an installed package.
cmake_minimum_required(VERSION 3.21)
project(earlier_examples LANGUAGES C CXX Fortran)
find_package(ranklap 0.2 REQUIRED COMPONENTS mpi c fortran kokkos)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The examples' own CMakeLists.txt files call these functions.
function(ranklap_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MPI" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK} $<$<BOOL:${arg_MPI}>:MPI::MPI_CXX>)
endfunction()

function(ranklap_in_variant result)
  set(${result} TRUE PARENT_SCOPE)
endfunction()

function(ranklap_own_target)
endfunction()

function(ranklap_own_fortran)
endfunction()

file(GLOB lists ${EXAMPLES}/*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  add_subdirectory(${folder} ${name})
endforeach()
