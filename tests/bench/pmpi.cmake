# It includes the wrappers itself, so that the runtime is compiled once.
if(TARGET ranklap::pmpi)
  ranklap_add_benchmark(bench_pmpi SOURCES pmpi.cpp LINK ranklap::mpi HAS_RUNTIME)
endif()
