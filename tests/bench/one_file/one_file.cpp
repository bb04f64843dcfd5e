// `bench` times the build of this program, which uses each part of the C++ interface once.
#include <ranklap/mpi.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  ranklap::bind_communicator(MPI_COMM_WORLD, "solver");
  ranklap::metadata("steps", 10);
  ranklap::MpiChannelManager channels{MPI_COMM_WORLD};
  channels.add("runtime-report");
  channels.start();
  for (int step = 0; step < 10; ++step) {
    RANKLAP_ITERATION("step", step);
    RANKLAP_SCOPE("wait");
    MPI_Barrier(MPI_COMM_WORLD);
  }
  channels.collective_flush();
  return MPI_Finalize();
}
