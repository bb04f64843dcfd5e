// Stops under a template, a lambda and three regions. See native_stacks.c for the marks "at:".
#include <unistd.h>

#include <ranklap/annotate.hpp>

namespace ocean {

template <class Value>
class Grid {
 public:
  [[gnu::noinline]] void step(Value seconds) const {
    RANKLAP_SCOPE("solve");
    const auto wait = [&] {
      for (;;) sleep(seconds);  // at: lambda
    };
    wait();  // at: step
  }
};

[[gnu::noinline]] void run(unsigned seconds) {
  RANKLAP_SCOPE("timestep");
  RANKLAP_SCOPE("dynamics");
  Grid<unsigned>{}.step(seconds);  // at: run
}

}  // namespace ocean

int main(int argc, char** /*argv*/) {
  ocean::run(1000 + static_cast<unsigned>(argc));  // at: main
}
