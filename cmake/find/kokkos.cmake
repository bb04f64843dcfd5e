# ranklap::kokkos_library is the project's Kokkos. Looking for one can change how the whole project
# is compiled, so that is done only when asked. If none is known yet, the target is empty, and the
# program has to link Kokkos itself.
if("kokkos" IN_LIST ranklap_FIND_COMPONENTS OR RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES)
  if(NOT TARGET Kokkos::kokkos)
    find_package(Kokkos QUIET)
  endif()
  if(NOT TARGET Kokkos::kokkos)
    set(ranklap_missing "Kokkos was not found. Install it, or set Kokkos_ROOT")
  endif()
endif()

if(NOT TARGET ranklap::kokkos_library)
  add_library(ranklap::kokkos_library INTERFACE IMPORTED)
  if(Kokkos_INCLUDE_DIRS AND Kokkos_LIBRARIES)
    # This Kokkos is from Trilinos. Debian's Kokkos::kokkos names a folder that does not exist.
    target_include_directories(ranklap::kokkos_library INTERFACE ${Kokkos_INCLUDE_DIRS})
    target_link_libraries(ranklap::kokkos_library INTERFACE ${Kokkos_LIBRARIES})
  elseif(TARGET Kokkos::kokkos)
    target_link_libraries(ranklap::kokkos_library INTERFACE Kokkos::kokkos)
  endif()
endif()
