if(RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES)
  enable_language(C)
  set(CMAKE_C_STANDARD 99)
  set(CMAKE_C_EXTENSIONS OFF)
endif()

# Makes ranklap::<name> link these in place of having its sources compiled by each of its users.
# The pkg-config file still lists the sources.
function(ranklap_use_libraries name)
  set_target_properties(ranklap_${name} PROPERTIES
    INTERFACE_SOURCES ""
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

ranklap_add_target(c
  DESCRIPTION "ranklap for C"
  DEPENDS ranklap
  SOURCES c/managers.cpp c/regions.cpp)
ranklap_use_libraries(c ranklap::c_library)
