ranklap_add_doctest(config_test SOURCES config_test.cpp NO_TSAN)
