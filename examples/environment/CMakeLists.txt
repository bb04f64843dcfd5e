if(TARGET ranklap::mpi)
  ranklap_add_program(environment SOURCES environment.cpp LINK ranklap::mpi MPI)
endif()
