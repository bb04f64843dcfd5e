add_library(ranklap_preload MODULE preload.cpp)
set_target_properties(ranklap_preload PROPERTIES
  OUTPUT_NAME ranklap-preload
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The library holds the runtime itself, so that this one file is all that `ranklap run` needs.
target_link_libraries(ranklap_preload PRIVATE ranklap::annotate ranklap_runtime_object)
target_compile_definitions(ranklap_preload PRIVATE RANKLAP_SEPARATE_RUNTIME)
target_link_options(ranklap_preload PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
ranklap_own_target(ranklap_preload MPI)

if(TARGET ranklap::mpi)
  include(${PROJECT_SOURCE_DIR}/cmake/LateMpi.cmake)
  ranklap_compile_for_late_mpi(ranklap_preload)
  target_compile_definitions(ranklap_preload PRIVATE RANKLAP_PRELOAD_HAS_MPI)
endif()

if(RANKLAP_INSTALL)
  install(TARGETS ranklap_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
