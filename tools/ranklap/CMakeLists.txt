# Every source here is part of the command, so a new verb is just a new file.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ranklap_command ${sources})
set_target_properties(ranklap_command PROPERTIES OUTPUT_NAME ranklap)
# The command links no runtime: it only reads profiles, and must never record one of its own.
target_include_directories(ranklap_command PRIVATE ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(ranklap_command PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json
  ${RANKLAP_DW_LIBRARY} ${RANKLAP_ELF_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  target_link_libraries(ranklap_command PRIVATE stdc++fs) # This is GCC 8's <filesystem>.
endif()
target_include_directories(ranklap_command SYSTEM PRIVATE ${RANKLAP_DW_INCLUDE_DIR})
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS RANKLAP_COMMAND_VERSION="${PROJECT_VERSION}")
# Without optimisation the reader runs twenty times slower, which slows the tests of large inputs.
set_source_files_properties(input/json_input.cpp input/read_profile.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)
include(page/embed.cmake)
target_include_directories(ranklap_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
ranklap_own_target(ranklap_command)

if(RANKLAP_INSTALL)
  install(TARGETS ranklap_command)
endif()
