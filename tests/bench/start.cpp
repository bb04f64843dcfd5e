// What the setting of docs/production.md adds to starting a process that has no use for ranklap.
#include <spawn.h>
#include <sys/wait.h>

#include <cstdlib>

#include "bench.hpp"

namespace {

double ns_to_run_true(std::vector<std::string> variables) {
  std::vector<char*> environment;
  environment.reserve(variables.size() + 1);
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  std::string program = "/bin/true";
  const std::vector<char*> arguments{program.data(), nullptr};
  return bench::ns_of([&] {
    pid_t child = 0;
    int status = 1;
    posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environment.data());
    waitpid(child, &status, 0);
    if (status != 0) std::exit(1);
  });
}

}  // namespace

int main() {
  if (access(PRELOAD_LIBRARY, R_OK) != 0) return 1;  // The dynamic linker would go on without it.
  std::vector<double> plain;
  std::vector<double> watched;
  for (int round = 0; round < 1001; ++round) {
    plain.push_back(ns_to_run_true({}));
    watched.push_back(ns_to_run_true({"LD_PRELOAD=" PRELOAD_LIBRARY, "RANKLAP_CONFIG=watchdog"}));
  }
  bench::row("starting /bin/true", bench::median(plain) / 1e6, "ms");
  bench::row("  more under the site-wide setting",
             (bench::median(watched) - bench::median(plain)) / 1e6, "ms", 1);
}
