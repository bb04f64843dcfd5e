// One rank of a job whose ranks are built with different releases, so it uses only what ranklap 0.1
// has. With an argument it flushes a manager of those channels twice; without, it binds the world.
#include <mpi.h>
#include <ranklap/mpi.hpp>

#include <string>

namespace {

// Only today's release knows the class of these functions.
struct Model {
  static void step() {
    RANKLAP_FUNCTION();
    solve();
  }
  static void solve() { RANKLAP_FUNCTION(); }
};

void work() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  Model::step();
  RANKLAP_SCOPE("every rank");
  const ranklap::Scope scope{"rank " + std::to_string(rank)};
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc > 1) {
    ranklap::MpiChannelManager manager{MPI_COMM_WORLD, "job"};
    manager.add(argv[1]);
    manager.start();
    for (int flush = 0; flush < 2; ++flush) {
      work();
      manager.collective_flush();
    }
  } else {
    ranklap::bind_communicator(MPI_COMM_WORLD, "job");
    work();
    work();
  }
  MPI_Finalize();
}
