# find_package(caliper) reads this file. The target `caliper` is ranklap behind Caliper's interface.
# It must work in projects with old policies, and in those that have not enabled C++.

get_filename_component(_caliper_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(caliper_INCLUDE_DIR "${_caliper_prefix}/include")

if(NOT TARGET caliper)
  add_library(caliper SHARED IMPORTED)
  set_target_properties(caliper PROPERTIES
    IMPORTED_LOCATION "${_caliper_prefix}/lib/libranklap-caliper.so.1"
    IMPORTED_SONAME libranklap-caliper.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${caliper_INCLUDE_DIR}")
  if(EXISTS "${caliper_INCLUDE_DIR}/caliper/fortran")
    set_property(TARGET caliper APPEND PROPERTY
      INTERFACE_INCLUDE_DIRECTORIES "${caliper_INCLUDE_DIR}/caliper/fortran")
  endif()
  # Caliper's target brings Adiak with it, and projects rely on that.
  if(NOT CMAKE_VERSION VERSION_LESS 3.12)
    set_property(TARGET caliper PROPERTY INTERFACE_LINK_LIBRARIES
      "$<TARGET_NAME_IF_EXISTS:adiak::adiak>")
  endif()
  # The MPI wrappers see calls only if the library comes before MPI's. Link options come before all
  # libraries, in whatever order the project lists those. HOST_LINK would split them at a comma.
  if(NOT CMAKE_VERSION VERSION_LESS 3.18)
    set(_caliper_library "${_caliper_prefix}/lib/libcaliper.so")
    set_property(TARGET caliper PROPERTY INTERFACE_LINK_OPTIONS
      "$<HOST_LINK:LINKER:SHELL:--push-state --no-as-needed \"${_caliper_library}\" --pop-state>")
    unset(_caliper_library)
  endif()
endif()

# Older releases of Caliper kept their MPI functions in a second library.
if(NOT TARGET caliper-mpi)
  add_library(caliper-mpi INTERFACE IMPORTED)
  set_property(TARGET caliper-mpi PROPERTY INTERFACE_LINK_LIBRARIES caliper)
endif()

if(NOT ${CMAKE_FIND_PACKAGE_NAME}_FIND_QUIETLY)
  message(STATUS "ranklap stands in for Caliper: ${_caliper_prefix}")
endif()
unset(_caliper_prefix)
