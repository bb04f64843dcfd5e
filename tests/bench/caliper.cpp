// The cost of Caliper's annotations, recorded by ranklap.
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "bench.hpp"

int main() {
  const auto pair = [] {
    CALI_MARK_BEGIN("apply_stencil");
    CALI_MARK_END("apply_stencil");
  };
  bench::row("CALI_MARK_BEGIN and END, switched off", bench::floors(pair), "floors");

  std::string report = P_tmpdir "/ranklap-bench-XXXXXX";
  if (::mkstemp(report.data()) < 0) return EXIT_FAILURE;
  cali::ConfigManager channels{("runtime-report,output.overwrite,output=" + report).c_str()};
  channels.start();
  bench::row("CALI_MARK_BEGIN and END", bench::floors(pair), "floors", 2);
  bench::row("CALI_CXX_MARK_SCOPE", bench::floors([] { CALI_CXX_MARK_SCOPE("halo"); }), "floors",
             2);

  CALI_CXX_MARK_LOOP_BEGIN(steps, "steps");
  const auto iteration = [&] { CALI_CXX_MARK_LOOP_ITERATION(steps, 1); };
  bench::row("CALI_CXX_MARK_LOOP_ITERATION", bench::floors(iteration), "floors", 2);
  CALI_CXX_MARK_LOOP_END(steps);

  cali::Annotation stage{"stage"};
  bench::row("cali::Annotation, begin and end", bench::floors([&] { stage.begin("read").end(); }),
             "floors");
  channels.flush();
  return std::remove(report.c_str());
}
