# It links no runtime, since the tests start it with `ranklap run`.
ranklap_add_program(stuck_jobs SOURCES stuck_jobs.cpp LINK ranklap::annotate Threads::Threads MPI)
target_compile_options(stuck_jobs PRIVATE -g)
ranklap_add_program(mistakes SOURCES mistakes.cpp LINK MPI)
target_compile_options(mistakes PRIVATE -g)

add_library(slow_files MODULE slow_files.cpp)
ranklap_own_target(slow_files)

ranklap_add_program(running_jobs SOURCES running_jobs.cpp MPI)
target_compile_options(running_jobs PRIVATE -g)

# Tests compile these themselves. The target gives clang-tidy their flags.
add_library(jobs_in_libraries OBJECT EXCLUDE_FROM_ALL history_file.c in_libraries.c libraries.c)
target_link_libraries(jobs_in_libraries PRIVATE MPI::MPI_CXX)
target_compile_definitions(jobs_in_libraries PRIVATE _DEFAULT_SOURCE)
