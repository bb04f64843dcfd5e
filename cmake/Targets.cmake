# Declares the targets that users link, so that add_subdirectory, find_package and pkg-config all
# come from one description. docs/development.md lists the arguments.

set(RANKLAP_INSTALL_CMAKEDIR ${CMAKE_INSTALL_DATADIR}/cmake/ranklap)
set(RANKLAP_INSTALL_SRCDIR ${CMAKE_INSTALL_DATADIR}/ranklap/src)
set(RANKLAP_INSTALL_PKGCONFIGDIR ${CMAKE_INSTALL_DATADIR}/pkgconfig)

# Makes the target ranklap_<name>. It is always installed, since the machine that uses the package
# may have libraries that this one lacks. The alias ranklap::<name> exists where it can be used.
function(ranklap_add_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION;PKG_CONFIG_NAME"
    "DEPENDS;LINK;SOURCES;PKG_CONFIG_DEPENDS;PKG_CONFIG_SOURCES;PKG_CONFIG_CFLAGS;PKG_CONFIG_LIBS")
  set(target ranklap_${name})
  add_library(${target} INTERFACE)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} RANKLAP_DEPENDS "${arg_DEPENDS}")
  set_property(GLOBAL APPEND PROPERTY RANKLAP_COMPONENTS ${name})

  set(ranklap_missing "")
  foreach(dependency IN LISTS arg_DEPENDS)
    target_link_libraries(${target} INTERFACE ranklap_${dependency})
    if(NOT TARGET ranklap::${dependency})
      set(ranklap_missing "it needs ranklap::${dependency}")
    endif()
  endforeach()
  target_link_libraries(${target} INTERFACE ${arg_LINK})
  foreach(source IN LISTS arg_SOURCES)
    target_sources(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/${source}>
      $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${RANKLAP_INSTALL_SRCDIR}/${source}>)
  endforeach()

  if(NOT ranklap_missing)
    include(${PROJECT_SOURCE_DIR}/cmake/find/${name}.cmake OPTIONAL)
  endif()
  if(ranklap_missing)
    message(STATUS "ranklap: no ranklap::${name} in this build: ${ranklap_missing}")
  else()
    add_library(ranklap::${name} ALIAS ${target})
  endif()

  if(RANKLAP_INSTALL)
    install(TARGETS ${target} EXPORT ranklap-${name})
    install(EXPORT ranklap-${name} NAMESPACE ranklap::
      FILE ${name}.cmake DESTINATION ${RANKLAP_INSTALL_CMAKEDIR}/targets)
    ranklap_install_pkg_config()
  endif()
endfunction()

# Installs the pkg-config file for ranklap_add_target, whose variables it reads. Paths are relative
# to the file itself, so that the package can be moved.
function(ranklap_install_pkg_config)
  set(pc_name ranklap-${name})
  if(arg_PKG_CONFIG_NAME)
    set(pc_name ${arg_PKG_CONFIG_NAME})
  endif()
  set(pc_requires "")
  set(pc_sources ${arg_SOURCES} ${arg_PKG_CONFIG_SOURCES})
  list(TRANSFORM pc_sources PREPEND "\${srcdir}/")
  foreach(dependency IN LISTS arg_DEPENDS arg_PKG_CONFIG_DEPENDS)
    get_target_property(required ranklap_${dependency} RANKLAP_PC_NAME)
    get_target_property(inherited ranklap_${dependency} RANKLAP_PC_SOURCES)
    list(APPEND pc_requires ${required})
    list(APPEND pc_sources ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES pc_sources)
  set_target_properties(${target} PROPERTIES
    RANKLAP_PC_NAME ${pc_name} RANKLAP_PC_SOURCES "${pc_sources}")

  list(JOIN pc_requires ", " pc_requires)
  list(JOIN pc_sources " " pc_sources)
  list(JOIN arg_PKG_CONFIG_CFLAGS " " pc_cflags)
  list(JOIN arg_PKG_CONFIG_LIBS " " pc_libs)
  set(pc_folder ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig)
  file(RELATIVE_PATH pc_includedir ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/ranklap.pc.in pkgconfig/${pc_name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pkgconfig/${pc_name}.pc
    DESTINATION ${RANKLAP_INSTALL_PKGCONFIGDIR})
endfunction()
