// Records with the processor's counter. Prints the clock's name, the calls counted, and their time
// against steady_clock's inside and around them. It is small, since a test cross-compiles it.
#include <cstdio>

#include <ranklap/annotate.hpp>
#include <ranklap/profile/snapshot.hpp>

using namespace ranklap::detail;

int main() {
  static const Identity self{"."};
  static ProblemList problems;
  static Recorder recorder{true, self, problems};
  attachment.recording = &recorder;
  attachment.gate = &recorder.control.gate();
  recorder.control.change_timer_users(+1);

  std::int64_t inside = 0;
  const std::int64_t before = steady_ns();
  for (int i = 0; i < 20; ++i) {
    RANKLAP_SCOPE("sleep");
    const std::int64_t start = steady_ns();
    usleep(5000);
    inside += steady_ns() - start;
  }
  const std::int64_t outside = steady_ns() - before;
  const PathSample path = take_snapshot(recorder).lanes.at(0).paths.at(1);
  const double ns = static_cast<double>(path.ticks) * recorder.clock.ns_per_tick();
  std::printf("%s %d %f %f\n", std::string{recorder.clock.name()}.c_str(),
              static_cast<int>(path.calls), ns / static_cast<double>(inside),
              ns / static_cast<double>(outside));
}
