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

void bench::flush_rows() {
  const double small = flush_ns([] { record(10'000); });
  const double large = flush_ns([] { record(100'000); });
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  row("flush and table, 10,000 paths, 2 ranks, a path", small / 10'000 / steady_floor_ns(),
      "floors", 64);
  row("the same for 100,000 paths", large / small, "times", 13);
}
