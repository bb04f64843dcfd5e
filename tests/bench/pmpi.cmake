# It includes the wrappers itself, so that they are optimised.
if(TARGET ranklap::pmpi)
  ranklap_add_benchmark(bench_pmpi SOURCES pmpi.cpp LINK benchmarked_runtime MPI::MPI_CXX)
endif()
