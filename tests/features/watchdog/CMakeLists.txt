ranklap_add_program(waiting_ranks SOURCES waiting_ranks.cpp MPI)

add_library(preempted_watchdog MODULE preempted_watchdog.cpp)
target_link_libraries(preempted_watchdog PRIVATE ${CMAKE_DL_LIBS})
ranklap_own_target(preempted_watchdog)
