ranklap_add_benchmark(bench_trace SOURCES trace.cpp LINK benchmarked_runtime)
