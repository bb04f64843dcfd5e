// A ring of ranks exchanges halos and sums a residual. The argument says what goes wrong in step 5.
// It first broadcasts text, and with a second argument also integers as a double.
#include <mpi.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <string_view>

#include <ranklap/annotate.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const std::string_view fault = argv[1];
  std::array<double, 8> own{};
  std::array<double, 8> halo{};
  double sum = 0;
  std::array<char, 8> name{"ocean"};
  MPI_Bcast(name.data(), 8, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (argc > 2) {
    std::array<int, 2> uninitialised{-4, -5};
    MPI_Bcast(uninitialised.data(), 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  }
  for (int step = 2; step < 9; ++step) {
    RANKLAP_ITERATION("step", step);
    const bool makes = step == 5 && (rank == 1 || (rank == 2 && fault == "twice"));
    if (makes && (fault == "twice" || fault == "packed" || fault == "bytes")) own[3] = NAN;
    const bool is_packed = fault == "packed" && rank == 1;
    MPI_Datatype type = fault == "bytes" ? MPI_BYTE : MPI_DOUBLE;
    const int count = fault == "bytes" ? 64 : 8;
    MPI_Sendrecv(own.data(), is_packed ? 64 : count, is_packed ? MPI_PACKED : type,
                 (rank + 1) % size, 0, halo.data(), count, type, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (makes && (fault == "once" || fault == "abort")) halo[3] = NAN;
    sum = own[3] = halo[3] + 1;
    if (step == 5 && fault == "infinities") sum = rank == 1 ? HUGE_VAL : -HUGE_VAL;
    RANKLAP_SCOPE("residual");
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (fault == "abort" && rank == 0 && std::isnan(sum)) MPI_Abort(MPI_COMM_WORLD, 3);
  }
  if (fault == "last") MPI_Reduce(&sum, own.data(), 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) std::printf("%g\n", std::fabs(sum));
  return MPI_Finalize();
}
