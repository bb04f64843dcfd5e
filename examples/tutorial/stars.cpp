// Stars on a line attract each other. docs/tutorial.md annotates this program, and makes it faster.
#include <mpi.h>

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <vector>

using std::size_t;
using Values = std::vector<double>;

// Returns the forces between the pairs that this rank takes care of.
Values compute_forces(const Values& x, size_t rank, size_t ranks) {
  const size_t n = x.size();
  Values force(n);
  for (size_t i = rank * n / ranks; i < (rank + 1) * n / ranks; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double distance = x[j] - x[i];
      const double pull = distance / std::pow(distance * distance + 1, 1.5);
      force[i] += pull;
      force[j] -= pull;
    }
  }
  return force;
}

void add_forces(Values& force) {
  const int n = static_cast<int>(force.size());
  MPI_Allreduce(MPI_IN_PLACE, force.data(), n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  Values x(3000);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i);
  for (int step = 0; step < 20; ++step) {
    Values force = compute_forces(x, static_cast<size_t>(rank), static_cast<size_t>(ranks));
    add_forces(force);
    for (size_t i = 0; i < x.size(); ++i) x[i] += 0.1 * force[i];
  }

  if (rank == 0) std::printf("The first star has moved to %.4f.\n", x[0]);
  MPI_Finalize();
}
