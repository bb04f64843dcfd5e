# Installs the headers, the shipped sources and the files for find_package, and sets up CPack.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY src/ DESTINATION ${RANKLAP_INSTALL_SRCDIR})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

get_property(components GLOBAL PROPERTY RANKLAP_COMPONENTS)
set(component_loads "")
foreach(component IN LISTS components)
  get_target_property(depends ranklap_${component} RANKLAP_DEPENDS)
  string(JOIN " " arguments ${component} ${depends})
  string(APPEND component_loads "ranklap_load_component(${arguments})\n")
endforeach()
list(JOIN components ", " components)
file(RELATIVE_PATH libraries_from_package
  ${CMAKE_INSTALL_FULL_DATADIR}/cmake/ranklap ${CMAKE_INSTALL_FULL_LIBDIR})
set(library_has_nvtx FALSE)
if(RANKLAP_NVTX_INCLUDE_DIR)
  set(library_has_nvtx TRUE)
endif()
configure_file(cmake/ranklap-config.cmake.in package/ranklap-config.cmake @ONLY)
write_basic_package_version_file(package/ranklap-config-version.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES
  ${PROJECT_BINARY_DIR}/package/ranklap-config.cmake
  ${PROJECT_BINARY_DIR}/package/ranklap-config-version.cmake
  cmake/RequireCxx.cmake
  cmake/Tools.cmake
  DESTINATION ${RANKLAP_INSTALL_CMAKEDIR})
install(DIRECTORY cmake/find DESTINATION ${RANKLAP_INSTALL_CMAKEDIR})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /\\.git/ "^${PROJECT_SOURCE_DIR}/build" /node_modules/ /__pycache__/)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
