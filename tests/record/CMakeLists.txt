ranklap_add_program(clock_check SOURCES clock_check.cpp LINK ranklap_headers)
ranklap_add_doctest(sampler_test SOURCES sampler_test.cpp names_test.cpp NO_TSAN)
