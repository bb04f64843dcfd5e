include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

if(NOT TARGET ranklap_caliper_library)
  ranklap_add_library(caliper caliper/controllers.cpp caliper/managers.cpp caliper/settings.cpp
    FAST caliper/regions.cpp)
  if(TARGET ranklap_prebuilt_pmpi) # Only ranklap's own build has it.
    ranklap_link_runtime(ranklap_caliper_library ranklap_prebuilt_pmpi)
  else()
    ranklap_link_runtime(ranklap_caliper_library ranklap::pmpi)
  endif()
endif()

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET ranklap_caliper_mod_library)
  ranklap_add_module(caliper_mod caliper_mod.f90 caliper)
  if(TARGET ranklap::pmpi)
    # This repeats ranklap::pmpi's link option, which a PRIVATE link drops under old policies.
    target_link_options(ranklap_caliper_mod_library INTERFACE LINKER:--no-as-needed)
  endif()
endif()
