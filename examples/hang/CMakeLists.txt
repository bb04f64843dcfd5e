if(TARGET ranklap::mpi)
  ranklap_add_program(hang SOURCES hang.cpp LINK ranklap::mpi MPI)
endif()
