if(RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES)
  enable_language(C)
  set(CMAKE_C_STANDARD 99)
  set(CMAKE_C_EXTENSIONS OFF)
endif()

ranklap_add_target(c
  DESCRIPTION "ranklap for C"
  DEPENDS ranklap
  LINK ranklap::c_library
  PKG_CONFIG_SOURCES c/managers.cpp c/regions.cpp)
