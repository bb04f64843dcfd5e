// One rank of a job that binds the world, for the tests that build a program as a user would.
#include <mpi.h>
#include <ranklap/mpi.hpp>

#include <string>

namespace {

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
  ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  work();
  work();
  MPI_Finalize();
}
