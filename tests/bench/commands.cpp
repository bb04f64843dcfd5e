// The rows that time other programs: an MPI job, the demo's solver, and the compiler.
#include <sched.h>

#include <array>
#include <cstdlib>
#include <sstream>

#include "bench.hpp"
#include "parts.hpp"

namespace {

std::string rest_of(std::FILE* pipe, const std::string& command) {
  std::string text;
  for (int c = std::getc(pipe); c != EOF; c = std::getc(pipe)) text += static_cast<char>(c);
  if (pclose(pipe) != 0) {
    std::fprintf(stderr, "failed: %s\n", command.c_str());
    std::exit(1);
  }
  return text;
}

std::string output_of(const std::string& command) {
  return rest_of(popen(command.c_str(), "r"), command);
}

// The shell's `times` ends with its children's, as "0m12.3s 0m0.5s".
double seconds_in(const std::string& times) {
  std::istringstream last{times.substr(times.find('\n') + 1)};
  double total = 0;
  char unit = 0;
  for (double minutes = 0, seconds = 0; last >> minutes >> unit >> seconds >> unit;)
    total += 60 * minutes + seconds;
  return total;
}

// Words that keep the command after them on one core, the same each time.
const std::string& on_one_core() {
  static const std::string words = "taskset -c " + std::to_string(sched_getcpu()) + " ";
  return words;
}

// The processor time of one command against another's. They run at once on one core, so that
// whatever slows one slows the other. `repeats` of the second should take about as long as the
// first.
double processor_time_ratio(const std::string& first, const std::string& second, int repeats = 1) {
  std::string repeated;
  for (int i = 0; i < repeats; ++i) repeated += second + " && ";
  std::FILE* running = popen(("{ " + first + "; } >/dev/null && times").c_str(), "r");
  const double each =
      seconds_in(output_of("{ " + repeated + "true; } >/dev/null && times")) / repeats;
  return seconds_in(rest_of(running, first)) / each;
}

double solver_ratio(const std::string& folder, const std::string& options = "", int steps = 500,
                    std::size_t pairs = 5) {
  const auto command = [&](const char* program) {
    return "RANKLAP_CONFIG=runtime-report,output.overwrite,output=" + bench::report_file + options +
           " " LAUNCHER " 1 " + on_one_core() + "'" + folder + program + "' 200 " +
           std::to_string(steps);
  };
  std::vector<double> ratios(pairs);
  for (double& ratio : ratios)
    ratio = processor_time_ratio(command("/solver_with"), command("/solver_without"));
  return bench::median(ratios);
}

// Compares a build with compiling a file that uses <regex> once, at -O2.
double against_regex(const std::string& build, int regex_repeats = 1) {
  const std::string object = bench::report_file + ".o";
  const std::string regex =
      "printf '#include <regex>\\nbool f(const char* s) { return std::regex_match(s, "
      "std::regex(s)); }' | " +
      on_one_core() + COMPILER " -O2 -c -x c++ - -o " + object;
  const double ratio = processor_time_ratio(on_one_core() + build, regex, regex_repeats);
  std::remove(object.c_str());
  return ratio;
}

}  // namespace

// A job's flushes take seconds, in which a shared host's speed may change. So each row is the
// median of several jobs.
void bench::flush_rows(const std::string& folder, double most_floors) {
  std::array<std::vector<double>, 3> costs;
  for (int job = 0; job < 9; ++job) {
    std::istringstream printed{output_of(LAUNCHER " 2 '" + folder + "/bench' --flush-ranks")};
    for (std::vector<double>& cost : costs) printed >> cost.emplace_back();
  }
  row("flush and table, 10,000 paths, 2 ranks, a path", median(costs[0]), "floors", most_floors);
  row("  a process's first flush", median(costs[1]), "floors", most_floors);
  row("  100,000 paths, against 10,000", median(costs[2]), "times", 13);
}

void bench::solver_rows(const std::string& folder) {
  row("the demo's solver with ranklap, against without", solver_ratio(folder), "times", 1.01);
  row("  with watchdog", solver_ratio(folder, ",watchdog"), "times", 1.002);
  row("  with all options", solver_ratio(folder, "," + all_options), "times", 1.02);
  row("    over minutes", solver_ratio(folder, "," + all_options, 15000, 1), "times", 1.005);
  row("  with profile.samples", solver_ratio(folder, ",profile.samples"), "times", 1.02);
}

void bench::build_rows(const std::string& folder) {
  row("annotate.hpp, preprocessed",
      std::stod(
          output_of("echo '#include <ranklap/annotate.hpp>' | " COMPILER " -E -x c++ - | wc -l")),
      "lines", 12000);
  const std::string compile =
      MPI_COMPILER " -O2 " ONE_FILE_PROJECT "/one_file.cpp -o " + report_file;
  std::vector<double> prebuilt(5);
  for (double& ratio : prebuilt)
    ratio = against_regex(compile + " -DRANKLAP_PREBUILT -L'" + folder + "/../lib' -lranklap");
  row("building a one-file MPI program, prebuilt, against <regex>", median(prebuilt), "times", 0.6);

  const std::string tree = report_file + ".build";
  output_of("rm -rf " + tree + " && " CONFIGURE " -S " ONE_FILE_PROJECT " -B " + tree);
  const std::string ninja = "ninja -j1 -C " + tree;
  row("  header-only, through CMake", against_regex(ninja + " first", 7), "times", 8);
  row("  a second target of that build", against_regex(ninja + " second"), "times", 1);
  output_of("rm -rf " + tree);
  row("  with -I include alone", against_regex(compile, 6), "times");
}
