# Every source here is part of the command, so a new verb is just a new file.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ranklap_command ${sources})
set_target_properties(ranklap_command PROPERTIES OUTPUT_NAME ranklap)
# The headers alone: the command reads profiles, and must never start a runtime of its own.
target_include_directories(ranklap_command PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ranklap_command PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS RANKLAP_COMMAND_VERSION="${PROJECT_VERSION}")
ranklap_own_target(ranklap_command)

if(RANKLAP_INSTALL)
  install(TARGETS ranklap_command)
endif()
