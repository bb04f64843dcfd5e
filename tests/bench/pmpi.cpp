// What a wrapper adds to an MPI call, against the same through PMPI. Timing is measured on a send
// to nobody, and the watchdog on calls that it has to keep track of.
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <vector>

#include "../../src/pmpi/wrappers.hpp"

#include "bench.hpp"

namespace {

int number = 0;

template <class Wrapped, class Bare>
double added_floors(const Wrapped& wrapped, const Bare& bare) {
  std::vector<double> ratios(301);
  for (double& ratio : ratios)
    ratio = (bench::ns_per_call(wrapped) - bench::ns_per_call(bare)) / bench::floor_ns();
  return bench::median(ratios);
}

void measure(const std::string& options, const char* work, double limit,
             MPI_Comm comm = MPI_COMM_WORLD) {
  std::string report = "/tmp/ranklap-bench-XXXXXX";
  close(mkstemp(report.data()));
  ranklap::ChannelManager manager;
  if (!manager.add("runtime-report,output.overwrite,output=" + report + "," + options))
    std::abort();
  manager.start();
  const auto send = [comm](auto call) {
    return [=] { call(&number, 1, MPI_INT, MPI_PROC_NULL, 0, comm); };
  };
  bench::row(work, added_floors(send(MPI_Send), send(PMPI_Send)), "floors", limit);
  manager.flush();
  unlink(report.c_str());
}

// Returns a function that passes a message from this rank to itself, in three calls.
template <class Irecv, class Send, class Wait>
auto message_with(Irecv irecv, Send send, Wait wait) {
  return [=] {
    int received = 0;
    MPI_Request request{};
    irecv(&received, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    send(&number, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    wait(&request, MPI_STATUS_IGNORE);
  };
}

void measure_watchdog() {
  constexpr double limit = 1.1;
  ranklap::ChannelManager manager;
  if (!manager.add("watchdog")) std::abort();
  manager.start();
  const double message = added_floors(message_with(MPI_Irecv, MPI_Send, MPI_Wait),
                                      message_with(PMPI_Irecv, PMPI_Send, PMPI_Wait));
  bench::row("the watchdog adds to each of MPI_Irecv, MPI_Send and MPI_Wait", message / 3, "floors",
             limit);
  const double barrier =
      added_floors([] { MPI_Barrier(MPI_COMM_WORLD); }, [] { PMPI_Barrier(MPI_COMM_WORLD); });
  bench::row("the watchdog adds to MPI_Barrier", barrier, "floors", limit);
  MPI_Request request{};
  int is_done = 0;
  MPI_Irecv(&number, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &request);
  const double poll = added_floors([&] { MPI_Test(&request, &is_done, MPI_STATUS_IGNORE); },
                                   [&] { PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE); });
  bench::row("the watchdog adds to an MPI_Test that completes nothing", poll, "floors", limit);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Returns the CPU time that it takes to poll many receives, each of which arrives after a poll.
template <class Irecv, class Send, class Testall>
double time_of_polls(Irecv irecv, Send send, Testall test_all) {
  constexpr int count = 5000;
  std::vector<int> received(count);
  std::vector<MPI_Request> requests;
  for (int& place : received)
    irecv(&place, 1, MPI_INT, 0, 3, MPI_COMM_SELF, &requests.emplace_back());
  const std::clock_t start = std::clock();
  for (int is_done = 0; is_done == 0;) {
    send(&number, 1, MPI_INT, 0, 3, MPI_COMM_SELF);
    test_all(count, requests.data(), &is_done, MPI_STATUSES_IGNORE);
  }
  return static_cast<double>(std::clock() - start);
}

void measure_many_requests() {
  ranklap::ChannelManager manager;
  if (!manager.add("watchdog,runtime-profile(output=/dev/null),mpi.message.size")) std::abort();
  manager.start();
  std::vector<double> ratios(5);
  for (double& ratio : ratios) {
    ratio = time_of_polls(MPI_Irecv, MPI_Send, MPI_Testall) /
            time_of_polls(PMPI_Irecv, PMPI_Send, PMPI_Testall);
  }
  bench::row("MPI_Testall of 5,000 requests, with watchdog and message sizes",
             bench::median(ratios), "times", 2);
}

// A broadcast to nobody moves nothing, so its time is that of the check.
template <class Number>
void measure_nan_check(MPI_Datatype type, const std::string& numbers) {
  constexpr std::size_t bytes = std::size_t{8} << 20U;
  std::vector<Number> message(bytes / sizeof(Number), 1);
  std::vector<Number> copy = message;
  const auto check = [&](std::size_t count) {
    return
        [&, count] { MPI_Bcast(message.data(), static_cast<int>(count), type, 0, MPI_COMM_SELF); };
  };
  ranklap::ChannelManager manager;
  if (!manager.add("runtime-profile(output=/dev/null),mpi.nan")) std::abort();
  manager.start();
  std::vector<double> ratios(101);
  for (double& ratio : ratios) {
    ratio = bench::ns_per_call(check(message.size()), 2) /
            bench::ns_per_call([&] { std::memcpy(copy.data(), message.data(), bytes); }, 2);
  }
  bench::row("mpi.nan checks 8 MiB of " + numbers, bench::median(ratios), "memcpys", 1.5);
  for (double& ratio : ratios) ratio = bench::ns_per_call(check(1), 256) / bench::floor_ns();
  bench::row("mpi.nan checks a message of one of the " + numbers, bench::median(ratios), "floors");
}

}  // namespace

int main(int argc, char** argv) {
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);  // one rank needs no daemon
  MPI_Init(&argc, &argv);
  measure("", "an MPI wrapper adds, with profile.mpi off", 0.2);
  measure("profile.mpi", "an MPI wrapper adds, with profile.mpi", 2);
  measure("mpi.message.size", "an MPI wrapper adds, with mpi.message.size", 0);
  measure("mpi.sites", "an MPI wrapper adds, with mpi.sites", 0);
  measure_watchdog();
  measure_many_requests();
  measure_nan_check<float>(MPI_FLOAT, "floats");
  measure_nan_check<double>(MPI_DOUBLE, "doubles");
  // From the first split on, each call's communicator is looked up.
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &part);
  measure("profile.mpi", "an MPI wrapper adds, with profile.mpi on a split communicator", 2, part);
  return MPI_Finalize();
}
