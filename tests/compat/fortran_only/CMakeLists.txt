# A user's project in Fortran, in which several targets in two folders link ranklap.
cmake_minimum_required(VERSION 3.16)
project(fortran_only LANGUAGES Fortran)
if(ADD_THE_LINE)
  enable_language(CXX)
endif()
find_package(MPI REQUIRED COMPONENTS Fortran)
add_subdirectory(physics)
find_package(ranklap REQUIRED COMPONENTS fortran caliper)

add_executable(model model.f90)
target_link_libraries(model PRIVATE MPI::MPI_Fortran physics ranklap::fortran)

add_executable(migrated ../caliper_mod_cases.f90)
target_link_libraries(migrated PRIVATE ranklap::caliper)
