# Programs that know nothing of ranklap.
ranklap_add_program(nvtx_ranges SOURCES nvtx_ranges.cpp LINK ranklap::nvtx_headers Threads::Threads
  ${CMAKE_DL_LIBS})

# The MPI scenarios as a plugin, which Python loads privately, along with MPI.
add_library(mpi_calls_plugin MODULE ../pmpi/mpi_calls.cpp)
target_link_libraries(mpi_calls_plugin PRIVATE ranklap::annotate MPI::MPI_CXX)
ranklap_own_target(mpi_calls_plugin MPI)
