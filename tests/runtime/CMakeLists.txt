# These two use ranklap header-only, and look inside the runtime.
ranklap_add_doctest(recording_test SOURCES recording_test.cpp)

find_package(OpenMP REQUIRED COMPONENTS CXX)
ranklap_add_program(serial SOURCES serial.cpp LINK ranklap_headers OpenMP::OpenMP_CXX TSAN)
# The cases that run under ThreadSanitizer use only the public interface, so that build links
# libranklap and does not compile the runtime again.
if(RANKLAP_VARIANT STREQUAL "tsan")
  target_link_libraries(serial PRIVATE ranklap::ranklap)
endif()
ranklap_add_program(memory_cases SOURCES memory_cases.cpp LINK ranklap::mpi MPI ASAN TSAN)
# No case that runs under a sanitizer calls Caliper's functions, so those builds leave them out.
if(NOT RANKLAP_VARIANT MATCHES "san$")
  target_link_libraries(memory_cases PRIVATE ranklap::caliper)
  target_compile_definitions(memory_cases PRIVATE WITH_CALIPER)
endif()
ranklap_add_program(new_metrics SOURCES new_metrics.cpp LINK ranklap::mpi MPI)

ranklap_add_program(outcomes SOURCES outcomes.cpp LINK ranklap::ranklap)
ranklap_add_program(soak SOURCES soak.cpp LINK ranklap::ranklap)
ranklap_add_program(soak_disabled SOURCES soak.cpp LINK ranklap::annotate Threads::Threads)
target_compile_definitions(soak_disabled PRIVATE RANKLAP_DISABLE)
add_library(slow_file_system MODULE slow_file_system.cpp)
ranklap_own_target(slow_file_system)
add_library(descriptor_taken_over MODULE descriptor_taken_over.cpp)
ranklap_own_target(descriptor_taken_over)

ranklap_add_program(habits SOURCES habits.cpp LINK ranklap::ranklap)
ranklap_add_program(habits_plain SOURCES habits.cpp LINK ranklap::annotate Threads::Threads)
target_compile_definitions(habits_plain PRIVATE RANKLAP_DISABLE)
ranklap_add_program(checkpoint SOURCES checkpoint.cpp MPI)
add_library(spinning_allocator MODULE spinning_allocator.c)
ranklap_own_target(spinning_allocator)
