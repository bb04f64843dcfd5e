// An MPI program that measures nothing until the environment asks.
//
//   RANKLAP_CONFIG=runtime-report mpirun -n 2 ./environment
//   RANKLAP_CONFIG='runtime-report,aggregate_across_ranks=false,output=report_%mpi.rank%.txt' ...
#include <mpi.h>
#include <ranklap/mpi.hpp>

#include <cstdio>
#include <string>

namespace {

constexpr int intervals = 2000000;

// This rank's share of the integral of 4 / (1 + x^2) from 0 to 1.
double integrate(int rank, int size) {
  RANKLAP_FUNCTION();
  double sum = 0;
  for (int i = rank; i < intervals; i += size) {
    const double x = (i + 0.5) / intervals;
    sum += 4 / (1 + x * x);
  }
  return sum / intervals;
}

double add_up(double share) {
  RANKLAP_FUNCTION();
  MPI_Allreduce(MPI_IN_PLACE, &share, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return share;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  // Says which ranks share one report. It is written inside MPI_Finalize.
  ranklap::bind_communicator(MPI_COMM_WORLD, "pi");
  ranklap::metadata("intervals", std::to_string(intervals));

  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const double pi = add_up(integrate(rank, size));
  if (rank == 0) std::printf("pi is about %.8f\n", pi);

  MPI_Finalize();
}
