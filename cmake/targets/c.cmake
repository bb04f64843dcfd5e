if(RANKLAP_TESTING OR RANKLAP_BUILD_EXAMPLES)
  enable_language(C)
  set(CMAKE_C_STANDARD 99)
  set(CMAKE_C_EXTENSIONS OFF)
endif()

ranklap_add_target(c
  DESCRIPTION "ranklap for C"
  DEPENDS ranklap
  SOURCES c/managers.cpp c/regions.cpp)
ranklap_use_libraries(c ranklap::c_library)
