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

// The solver prints "..., 0.123 s; ...".
double solver_seconds(const std::string& program) {
  const std::string text =
      output_of("RANKLAP_CONFIG=runtime-report,output.overwrite,output=" + bench::report_file +
                " " LAUNCHER " 1 '" + program + "' 8 500");
  return std::stod(text.substr(text.rfind(", ", text.find(" s;")) + 2));
}

// Noise only ever adds, so the quickest of many runs is the nearest to the truth.
template <class First, class Second>
double ratio_of_best(int runs, const First& first, const Second& second) {
  std::array<double, 2> best{1e300, 1e300};
  for (int run = 0; run < runs; ++run)
    best = {std::min(best[0], first()), std::min(best[1], second())};
  return best[0] / best[1];
}

// A job's flushes take seconds, in which a shared host's speed may change. So each row is the
// median of several jobs.
void flush_rows(const std::string& folder) {
  std::array<std::vector<double>, 3> costs;
  for (int job = 0; job < 9; ++job) {
    std::istringstream printed{output_of(LAUNCHER " 2 '" + folder + "/bench' --flush-ranks")};
    for (std::vector<double>& cost : costs) printed >> cost.emplace_back();
  }
  bench::row("flush and table, 10,000 paths, 2 ranks, a path", bench::median(costs[0]), "floors",
             64);
  bench::row("  a process's first flush", bench::median(costs[1]), "floors");
  bench::row("  100,000 paths, against 10,000", bench::median(costs[2]), "times", 13);
}

// Compiles `source` on one core, and prints the processor time of that.
std::string compile_command(const std::string& source, int core, int repeats) {
  const std::string once = "printf '" + source + "' | taskset -c " + std::to_string(core) +
                           " " COMPILER " -O2 -c -x c++ - -o " + bench::report_file + " && ";
  std::string command;
  for (int i = 0; i < repeats; ++i) command += once;
  return command + "times";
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

// The two share one core for about as long, so that whatever slows one slows the other.
double compile_time_against_regex(const std::string& source) {
  constexpr int repeats = 3;
  const int core = sched_getcpu();
  const std::string ours = compile_command(source, core, 1);
  std::FILE* running = popen(ours.c_str(), "r");
  const double regex = seconds_in(output_of(compile_command(
      "#include <regex>\\nbool f(const char* s) { return std::regex_match(s, std::regex(s)); }\\n",
      core, repeats)));
  return seconds_in(rest_of(running, ours)) / (regex / repeats);
}

}  // namespace

void bench::command_rows(const std::string& folder) {
  flush_rows(folder);
  const double solver = ratio_of_best(
      20, [&] { return solver_seconds(folder + "/solver_with"); },
      [&] { return solver_seconds(folder + "/solver_without"); });
  row("the demo's solver with ranklap, against without", solver, "times", 1.01);
  row("annotate.hpp, preprocessed",
      std::stod(
          output_of("echo '#include <ranklap/annotate.hpp>' | " COMPILER " -E -x c++ - | wc -l")),
      "lines", 12000);
  row("compiling ranklap.hpp at -O2, against one use of <regex>",
      compile_time_against_regex("#include <ranklap/ranklap.hpp>\\n"), "times", 3);
}
