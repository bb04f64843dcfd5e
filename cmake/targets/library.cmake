# Builds libranklap, the compiled runtime. Its object file also goes into the preload library.
if(NOT TARGET ranklap::ranklap)
  return()
endif()

add_library(ranklap_runtime_object OBJECT EXCLUDE_FROM_ALL src/ranklap.cpp)
target_link_libraries(ranklap_runtime_object
  PRIVATE ranklap_annotate ranklap::nvtx_headers PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ranklap_runtime_object PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(ranklap_library SHARED)
target_link_libraries(ranklap_library PRIVATE ranklap_runtime_object)
# Binding a call at its first use would take kilobytes of a stack that may be nearly full.
target_link_options(ranklap_library PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/library.map LINKER:-z,now)
set_target_properties(ranklap_library PROPERTIES
  OUTPUT_NAME ranklap
  SOVERSION 2 # This is table_version, so a program never loads a runtime that refuses it.
  LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/library.map)
if(PROJECT_IS_TOP_LEVEL)
  ranklap_own_target(ranklap_runtime_object)
  ranklap_own_target(ranklap_library)
endif()
if(NOT RANKLAP_BUILD_LIBRARY)
  set_target_properties(ranklap_library PROPERTIES EXCLUDE_FROM_ALL TRUE)
endif()

if(RANKLAP_INSTALL AND RANKLAP_BUILD_LIBRARY)
  # The library is optional because the headers may be installed without building anything.
  install(TARGETS ranklap_library LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} OPTIONAL)
  file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
  configure_file(cmake/ranklap-prebuilt.pc.in pkgconfig/ranklap-prebuilt.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/ranklap-prebuilt.pc
    DESTINATION ${RANKLAP_INSTALL_PKGCONFIGDIR})
endif()
