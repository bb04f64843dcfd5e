ranklap_add_program(timelines SOURCES timelines.cpp LINK ranklap::mpi MPI ASAN TSAN)
ranklap_add_doctest(timelines_test SOURCES timelines_test.cpp)
ranklap_add_program(waiting_ranks SOURCES waiting_ranks.cpp MPI)

add_library(preempted_watchdog MODULE preempted_watchdog.cpp)
target_link_libraries(preempted_watchdog PRIVATE ${CMAKE_DL_LIBS})
ranklap_own_target(preempted_watchdog)
