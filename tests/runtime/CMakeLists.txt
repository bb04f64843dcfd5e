ranklap_add_doctest(recording_test SOURCES recording_test.cpp HAS_RUNTIME)

find_package(OpenMP REQUIRED COMPONENTS CXX)
ranklap_add_program(serial SOURCES serial.cpp LINK ranklap::ranklap OpenMP::OpenMP_CXX TSAN HAS_RUNTIME)
