ranklap_add_program(timelines SOURCES timelines.cpp LINK ranklap::mpi MPI ASAN TSAN)
ranklap_add_doctest(timelines_test SOURCES timelines_test.cpp)
