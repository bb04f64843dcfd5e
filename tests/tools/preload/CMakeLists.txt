# Programs that know nothing of ranklap.
if(RANKLAP_NVTX_INCLUDE_DIR)
  ranklap_add_program(nvtx_ranges SOURCES nvtx_ranges.cpp
    LINK ranklap::nvtx_headers Threads::Threads ${CMAKE_DL_LIBS})
endif()

# A test compiles this itself. The target gives clang-tidy its flags.
add_library(unwinding_job OBJECT EXCLUDE_FROM_ALL unwinding_job.cpp)
target_link_libraries(unwinding_job PRIVATE MPI::MPI_CXX)
