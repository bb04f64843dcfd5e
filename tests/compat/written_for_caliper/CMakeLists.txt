# A project that knows only Caliper. It has old policies, no C++, and lists MPI before Caliper.
cmake_minimum_required(VERSION 3.5)
project(written_for_caliper C Fortran)
find_package(MPI REQUIRED COMPONENTS C)
find_package(caliper 2.10 REQUIRED)

# Some projects search Caliper's settings like this, which fails if the file has a semicolon.
file(READ ${caliper_INCLUDE_DIR}/caliper/caliper-config.h settings)
string(FIND ${settings} "#define CALIPER_HAVE_ADIAK" position)

# It has found Adiak too, and leaves it to Caliper's target to bring that along.
add_library(adiak::adiak INTERFACE IMPORTED)
set_property(TARGET adiak::adiak PROPERTY INTERFACE_COMPILE_DEFINITIONS FROM_ADIAK=1)
file(WRITE ${PROJECT_BINARY_DIR}/needs_adiak.c "int from_adiak = FROM_ADIAK;\n")

add_executable(job job.c ${PROJECT_BINARY_DIR}/needs_adiak.c)
target_link_libraries(job MPI::MPI_C caliper caliper-mpi)
add_executable(from_fortran ../caliper_mod_cases.f90)
target_link_libraries(from_fortran caliper)
