// What a wrapper adds to an MPI call: a send to nobody, against the same through PMPI.
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "../../src/pmpi/wrappers.hpp"

#include "bench.hpp"

namespace {

double added_floors() {
  int number = 0;
  const auto wrapped = [&] { MPI_Send(&number, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD); };
  const auto bare = [&] { PMPI_Send(&number, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD); };
  std::vector<double> ratios(301);
  for (double& ratio : ratios)
    ratio = (bench::ns_per_call(wrapped) - bench::ns_per_call(bare)) / bench::floor_ns();
  return bench::median(ratios);
}

void measure(const std::string& options, const char* work, double limit) {
  std::string report = "/tmp/ranklap-bench-XXXXXX";
  close(mkstemp(report.data()));
  ranklap::ChannelManager manager;
  if (!manager.add("runtime-report,output.overwrite,output=" + report + "," + options))
    std::abort();
  manager.start();
  bench::row(work, added_floors(), "floors", limit);
  manager.flush();
  unlink(report.c_str());
}

}  // namespace

int main(int argc, char** argv) {
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);  // one rank needs no daemon
  MPI_Init(&argc, &argv);
  measure("", "an MPI wrapper adds, with profile.mpi off", 0.2);
  measure("profile.mpi", "an MPI wrapper adds, with profile.mpi", 2);
  measure("mpi.message.size", "an MPI wrapper adds, with mpi.message.size", 0);
  return MPI_Finalize();
}
