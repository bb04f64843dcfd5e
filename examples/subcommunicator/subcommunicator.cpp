// Channels chosen by the program, and one report for each half of the job. The halves flush
// independently: neither waits for the other.
//
//   mpirun -n 4 ./subcommunicator
//   mpirun -n 4 ./subcommunicator 'runtime-profile(output=%name%.json)'
#include <mpi.h>
#include <ranklap/mpi.hpp>

#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

namespace {

void fill_and_sort(std::vector<unsigned>& values, std::mt19937& random) {
  {
    RANKLAP_SCOPE("fill");
    std::generate(values.begin(), values.end(), [&] { return static_cast<unsigned>(random()); });
  }
  RANKLAP_SCOPE("sort");
  std::sort(values.begin(), values.end());
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const bool even = rank % 2 == 0;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, even ? 0 : 1, rank, &half);

  ranklap::MpiChannelManager channels{half, even ? "even" : "odd"};  // Collective over `half`.
  if (auto added = channels.add(argc > 1 ? argv[1] : "runtime-report"); !added) {
    std::cerr << added.message() << '\n';
  }

  std::vector<unsigned> values(50000);
  std::mt19937 random(static_cast<unsigned>(rank));
  fill_and_sort(values, random);  // A warm-up, which the report leaves out.

  channels.start();
  for (int round = 0; round < (even ? 2 : 3); ++round) fill_and_sort(values, random);
  channels.stop();
  channels.collective_flush();

  MPI_Comm_free(&half);
  MPI_Finalize();
}
