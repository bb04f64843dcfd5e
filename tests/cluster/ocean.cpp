// The program that the job scripts of docs/job-scripts.md run as ./ocean. The scripts give it no
// options, so a test chooses what it does with words in the file ocean.in:
//
//   unbound   It does not call bind_communicator.
//   hang      In the last step, the last rank stays in write_restart until the file "go" exists.
//   flush     After the last step it waits for the file "flush", and flushes a large profile.
//   killed    In the last step, the last rank gets SIGKILL.
//   cascade   In the last step, the last rank crashes. The others miss it, and abort.
//   late      The last rank calls MPI_Finalize only when the file "go" exists.
//
// Each rank has a region of its own, "tile RANK", by which a test finds that rank's data. The
// argument, if there is one, names a region around everything.
#include <csignal>
#include <fstream>
#include <iterator>
#include <set>
#include <string>

#include <ranklap/mpi.hpp>

#include "../support/cases.hpp"

namespace {

constexpr int steps = 3;

// Tells the test where a rank is. Its output might have to cross a link that is cut.
void announce(const std::string& event, int rank) {
  const std::ofstream file{event + "." + std::to_string(rank)};
}

void write_restart(bool is_stuck) {
  RANKLAP_FUNCTION();
  if (is_stuck) wait_for_file("go");
}

// A blocking call would spin, and many of these jobs wait at once on a few cores.
void global_sum(MPI_Comm comm) {
  RANKLAP_FUNCTION();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &request);
  int is_done = 0;
  for (long pause_ms = 1; is_done == 0; pause_ms += pause_ms < 50 ? 1 : 0) {
    sleep_ms(pause_ms);
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
  }
}

void crash_and_abort(bool is_first, MPI_Comm comm) {
  global_sum(comm);
  if (is_first) std::raise(SIGSEGV);
  sleep_ms(300);
  MPI_Abort(comm, 3);
}

void flush_large_profile(ranklap::MpiChannelManager& manager, int rank) {
  for (int i = 0; i < 2000; ++i) ranklap::Scope cell{std::to_string(i) + std::string(100, '.')};
  announce("ready", rank);
  wait_for_file("flush");
  manager.collective_flush();
  announce("flushed", rank);
  wait_for_file("go");
}

void finalize_late(int rank, bool is_late) {
  announce("finalizing", rank);
  if (is_late) wait_for_file("go");
  MPI_Finalize();
  announce("finalized", rank);
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream input{"ocean.in"};
  const std::set<std::string> words{std::istream_iterator<std::string>{input}, {}};

  MPI_Init(&argc, &argv);
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &own);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(own, &rank);
  MPI_Comm_size(own, &size);
  ranklap::MpiChannelManager* const bound =
      words.count("unbound") != 0 ? nullptr : &ranklap::bind_communicator(own, "ocean");

  {
    const ranklap::Scope member{std::string{argc > 1 ? argv[1] : "simulate"}};
    for (int step = 0; step < steps; ++step) {
      RANKLAP_ITERATION("timestep", step);
      { const ranklap::Scope tile{"tile " + std::to_string(rank)}; }
      const auto is_due = [&](const char* word) {
        return step == steps - 1 && words.count(word) != 0;
      };
      if (step == steps - 1) announce("last-step", rank);
      if (is_due("killed") && rank == size - 1) std::raise(SIGKILL);
      if (is_due("cascade")) crash_and_abort(rank == size - 1, own);
      write_restart(is_due("hang") && rank == size - 1);
      global_sum(own);
    }
  }
  if (bound != nullptr && words.count("flush") != 0) flush_large_profile(*bound, rank);
  if (words.count("late") != 0) {
    finalize_late(rank, rank == size - 1);
  } else {
    MPI_Finalize();
  }
}
