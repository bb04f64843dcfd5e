# ranklap's own programs in Fortran, and libcaliper's module, are built where there is a compiler.
if(RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES OR RANKLAP_BUILD_TOOLS)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  endif()
endif()

set(caliper_sources
  caliper/controllers.cpp caliper/managers.cpp caliper/regions.cpp caliper/settings.cpp)
# A program may call nothing of Caliper's, and still be run with CALI_CONFIG=mpi-report.
set(pull_caliper "-Wl,-u,ranklap_caliper_v1")
ranklap_add_target(caliper
  DESCRIPTION "ranklap behind Caliper's headers and CALI_CONFIG"
  DEPENDS ranklap
  LINK $<TARGET_NAME_IF_EXISTS:ranklap::caliper_mod_library> ranklap::caliper_library ${pull_caliper}
  PKG_CONFIG_DEPENDS pmpi
  PKG_CONFIG_SOURCES ${caliper_sources}
  PKG_CONFIG_CFLAGS "-I\${includedir}/ranklap/compat"
  PKG_CONFIG_LIBS ${pull_caliper})
target_include_directories(ranklap_caliper INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/ranklap/compat>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/ranklap/compat>)
