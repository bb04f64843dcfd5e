// An MPI job that takes steps until the test makes a file. "stop" ends it. While "sleep", "spin" or
// "leak" exists, rank 1 does that. The argument is the seconds for which rank 1 computes each step.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

bool exists(const char* file) { return access(file, F_OK) == 0; }

[[gnu::noinline]] void compute(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
  }
}

[[gnu::noinline]] void misbehave(std::vector<std::string>& leaked) {
  while (exists("sleep")) usleep(300'000);
  while (exists("spin")) compute(0.3);
  if (exists("leak") && leaked.size() < 400) leaked.emplace_back(std::size_t{1} << 20U, 'x');
}

}  // namespace

int main(int /*count*/, char** arguments) {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::vector<std::string> leaked;
  for (int step = 1, stop = 0; stop == 0; ++step) {
    if (rank == 1) {
      compute(std::strtod(arguments[1], nullptr));
      misbehave(leaked);
    }
    usleep(20'000);
    stop = exists("stop") ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    std::printf("rank %d pid %d step %d\n", rank, getpid(), step);
    std::fflush(stdout);
  }
  MPI_Finalize();
}
