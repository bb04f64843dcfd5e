ranklap_add_program(uninstrumented SOURCES uninstrumented.c MPI)
ranklap_add_program(c_cases SOURCES c_cases.c LINK ranklap::c MPI)
ranklap_add_program(caliper_cases SOURCES caliper_cases.cpp caliper_from_c.c
  LINK ranklap::caliper MPI)
find_package(OpenMP REQUIRED COMPONENTS CXX)
ranklap_add_program(caliper_application SOURCES caliper_application.cpp adiak_stand_in.c
  LINK ranklap_as_caliper OpenMP::OpenMP_CXX MPI)
target_include_directories(caliper_application PRIVATE ..)
ranklap_add_doctest(roll_call_test SOURCES roll_call_test.cpp NO_TSAN
  TIMEOUT 1200) # With --full, it simulates 100,000 ranks.

if(TARGET ranklap::fortran)
  ranklap_add_program(caliper_mod_cases SOURCES caliper_mod_cases.f90 LINK ranklap::caliper MPI)
  ranklap_own_fortran(caliper_mod_cases)
  find_package(MPI REQUIRED COMPONENTS Fortran)
endif()

if(MPI_Fortran_HAVE_F08_MODULE)
  # A library, since MPI::MPI_Fortran's flags would reach any C++ in the program itself.
  add_library(between STATIC between.cpp)
  target_link_libraries(between PRIVATE ranklap::annotate)
  ranklap_own_target(between MPI)
  ranklap_add_program(fortran_cases SOURCES fortran_cases.f90
    LINK between ranklap::fortran MPI::MPI_Fortran MPI)
  ranklap_own_fortran(fortran_cases)
endif()

# Never built here: these tell clang-tidy how the projects in the subfolders compile their files.
add_library(c_only_native OBJECT EXCLUDE_FROM_ALL c_only/native.c)
target_link_libraries(c_only_native PRIVATE ranklap::c)
add_library(c_only_migrated OBJECT EXCLUDE_FROM_ALL c_only/annotated.c c_only/migrated.c)
target_link_libraries(c_only_migrated PRIVATE ranklap::caliper)
add_library(written_for_caliper OBJECT EXCLUDE_FROM_ALL written_for_caliper/job.c)
target_link_libraries(written_for_caliper PRIVATE ranklap::caliper)
