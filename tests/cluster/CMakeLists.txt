# Only `tools/dev cluster` builds these, and runs the tests of this folder.
ranklap_add_program(cluster_ocean SOURCES ocean.cpp LINK ranklap::mpi MPI)
set_target_properties(cluster_ocean PROPERTIES EXCLUDE_FROM_ALL TRUE)
