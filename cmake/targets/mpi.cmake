# The pkg-config file names no MPI: the user's compiler wrapper supplies it.
ranklap_add_target(mpi
  DESCRIPTION "ranklap with one report for an MPI communicator"
  DEPENDS ranklap
  LINK MPI::MPI_CXX)
