# Modules that Python loads. `solver` of examples/python has only annotations. These have the
# compiled runtime as well.
add_library(cxx_module MODULE cxx_module.cpp)
target_link_libraries(cxx_module PRIVATE ranklap::ranklap Python3::Module)
set_target_properties(cxx_module PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
ranklap_own_target(cxx_module)

if(TARGET ranklap::fortran)
  add_library(fortran_module MODULE fortran_module.f90)
  target_link_libraries(fortran_module PRIVATE ranklap::fortran)
  ranklap_own_target(fortran_module)
  ranklap_own_fortran(fortran_module)
endif()

if(RANKLAP_CONDA_MPI) # These presets run no test of the package.
  set_target_properties(ranklap_python PROPERTIES EXCLUDE_FROM_ALL TRUE)
endif()
