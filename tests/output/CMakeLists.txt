find_package(nlohmann_json REQUIRED)
ranklap_add_doctest(output_test SOURCES writers_test.cpp files_test.cpp tables_test.cpp
  secrets_test.cpp NO_TSAN LINK nlohmann_json::nlohmann_json)
