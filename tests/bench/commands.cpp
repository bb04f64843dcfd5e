// The rows that time other programs: an MPI job, the demo's solver, and the compiler.
#include <array>
#include <cstdlib>

#include "bench.hpp"
#include "parts.hpp"

namespace {

std::string output_of(const std::string& command) {
  std::string text;
  std::FILE* pipe = popen(command.c_str(), "r");
  for (int c = std::getc(pipe); c != EOF; c = std::getc(pipe)) text += static_cast<char>(c);
  if (pclose(pipe) != 0) {
    std::fprintf(stderr, "failed: %s\n", command.c_str());
    std::exit(1);
  }
  return text;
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

double compile_ns(const std::string& source) {
  return bench::ns_of([&] {
    output_of("printf '" + source + "' | " COMPILER " -O2 -c -x c++ - -o " + bench::report_file);
  });
}

}  // namespace

void bench::command_rows(const std::string& folder) {
  std::fputs(output_of(LAUNCHER " 2 '" + folder + "/bench' --flush-ranks").c_str(), stdout);
  const double solver = ratio_of_best(
      20, [&] { return solver_seconds(folder + "/solver_with"); },
      [&] { return solver_seconds(folder + "/solver_without"); });
  row("the demo's solver with ranklap, against without", solver, "times", 1.01);
  row("annotate.hpp, preprocessed",
      std::stod(
          output_of("echo '#include <ranklap/annotate.hpp>' | " COMPILER " -E -x c++ - | wc -l")),
      "lines", 12000);
  const double compiling = ratio_of_best(
      2, [] { return compile_ns("#include <ranklap/ranklap.hpp>\\n"); },
      [] {
        return compile_ns(
            "#include <regex>\\nbool f(const char* s) { return std::regex_match(s, std::regex(s)); "
            "}\\n");
      });
  row("compiling ranklap.hpp at -O2, against one use of <regex>", compiling, "times", 3);
}
