find_package(OpenMP REQUIRED COMPONENTS CXX)
ranklap_add_benchmark(bench_options SOURCES options.cpp LINK benchmarked_runtime OpenMP::OpenMP_CXX)
