if(TARGET ranklap::mpi)
  ranklap_add_program(ocean SOURCES ocean.cpp heat.cpp LINK ranklap::mpi MPI)
  ranklap_add_program(atmosphere SOURCES atmosphere.cpp MPI)

  # The same solver with no trace of ranklap, to measure what the annotations cost.
  ranklap_add_program(ocean_disabled SOURCES ocean.cpp heat.cpp LINK ranklap::annotate MPI)
  target_compile_definitions(ocean_disabled PRIVATE RANKLAP_DISABLE)
endif()
