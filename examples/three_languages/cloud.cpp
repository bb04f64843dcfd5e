// The C++ part of the job that river.f90 describes.
#include <mpi.h>
#include <ranklap/mpi.hpp>

#include <vector>

namespace {

constexpr int cloud_color = 2;
constexpr int days = 10;

// Droplets grow, and fall once they are heavy. Returns the rain.
double condense(std::vector<int>& droplets) {
  RANKLAP_FUNCTION();
  constexpr int heavy = 5;
  double rain = 0;
  for (int& droplet : droplets) {
    if (++droplet < heavy) continue;
    rain += 1e-4 * droplet;
    droplet = 0;
  }
  return rain;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, cloud_color, 0, &comm);
  ranklap::bind_communicator(comm, "cloud");

  std::vector<int> droplets(100000);
  ranklap::metadata("droplets", droplets.size());

  for (int day = 1; day <= days; ++day) {
    RANKLAP_ITERATION("day", day);
    double rain = condense(droplets);

    RANKLAP_SCOPE("couple");
    MPI_Allreduce(MPI_IN_PLACE, &rain, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }

  MPI_Comm_free(&comm);
  MPI_Finalize();
}
