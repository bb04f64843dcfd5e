// What the two programs of the coupled job agree on. Each step, the ocean's first rank sends its
// surface temperatures, and the atmosphere's first rank answers with the heat that each cell gains.
#pragma once

#include <mpi.h>

#include <array>

namespace coupling {

enum Component { ocean, atmosphere };

// An empty surface message ends the run.
enum Tag { surface_tag, heat_tag };

constexpr int absent = -1;

struct Job {
  MPI_Comm own = MPI_COMM_NULL;  // The ranks of this program.
  int rank = 0;                  // Within `own`.
  int partner = absent;          // The world rank of the other program's first rank.
};

// Collective over the whole launch.
inline Job join(Component component) {
  Job job;
  int world_rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_split(MPI_COMM_WORLD, component, world_rank, &job.own);
  MPI_Comm_rank(job.own, &job.rank);

  std::array<int, 2> first_ranks{absent, absent};
  if (job.rank == 0) first_ranks[component] = world_rank;
  MPI_Allreduce(MPI_IN_PLACE, first_ranks.data(), 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  job.partner = first_ranks[component == ocean ? atmosphere : ocean];
  return job;
}

}  // namespace coupling
