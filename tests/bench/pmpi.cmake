# RANKLAP_HAS_RUNTIME, because the wrappers' own source holds the runtime.
if(TARGET ranklap::pmpi)
  ranklap_add_benchmark(bench_pmpi SOURCES pmpi.cpp LINK ranklap::pmpi HAS_RUNTIME)
endif()
