// The cost of a collective flush and its table.
#include <mpi.h>

#include <ranklap/annotate.hpp>

#include "bench.hpp"
#include "parts.hpp"

namespace {

// A tree with a hundred children under each parent.
void record(int paths) {
  for (int parent = 0; parent < paths / 100; ++parent) {
    const ranklap::Scope outer{"parent " + std::to_string(parent)};
    for (int child = 1; child < 100; ++child)
      const ranklap::Scope inner{"region " + std::to_string(child)};
  }
}

}  // namespace

void bench::print_flush_costs() {
  const std::vector<double> small = flush_ns([] { record(10'000); });
  const std::vector<double> large = flush_ns([] { record(100'000); });
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  const double floor = steady_floor_ns();
  std::printf("%f %f %f\n", median(small) / 10'000 / floor, small.front() / 10'000 / floor,
              median(large) / median(small));
}
