# One program twice: linked with the wrappers, and with no runtime at all for `ranklap run`.
ranklap_add_program(mpi_calls SOURCES mpi_calls.cpp LINK ranklap_prebuilt_pmpi MPI ASAN HAS_RUNTIME)
target_compile_definitions(mpi_calls PRIVATE MPI_CALLS_MAY_BIND)
ranklap_add_program(mpi_calls_plain SOURCES mpi_calls.cpp LINK ranklap::annotate MPI)
