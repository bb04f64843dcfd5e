# Only a program that calls caliper_mod pulls in Caliper's library, and so reads CALI_CONFIG.
ranklap_add_target(fortran
  DESCRIPTION "ranklap for Fortran"
  DEPENDS c
  LINK ranklap::fortran_library ranklap::caliper_mod_library
  PKG_CONFIG_DEPENDS pmpi
  PKG_CONFIG_SOURCES fortran/ranklap.F90 fortran/caliper_mod.f90 ${caliper_sources})

# Turns on the warnings for ranklap's own Fortran.
function(ranklap_own_fortran)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2008;-Wall;-Wextra;-fimplicit-none>")
  endforeach()
endfunction()

if(RANKLAP_TESTING AND TARGET ranklap::fortran)
  ranklap_own_fortran(ranklap_fortran_library ranklap_caliper_mod_library)
endif()
