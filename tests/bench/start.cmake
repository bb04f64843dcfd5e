if(TARGET ranklap_preload)
  # A site installs an optimised library, and this build's is not.
  set(release ${PROJECT_BINARY_DIR}/../release)
  add_custom_target(released_preload
    COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${release} -DCMAKE_BUILD_TYPE=Release
      -DMPI_EXECUTABLE_SUFFIX=${MPI_EXECUTABLE_SUFFIX} --log-level=ERROR
    COMMAND ${CMAKE_COMMAND} --build ${release} --target ranklap_preload)
  ranklap_add_benchmark(bench_start SOURCES start.cpp LINK ranklap_headers)
  target_compile_definitions(bench_start PRIVATE
    PRELOAD_LIBRARY="${release}/lib/libranklap-preload.so")
  add_dependencies(bench_start released_preload)
endif()
