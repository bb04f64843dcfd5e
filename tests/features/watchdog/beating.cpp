// Programs for the tests of heartbeats. Each prints "ready RANK PID", and most then go on until the
// file "stop" exists.
#include <mpi.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include <ranklap/annotate.hpp>

namespace {

bool exists(const char* file) { return access(file, F_OK) == 0; }

void step_until_stopped(bool has_mpi) {
  RANKLAP_SCOPE("main");
  for (int step = 0, stop = 0; stop == 0; ++step) {
    RANKLAP_ITERATION("timestep", step);
    RANKLAP_SCOPE("solve");
    usleep(10'000);
    stop = exists("stop") ? 1 : 0;
    if (has_mpi) MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
}

void leak_until_killed() {
  RANKLAP_SCOPE("leak");
  std::vector<std::string> kept;
  while (!exists("leak")) usleep(10'000);
  while (kept.size() < 20) {
    kept.emplace_back(std::size_t{10} << 20U, 'x');
    usleep(10'000);
  }
  std::puts("leaked");
  std::fflush(stdout);
  for (;;) pause();
}

void deadlock_while_logging(int rank) {
  std::thread{[] {
    for (;; usleep(20'000)) RANKLAP_SCOPE("log");
  }}.detach();
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string what = arguments[1];
  const bool has_mpi = what.find("mpi") == 0;
  int rank = 0;
  int level = 0;
  if (has_mpi) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  }
  { RANKLAP_SCOPE("start"); }
  std::printf("ready %d %d\n", rank, getpid());
  std::fflush(stdout);
  if (what == "leaks") leak_until_killed();
  if (what == "mpi-logs") deadlock_while_logging(rank);
  if (what == "meddles") {
    while (!exists("meddle")) usleep(10'000);
    for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
    if (fork() == 0) std::exit(0);
    wait(nullptr);
    std::remove("meddle");
  }
  step_until_stopped(has_mpi);
  int first_pid = getpid();
  if (has_mpi) {
    MPI_Bcast(&first_pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Finalize();
  }
  if (what == "mpi-underscore-exit") {
    // MPICH 5 leaves its launcher in an exit handler, so _exit gets the other ranks killed.
    while (exists(("/proc/" + std::to_string(first_pid) + "/exe").c_str())) usleep(10'000);
    _exit(0);
  }
  if (what == "thread-exit") {
    std::puts("still in the buffer");
    pthread_exit(nullptr);
  }
  if (what == "iso-exit") std::_Exit(0);
  if (what == "quick-exit") std::quick_exit(0);
}
