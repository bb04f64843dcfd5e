# Builds as-caliper/, which stands in for Caliper's installation.
if(RANKLAP_BUILD_TOOLS AND TARGET ranklap_runtime_object)
  add_subdirectory(tools/as_caliper)
endif()
