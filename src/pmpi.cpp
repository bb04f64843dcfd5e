#include <ranklap/sources/mpi/wrappers.hpp>  // Puts the MPI wrappers into the program.
