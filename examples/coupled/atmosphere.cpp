// The ocean's partner: a layer of warm air that gives its heat to the water. It knows nothing of
// ranklap, so a report that waited for its ranks would hang the job.
#include <mpi.h>

#include <cstdio>
#include <vector>

#include "coupling.hpp"

namespace {

constexpr double first_air_temperature = 30;
constexpr double transfer_rate = 0.05;  // The share of a temperature gap that crosses in one step.

// Answers the ocean until it stops asking. Returns the heat handed over.
double warm_the_ocean(int ocean) {
  std::vector<double> air;
  double given = 0;
  while (true) {
    MPI_Status status;
    MPI_Probe(ocean, coupling::surface_tag, MPI_COMM_WORLD, &status);
    int columns = 0;
    MPI_Get_count(&status, MPI_DOUBLE, &columns);
    std::vector<double> surface(static_cast<size_t>(columns));
    MPI_Recv(surface.data(), columns, MPI_DOUBLE, ocean, coupling::surface_tag, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    if (surface.empty()) return given;

    air.resize(surface.size(), first_air_temperature);
    std::vector<double> heat(surface.size());
    for (size_t i = 0; i < surface.size(); ++i) {
      heat[i] = transfer_rate * (air[i] - surface[i]);
      air[i] -= heat[i];
      given += heat[i];
    }
    MPI_Send(heat.data(), columns, MPI_DOUBLE, ocean, coupling::heat_tag, MPI_COMM_WORLD);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  coupling::Job job = coupling::join(coupling::atmosphere);
  if (job.rank == 0 && job.partner != coupling::absent) {
    std::printf("atmosphere: gave %.3f units of heat\n", warm_the_ocean(job.partner));
  }
  MPI_Comm_free(&job.own);
  MPI_Finalize();
}
