// An MPI program with no annotations. On SIGTERM, each rank writes 40 lines in 0.4 s.
#include <mpi.h>

#include <csignal>
#include <fstream>

#include "../support/cases.hpp"

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  static volatile std::sig_atomic_t must_stop = 0;
  std::signal(SIGTERM, [](int /*number*/) { must_stop = 1; });
  print("ready");
  while (must_stop == 0) sleep_ms(1);
  std::ofstream file{"checkpoint." + std::to_string(rank)};
  for (int line = 0; line < 40; ++line) {
    file << line << '\n' << std::flush;
    sleep_ms(10);
  }
  MPI_Finalize();
}
