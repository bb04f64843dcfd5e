ranklap_add_benchmark(bench_trace SOURCES trace.cpp LINK ranklap::ranklap HAS_RUNTIME)
