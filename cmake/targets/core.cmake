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

# cmake/find/ranklap.cmake makes ranklap::runtime, as a static or a shared library. Annotations
# refer to the runtime weakly, which alone would not pull it out of a static one.
ranklap_add_target(ranklap
  DESCRIPTION "ranklap's annotations and runtime, without MPI"
  DEPENDS annotate
  LINK Threads::Threads ranklap::nvtx_headers ranklap::runtime
  PKG_CONFIG_NAME ranklap
  PKG_CONFIG_SOURCES ranklap.cpp
  PKG_CONFIG_CFLAGS -pthread
  PKG_CONFIG_LIBS -pthread -Wl,-u,ranklap_attach_v1)
