# Every source here is part of the command, so a new verb is just a new file.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ranklap_command ${sources})
# Compiled as one file, the sources take a third of the time, since they share most templates. So
# names in unnamed namespaces must differ between files. A source with flags of its own stays apart.
set_target_properties(ranklap_command PROPERTIES
  OUTPUT_NAME ranklap UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# This one follows every change to the runtime.
set_source_files_properties(vocabulary.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS RANKLAP_COMMAND_VERSION="${PROJECT_VERSION}")
# Without optimisation the reader runs twenty times slower, which slows the tests of large inputs.
set_source_files_properties(input/json_input.cpp input/read_profile.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)
include(page/embed.cmake)

# The object library gives clang-tidy and editors the flags of each source.
add_library(command_sources OBJECT EXCLUDE_FROM_ALL ${sources})
foreach(target ranklap_command command_sources)
  # The command links no runtime: it only reads profiles, and must never record one of its own.
  target_link_libraries(${target} PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json
    ${RANKLAP_DW_LIBRARY} ${RANKLAP_ELF_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include . ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${RANKLAP_DW_INCLUDE_DIR})
  ranklap_own_target(${target})
endforeach()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  target_link_libraries(ranklap_command PRIVATE stdc++fs) # GCC 8's <filesystem>
endif()

if(RANKLAP_INSTALL)
  install(TARGETS ranklap_command)
endif()
