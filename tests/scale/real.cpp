// The measured flush on the ranks that mpirun starts.
#include <mpi.h>
#include <unistd.h>

#include "measure.hpp"

Heap* current_heap() {
  static thread_local Heap heap;
  return &heap;
}

void pause_rank() { usleep(1000); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  measure_flush();
  MPI_Finalize();
}
