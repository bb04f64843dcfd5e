# Declares ranklap::annotate and ranklap::ranklap, which need nothing but the C++ library.
#
# The linker flags are given as libraries, not as link options: libraries pass through a static
# library's PRIVATE link whatever policies the user's project sets.

# This is pkg-config's form of ranklap::exports. It would escape a star, so the pattern comes from a
# file. Executables and shared objects get the same flag, and older linkers have only one that suits
# both.
if(ranklap_linker_exports_patterns)
  set(export_flag "-Wl,--export-dynamic-symbol-list=\${srcdir}/exports.list")
else()
  set(export_flag -Wl,--export-dynamic)
endif()
ranklap_add_target(annotate
  DESCRIPTION "ranklap's annotations alone, for libraries"
  LINK ${CMAKE_DL_LIBS} ranklap::exports
  PKG_CONFIG_CFLAGS "-I\${includedir}"
  PKG_CONFIG_LIBS -ldl "\${export_flag}")
target_compile_features(ranklap_annotate INTERFACE cxx_std_17)
target_include_directories(ranklap_annotate INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Annotations refer to the runtime weakly, which alone would not pull it out of a static library.
set(pull_runtime "-Wl,-u,ranklap_attach_v1")

# Makes ranklap::<name> link the given libraries, so that its users do not each compile its
# sources. The pkg-config file still lists the sources.
function(ranklap_use_libraries name)
  set_target_properties(ranklap_${name} PROPERTIES
    INTERFACE_SOURCES ""
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

# cmake/find/ranklap.cmake makes ranklap::runtime, as a source or as a library.
ranklap_add_target(ranklap
  DESCRIPTION "ranklap's annotations and runtime, without MPI"
  DEPENDS annotate
  SOURCES ranklap.cpp
  PKG_CONFIG_NAME ranklap
  PKG_CONFIG_CFLAGS -pthread
  PKG_CONFIG_LIBS -pthread ${pull_runtime})
ranklap_use_libraries(ranklap
  ranklap_annotate Threads::Threads ranklap::nvtx_headers ranklap::runtime)
