// Prints the table of docs/performance.md. Name parts to run only those:
//   bench [regions] [sampling] [flush] [solver] [builds] [bench_NAME]...
// Its runtime is that of a header-only CMake build. The copy in prebuilt/ links libranklap, and
// then repeats the parts that depend on the runtime.
#include <glob.h>
#include <unistd.h>

#include <ranklap/mpi.hpp>
#include <ranklap/system/files.hpp>

#include "bench.hpp"
#include "parts.hpp"

ranklap::Profile bench::recorded(const std::string& config, const std::function<void()>& work) {
  ranklap::ChannelManager manager;
  manager.add(config + ",runtime-profile(output.overwrite,output=" + report_file + ")");
  manager.start();
  work();
  return manager.profile();
}

std::vector<double> bench::flush_ns(const std::function<void()>& work) {
  ranklap::MpiChannelManager manager{MPI_COMM_WORLD};
  manager.add("runtime-report(output.overwrite,output=" + report_file + ")");
  manager.start();
  work();
  std::vector<double> times(9);
  for (double& time : times) {
    MPI_Barrier(MPI_COMM_WORLD);
    time = ns_of([&] { manager.collective_flush(); });
  }
  return times;
}

int main(int argc, char** argv) {
  const std::vector<std::string> named{argv + 1, argv + argc};
  const auto wanted = [&](const std::string& part) {
    return named.empty() || std::find(named.begin(), named.end(), part) != named.end();
  };
  if (named == std::vector<std::string>{"--flush-ranks"}) {
    MPI_Init(&argc, &argv);
    bench::print_flush_costs();
    return MPI_Finalize();
  }

  const std::string folder = ranklap::detail::folder_of(argv[0]);
  const std::string prebuilt_copy = folder + "/prebuilt/bench";
  const bool is_header_only = ::access(prebuilt_copy.c_str(), X_OK) == 0;
  std::printf("%-62s %9s %-8s %7s\n", is_header_only ? "work, header-only" : "work, prebuilt",
              "measured", "", "at most");
  bench::row("the floor: two clock reads", bench::steady_floor_ns(), "ns");
  if (wanted("regions")) bench::region_rows();
  if (wanted("flush")) bench::flush_rows(folder, is_header_only ? 128 : 64);
  if (is_header_only) {
    if (wanted("sampling")) bench::sampling_rows();
    if (wanted("solver")) bench::solver_rows(folder);
    if (wanted("builds")) bench::build_rows(folder);
  }

  for (const char* setting : {"TRACY_ONLY_LOCALHOST", "TRACY_NO_SYS_TRACE"})
    setenv(setting, "1", 1);
  int failures = 0;
  glob_t programs{};
  glob((folder + "/bench_*").c_str(), 0, nullptr, &programs);
  for (std::size_t i = 0; i < programs.gl_pathc; ++i) {
    const std::string program = programs.gl_pathv[i];
    if (wanted(program.substr(folder.size() + 1)))
      failures += std::system(("'" + program + "'").c_str()) != 0 ? 1 : 0;
  }
  globfree(&programs);
  std::remove(bench::report_file.c_str());
  if (is_header_only) {
    std::string command = "'" + prebuilt_copy + "'";
    for (const std::string& part : named) command += " " + part;
    failures += std::system(command.c_str()) != 0 ? 1 : 0;
  }
  return failures;
}
