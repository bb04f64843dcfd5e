ranklap_add_doctest(reduction_test SOURCES reduction_test.cpp parts_test.cpp NO_TSAN)
