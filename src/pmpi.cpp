#include <ranklap/mpi/wrappers.hpp>  // Puts the MPI wrappers into the program.
