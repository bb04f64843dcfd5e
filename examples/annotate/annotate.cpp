// Every kind of annotation, in a program with no MPI and no set-up call.
//
//   RANKLAP_CONFIG=runtime-report ./annotate
//   nsys profile ./annotate
#include <ranklap/annotate.hpp>

#include <cstdio>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace {

using Field = std::vector<double>;

void smooth(Field& field) {
  RANKLAP_FUNCTION();  // A region named "smooth".
  {
    RANKLAP_SCOPE("interior");  // A literal name: the cheapest kind.
    for (size_t i = 1; i + 1 < field.size(); ++i) field[i] = (field[i - 1] + field[i + 1]) / 2;
  }
  RANKLAP_SCOPE("edges");
  field.front() = field[1];
  field.back() = field[field.size() - 2];
}

void print_mean(const std::string& name, const Field& field) {
  const ranklap::Scope scope{"mean of " + name};  // A name known only at run time.
  const double sum = std::accumulate(field.begin(), field.end(), 0.0);
  std::printf("mean %s: %.1f\n", name.c_str(), sum / static_cast<double>(field.size()));
}

}  // namespace

int main() {
  RANKLAP_FUNCTION();

  ranklap::begin_region("set-up");  // Where a scope would end the variables too.
  Field temperature(200000);
  std::iota(temperature.begin(), temperature.end(), 0.0);
  ranklap::end_region("set-up");

  for (int step = 0; step < 5; ++step) {
    RANKLAP_ITERATION("timestep", step);  // One region for all steps; timelines show the index.
    smooth(temperature);
  }

  // Any thread may annotate. Its regions start at the root of the report.
  std::thread([&] { print_mean("temperature", temperature); }).join();
}
