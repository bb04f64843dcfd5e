// The measured flush on ranks that SimGrid's SMPI simulates: scale_simulated RANKS
#include <mpi.h>

#include <cstdio>
#include <string>
#include <vector>

#include <simgrid/s4u.hpp>

#include "measure.hpp"

namespace {

// By actor. SimGrid's allocations on a rank's behalf count too, as an MPI library's would.
Heap* heaps = nullptr;

void write_platform(const char* path, int ranks) {
  std::FILE* file = std::fopen(path, "w");
  std::fprintf(file,
               "<?xml version='1.0'?><!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">"
               "<platform version='4.1'><cluster id='c' prefix='n' suffix='' radical='0-%d' "
               "speed='1Gf' bw='10GBps' lat='2us'/></platform>",
               ranks - 1);
  std::fclose(file);
}

}  // namespace

Heap* current_heap() {
  return heaps == nullptr || simgrid::s4u::Actor::is_maestro()
             ? nullptr
             : &heaps[simgrid::s4u::this_actor::get_pid()];
}

void pause_rank() { simgrid::s4u::this_actor::sleep_for(1e-3); }

int main(int argc, char** argv) {
  const int ranks = std::stoi(argv[argc - 1]);
  simgrid::s4u::Engine engine{&argc, argv};
  for (const char* setting : {"contexts/stack-size:128", "smpi/simulate-computation:no",
                              "smpi/iprobe:0", "smpi/test:0"}) {
    simgrid::s4u::Engine::set_config(setting);
  }
  write_platform("platform.xml", ranks);
  engine.load_platform("platform.xml");
  SMPI_init();
  SMPI_app_instance_register("flush", nullptr, ranks);
  int rank = 0;
  for (simgrid::s4u::Host* host : engine.get_all_hosts()) {
    const auto actor = simgrid::s4u::Actor::init("flush", host);
    actor->set_property("instance_id", "flush");
    actor->set_property("rank", std::to_string(rank++));
    actor->start([] {
      MPI_Init(nullptr, nullptr);
      measure_flush();
      MPI_Finalize();
    });
  }
  heaps = new Heap[static_cast<std::size_t>(ranks) + 1];
  engine.run();
  SMPI_finalize();
  std::fflush(stdout);
  std::_Exit(0);  // the engine's destructor allocates, when there is no actor left to ask about
}
