find_package(nlohmann_json REQUIRED)
ranklap_add_doctest(output_test SOURCES writers_test.cpp files_test.cpp tables_test.cpp
  secrets_test.cpp NO_TSAN LINK nlohmann_json::nlohmann_json)

ranklap_add_program(outputs SOURCES outputs.cpp LINK ranklap::ranklap)
add_library(dead_file_system MODULE dead_file_system.cpp)
target_link_libraries(dead_file_system PRIVATE ${CMAKE_DL_LIBS})
ranklap_own_target(dead_file_system)
