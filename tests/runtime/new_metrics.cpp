// This one file adds two metrics, as examples/extending does, and is a job that uses them.
// Its argument multiplies the amounts.
#include <cstdlib>

#include <ranklap/mpi.hpp>
#include <ranklap/runtime/client/metric.hpp>

namespace {

using ranklap::detail::DefinedMetric;

std::int64_t pool_size = 0;

const DefinedMetric tiles{{"tiles", "count", ranklap::Rule::sum}};
const DefinedMetric pool{{"pool", "bytes", ranklap::Rule::max, nullptr, [] { return pool_size; }}};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  ranklap::bind_communicator(MPI_COMM_WORLD, "mesh");
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::int64_t factor = std::atoll(argv[1]) * (rank + 1);
  pool_size = 3072 * factor;
  for (int step = 0; step < 3; ++step) {
    RANKLAP_SCOPE("refine");
    tiles.add(37 * factor);
  }
  return MPI_Finalize();
}
