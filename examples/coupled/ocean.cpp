// The instrumented half of a coupled job. One rank is given far too many rows; the report shows it.
//
//   RANKLAP_CONFIG=runtime-report mpirun -n 4 ./ocean [STEPS [COLUMNS]] : -n 1 ./atmosphere
//
// Launched alone, it runs with no heat from above.
#include <mpi.h>
#include <ranklap/annotate.hpp>
#ifndef RANKLAP_DISABLE
#include <ranklap/mpi.hpp>
#endif

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "coupling.hpp"
#include "heat.hpp"

namespace {

constexpr size_t usual_rows = 100;
constexpr size_t overloaded_rows = 1000;

// Sends the surface to the atmosphere and takes its answer. Returns the heat gained.
double couple(Basin& basin, int atmosphere) {
  RANKLAP_FUNCTION();
  const std::vector<double> surface = basin.surface();
  std::vector<double> heat(surface.size());
  const int count = static_cast<int>(surface.size());
  MPI_Sendrecv(surface.data(), count, MPI_DOUBLE, atmosphere, coupling::surface_tag, heat.data(),
               count, MPI_DOUBLE, atmosphere, coupling::heat_tag, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  basin.add_surface_heat(heat);
  return std::accumulate(heat.begin(), heat.end(), 0.0);
}

// Returns whether the answer is right, as the first rank judges it.
bool simulate(const coupling::Job& job, int steps, size_t columns) {
  RANKLAP_FUNCTION();
  int size = 0;
  MPI_Comm_size(job.own, &size);
  Basin basin(job.own, job.rank == size / 2 ? overloaded_rows : usual_rows, columns);
  const bool at_surface = job.rank == 0 && job.partner != coupling::absent;

  const double heat_before = basin.total_heat();
  const double began = MPI_Wtime();
  double gained = 0;
  int iterations = 0;
  for (int step = 0; step < steps; ++step) {
    RANKLAP_ITERATION("timestep", step);
    if (at_surface) gained += couple(basin, job.partner);
    iterations += basin.diffuse();
  }
  const double seconds = MPI_Wtime() - began;
  if (at_surface) {
    MPI_Send(&gained, 0, MPI_DOUBLE, job.partner, coupling::surface_tag, MPI_COMM_WORLD);
  }

  // The equations must be solved, and all heat accounted for: a wrong halo makes or loses some.
  RANKLAP_SCOPE("check");
  const double residual = basin.residual();
  const double leak = std::abs(basin.total_heat() - heat_before - gained) / heat_before;
  if (job.rank != 0) return true;
  const bool right = residual < 1e-9 && leak < 1e-11;
  std::printf("ocean: %d steps, %d iterations, %.3f s; gained %.3f units of heat\n", steps,
              iterations, seconds, gained);
  std::printf("ocean: the answer is %s (residual %.1e, heat unaccounted for %.1e)\n",
              right ? "right" : "WRONG", residual, leak);
  std::fflush(stdout);
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  const int steps = argc > 1 ? std::atoi(argv[1]) : 10;
  const int columns = argc > 2 ? std::atoi(argv[2]) : 2000;
  if (steps < 1 || columns < 1) {
    std::fprintf(stderr, "usage: ocean [STEPS [COLUMNS]], each a positive number\n");
    return EXIT_FAILURE;
  }

  MPI_Init(&argc, &argv);
  coupling::Job job = coupling::join(coupling::ocean);
#ifndef RANKLAP_DISABLE
  // The one line that MPI needs: the report covers these ranks, and waits for no others.
  ranklap::bind_communicator(job.own, "ocean");
#endif

  const bool right = simulate(job, steps, static_cast<size_t>(columns));

  MPI_Comm_free(&job.own);
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
