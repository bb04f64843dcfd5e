ranklap_add_doctest(profile_test SOURCES profile_test.cpp samples_test.cpp shorten_test.cpp NO_TSAN)
