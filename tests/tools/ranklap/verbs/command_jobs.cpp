// This program runs real MPI jobs, whose files the tests of the ranklap command read.
//
// `command_jobs random SEED CONFIG` enters random regions. Ranks 1 and up then flush CONFIG, first
// together and then each alone.
//
// `command_jobs hang` waits until the file "go" appears, rank 2 in "write" and the others in
// "wait".
//
// `command_jobs amdahl` sleeps for 0.3 s on every rank, and for its share of another 1.2 s.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <random>
#include <string_view>
#include <thread>

#include <ranklap/mpi.hpp>

namespace {

void visit_random_regions(std::minstd_rand& random, int depth) {
  static constexpr std::array<const char*, 6> names = {"a", "b", "c/d", "\"e\"\n", "\xff", ""};
  for (auto visits = random() % 5; visits > 0 && depth > 0; --visits) {
    const ranklap::Scope scope{names.at(random() % names.size())};
    visit_random_regions(random, depth - 1);
  }
}

// Rank 0 stays out, so that world ranks differ from those in the communicator.
void flush_random_regions(int rank, int seed, const char* config) {
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, rank, &own);
  if (own == MPI_COMM_NULL) return;
  ranklap::MpiChannelManager channels{own, "random"};
  if (const auto added = channels.add(config); !added) MPI_Abort(MPI_COMM_WORLD, 3);
  std::minstd_rand random{static_cast<unsigned>(1000 * seed + rank)};
  random.discard(3);
  ranklap::metadata("coin", random() % 2);
  if (random() % 2 == 0) ranklap::metadata("only.some", "yes");

  channels.start();
  if (random() % 2 == 0) ranklap::end_region("never begun");
  for (int step = 0, steps = static_cast<int>(random() % 7); step < steps; ++step) {
    RANKLAP_ITERATION("step", step);
    visit_random_regions(random, 3);
  }
  visit_random_regions(random, 3);
  channels.stop();
  channels.collective_flush();
  channels.flush();
  MPI_Comm_free(&own);
}

void hang(int rank) {
  ranklap::bind_communicator(MPI_COMM_WORLD, "ocean");
  RANKLAP_SCOPE("main");
  const ranklap::Scope scope{rank == 2 ? "write" : "wait"};
  while (::access("go", F_OK) != 0) ::usleep(20'000);
}

// The ranks sleep, so that the times hold however many cores the machine has free.
void sleep_serial_and_shared_parts() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  ranklap::bind_communicator(MPI_COMM_WORLD, "amdahl");
  RANKLAP_SCOPE("work");
  {
    RANKLAP_SCOPE("serial");
    std::this_thread::sleep_for(std::chrono::milliseconds{300});
  }
  RANKLAP_SCOPE("shared");
  std::this_thread::sleep_for(std::chrono::milliseconds{1200 / size});
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc == 4 && std::string_view{argv[1]} == "random") {
    flush_random_regions(rank, std::atoi(argv[2]), argv[3]);
  } else if (std::string_view{argv[1]} == "amdahl") {
    sleep_serial_and_shared_parts();
  } else {
    hang(rank);
  }
  MPI_Finalize();
}
