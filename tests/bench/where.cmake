if(TARGET ranklap_command)
  ranklap_add_benchmark(bench_where SOURCES where.cpp
    LINK ranklap_headers nlohmann_json::nlohmann_json MPI::MPI_CXX)
  target_compile_definitions(bench_where PRIVATE
    RANKLAP_COMMAND="$<TARGET_FILE:ranklap_command>" "LAUNCHER=\"${launcher}\"")
  add_dependencies(bench_where ranklap_command ranklap_preload)
endif()
