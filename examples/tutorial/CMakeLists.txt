if(TARGET ranklap::mpi)
  ranklap_add_program(stars SOURCES stars.cpp LINK MPI::MPI_CXX)
endif()
