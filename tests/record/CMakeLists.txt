ranklap_add_program(clock_check SOURCES clock_check.cpp LINK ranklap_headers)
ranklap_add_doctest(sampler_test SOURCES sampler_test.cpp kernels_test.cpp names_test.cpp
  memory_maps_test.cpp spare_stacks_test.cpp NO_TSAN)

ranklap_add_program(measured SOURCES measured.cpp LINK ranklap::mpi MPI ASAN TSAN)

find_package(OpenMP REQUIRED)
ranklap_add_program(teams SOURCES teams.cpp LINK ranklap::ranklap OpenMP::OpenMP_CXX ASAN)
ranklap_add_program(team_in_c SOURCES team_in_c.c LINK ranklap::c OpenMP::OpenMP_C)
if(TARGET ranklap::fortran)
  ranklap_add_program(team_in_fortran SOURCES team_in_fortran.f90
    LINK ranklap::fortran OpenMP::OpenMP_Fortran)
  ranklap_own_fortran(team_in_fortran)
  ranklap_add_program(floating_point SOURCES floating_point.cpp floating_point.f90
    LINK ranklap::fortran ranklap::caliper ranklap::mpi MPI)
  ranklap_own_fortran(floating_point)
endif()
