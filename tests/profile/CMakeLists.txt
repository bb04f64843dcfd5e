ranklap_add_doctest(profile_test NO_TSAN
  SOURCES profile_test.cpp rank_usage_test.cpp samples_test.cpp shorten_test.cpp)

set(command ${PROJECT_SOURCE_DIR}/tools/ranklap)
find_package(nlohmann_json REQUIRED)
ranklap_add_doctest(fields_test LINK nlohmann_json::nlohmann_json NO_TSAN
  SOURCES fields_test.cpp ${command}/input/read_profile.cpp ${command}/input/json_input.cpp)
target_include_directories(fields_test PRIVATE ${command})
target_compile_definitions(fields_test PRIVATE STORED="${PROJECT_SOURCE_DIR}/tests/stored")
