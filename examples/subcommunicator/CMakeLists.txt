if(TARGET ranklap::mpi)
  ranklap_add_program(subcommunicator SOURCES subcommunicator.cpp LINK ranklap::mpi MPI)
endif()
