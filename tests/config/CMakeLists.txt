ranklap_add_doctest(config_test SOURCES config_test.cpp regex_test.cpp NO_TSAN)
target_compile_definitions(config_test PRIVATE DOCS="${PROJECT_SOURCE_DIR}/docs")
