ranklap_add_program(scale_real SOURCES real.cpp measure.cpp
  LINK ranklap_headers MPI::MPI_CXX)

find_path(SMPI_INCLUDE_DIR smpi.h PATH_SUFFIXES smpi)
find_library(SIMGRID_LIBRARY simgrid)
if(SMPI_INCLUDE_DIR AND SIMGRID_LIBRARY)
  ranklap_add_program(scale_simulated SOURCES simulated.cpp measure.cpp LINK ranklap_headers ${SIMGRID_LIBRARY})
  target_include_directories(scale_simulated SYSTEM PRIVATE ${SMPI_INCLUDE_DIR})
  target_compile_options(scale_simulated PRIVATE -O1)
endif()
