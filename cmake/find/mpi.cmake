# MPI::MPI_CXX is MPI as a C++ compiler sees it; ranklap calls only its C interface.
if(NOT TARGET MPI::MPI_CXX)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(NOT TARGET MPI::MPI_CXX)
  set(ranklap_missing "MPI was not found. Load or install one, or set MPI_CXX_COMPILER")
endif()
