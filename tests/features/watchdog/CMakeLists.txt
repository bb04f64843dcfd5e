ranklap_add_program(waiting_ranks SOURCES waiting_ranks.cpp MPI)

add_library(preempted_watchdog MODULE preempted_watchdog.cpp)
target_link_libraries(preempted_watchdog PRIVATE ${CMAKE_DL_LIBS})
ranklap_own_target(preempted_watchdog)

ranklap_add_program(beating SOURCES beating.cpp LINK ranklap_prebuilt_pmpi MPI ASAN TSAN)
add_library(counted_syncs MODULE counted_syncs.cpp)
target_link_libraries(counted_syncs PRIVATE ${CMAKE_DL_LIBS})
ranklap_own_target(counted_syncs)
ranklap_add_doctest(heartbeat_test SOURCES heartbeat_test.cpp NO_TSAN)

ranklap_add_program(dying_ranks SOURCES dying_ranks.cpp LINK Threads::Threads MPI)
target_compile_options(dying_ranks PRIVATE -g -O0)

# A test compiles this itself. The target gives clang-tidy its flags.
add_library(four_waits OBJECT EXCLUDE_FROM_ALL four_waits.c)
target_link_libraries(four_waits PRIVATE MPI::MPI_CXX)
target_compile_definitions(four_waits PRIVATE _DEFAULT_SOURCE)
