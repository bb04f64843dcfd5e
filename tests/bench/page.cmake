if(TARGET ranklap_command)
  ranklap_add_benchmark(bench_page SOURCES page.cpp LINK ranklap_headers)
  target_compile_definitions(bench_page PRIVATE RANKLAP_COMMAND="$<TARGET_FILE:ranklap_command>"
    BROWSER_SCRIPT="${CMAKE_CURRENT_LIST_DIR}/page.js")
  add_dependencies(bench_page ranklap_command)
endif()
