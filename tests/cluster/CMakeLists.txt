# Only `tools/dev cluster` builds these, and runs the tests of this folder.
ranklap_add_program(cluster_ocean SOURCES ocean.cpp LINK ranklap::mpi MPI)
set_target_properties(cluster_ocean PROPERTIES EXCLUDE_FROM_ALL TRUE)

add_library(skip_ucx_disconnect MODULE EXCLUDE_FROM_ALL skip_ucx_disconnect.cpp)
ranklap_own_target(skip_ucx_disconnect MPI)
if(TARGET cluster_ocean)
  add_dependencies(cluster_ocean skip_ucx_disconnect)
endif()
