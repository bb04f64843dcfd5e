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

# The library is compiled for MPI but not linked with it. For that, late_mpi.hpp needs the name of
# each PMPI function that the headers use.
if(TARGET ranklap::mpi)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/ranklap/mpi/*.hpp
    ${PROJECT_SOURCE_DIR}/src/pmpi/*.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(names "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "PMPI_[A-Z][a-z0-9_]+" found "${text}")
    list(APPEND names ${found})
  endforeach()
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  list(TRANSFORM names REPLACE "(.+)" "#ifndef \\1\n#define \\1 RANKLAP_LATE(\\1)\n#endif\n")
  list(JOIN names "" definitions)
  file(CONFIGURE OUTPUT late_mpi_names.inc CONTENT "@definitions@" @ONLY)

  target_include_directories(ranklap_preload SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
    $<TARGET_PROPERTY:MPI::MPI_CXX,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(ranklap_preload PRIVATE
    RANKLAP_PRELOAD_HAS_MPI OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()

if(RANKLAP_INSTALL)
  install(TARGETS ranklap_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
