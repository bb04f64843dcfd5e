# A user's project in C, with one program for each interface.
cmake_minimum_required(VERSION 3.16)
project(c_only LANGUAGES C)
if(ADD_THE_LINE)
  enable_language(CXX)
endif()
add_subdirectory(${RANKLAP_SOURCE} ranklap)

# Flags for C alone must not meet ranklap's C++.
add_executable(native native.c)
target_compile_options(native PRIVATE -std=c99 -Wstrict-prototypes -Wpedantic -Werror)
target_link_libraries(native PRIVATE ranklap::c)

add_library(annotated SHARED annotated.c)
set_target_properties(annotated PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(annotated PRIVATE ranklap::caliper)
add_executable(migrated migrated.c)
target_link_libraries(migrated PRIVATE annotated ranklap::caliper)
