if(TARGET ranklap_python)
  # Python cannot link benchmarked_runtime, but a region that repeats never calls the runtime.
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/bench_python @ONLY CONTENT [[
#!/bin/sh
PYTHONPATH='@PROJECT_BINARY_DIR@/lib/python' exec '@RANKLAP_PYTHON@' '@CMAKE_CURRENT_SOURCE_DIR@/python_regions.py'
]])
  add_custom_target(bench_python
    COMMAND install -D ${CMAKE_CURRENT_BINARY_DIR}/bench_python ${PROJECT_BINARY_DIR}/bin/bench_python)
  add_dependencies(bench_python ranklap_python)
endif()
