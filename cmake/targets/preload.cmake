# Builds the library that `ranklap run` preloads.
if(RANKLAP_BUILD_TOOLS)
  add_subdirectory(tools/preload)
endif()

if(TARGET ranklap_command)
  file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_source_files_properties(tools/ranklap/verbs/run.cpp TARGET_DIRECTORY ranklap_command
    PROPERTIES COMPILE_DEFINITIONS RANKLAP_LIBRARIES_FROM_COMMAND="${libraries_from_command}")
endif()
