# Each file of src/bridges/ gives a target for programs whose library is static, and a small library
# that `ranklap run` preloads if the option profile.NAME is set.
if(TARGET ranklap_preload)
  add_library(ranklap_bridge_look_up OBJECT EXCLUDE_FROM_ALL tools/preload/bridge_look_up.cpp)
  target_link_libraries(ranklap_bridge_look_up PUBLIC ranklap::annotate)
  target_compile_definitions(ranklap_bridge_look_up PUBLIC RANKLAP_DETAIL_PRELOADED)
  # A preloaded library is there from the start, so it may use the cheaper thread-local storage.
  target_compile_options(ranklap_bridge_look_up
    PUBLIC -O2 -fPIC -fno-exceptions -fvisibility=hidden -ftls-model=initial-exec)
  target_link_options(ranklap_bridge_look_up PUBLIC LINKER:--as-needed,-z,now)
  ranklap_own_target(ranklap_bridge_look_up)
endif()

foreach(bridge gptl drhook esmf petsc)
  set(source ${PROJECT_SOURCE_DIR}/src/bridges/${bridge}.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX MATCHALL "\nRANKLAP_DETAIL_BRIDGED[A-Z_]*\\([ \n]*[A-Za-z0-9_]+" wraps "${text}")
  list(TRANSFORM wraps REPLACE ".*\\([ \n]*" ",--wrap=")
  string(CONCAT flags -Wl,-u,ranklap_${bridge}_v1 ${wraps})
  ranklap_add_target(${bridge}
    DESCRIPTION "ranklap with the timers of a static library: profile.${bridge}"
    DEPENDS ranklap
    SOURCES bridges/${bridge}.cpp
    LINK ${flags}
    PKG_CONFIG_LIBS ${flags})

  if(TARGET ranklap_preload)
    add_library(ranklap_bridge_${bridge} MODULE ${source})
    set_target_properties(ranklap_bridge_${bridge} PROPERTIES OUTPUT_NAME ranklap-bridge-${bridge})
    target_link_libraries(ranklap_bridge_${bridge} PRIVATE ranklap_bridge_look_up)
    ranklap_own_target(ranklap_bridge_${bridge} MPI)
    add_dependencies(ranklap_preload ranklap_bridge_${bridge})
    if(RANKLAP_INSTALL)
      install(TARGETS ranklap_bridge_${bridge} DESTINATION ${CMAKE_INSTALL_LIBDIR})
    endif()
  endif()
endforeach()
