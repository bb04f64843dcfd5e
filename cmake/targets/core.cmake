# ranklap::annotate and ranklap::ranklap, which need nothing but the C++ library.
#
# The linker flags are given as libraries, not as link options: libraries pass through a static
# library's PRIVATE link whatever policies the user's project sets.

# An executable exports nothing by default, and a plugin would then get a state of its own.
# pkg-config would escape the star, so there the pattern comes from a file.
ranklap_add_target(annotate
  DESCRIPTION "ranklap's annotations alone, for libraries"
  LINK ${CMAKE_DL_LIBS} "-Wl,--export-dynamic-symbol=ranklap_*_v1"
  PKG_CONFIG_CFLAGS "-I\${includedir}"
  PKG_CONFIG_LIBS -ldl "-Wl,--export-dynamic-symbol-list=\${srcdir}/exports.list")
target_compile_features(ranklap_annotate INTERFACE cxx_std_17)
target_include_directories(ranklap_annotate INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Annotations refer to the runtime weakly, which alone would not pull it out of a static library.
set(pull_runtime "-Wl,-u,ranklap_attach_v1")
ranklap_add_target(ranklap
  DESCRIPTION "ranklap's annotations and runtime, without MPI"
  DEPENDS annotate
  SOURCES ranklap.cpp
  LINK Threads::Threads ranklap::nvtx_headers ${pull_runtime}
  PKG_CONFIG_NAME ranklap
  PKG_CONFIG_CFLAGS -pthread
  PKG_CONFIG_LIBS -pthread ${pull_runtime})

# A target with the property RANKLAP_HAS_RUNTIME gets the runtime elsewhere and is spared the source.
get_target_property(runtime_source ranklap_ranklap INTERFACE_SOURCES)
set_target_properties(ranklap_ranklap PROPERTIES INTERFACE_SOURCES
  "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:RANKLAP_HAS_RUNTIME>>>:${runtime_source}>")
