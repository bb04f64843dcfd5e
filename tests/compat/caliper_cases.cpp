// Written against Caliper's headers alone. usage: caliper_cases CASE [CONFIG]
#include <caliper/MpiChannelManager.h>
#include <caliper/cali-manager.h>
#include <caliper/cali-mpi.h>
#include <caliper/cali.h>
#include <glob.h>
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

extern "C" void from_c(const char* config);

namespace {

const char* config = nullptr;

void work(const char* name, int times = 1) {
  for (int i = 0; i < times; ++i) {
    CALI_CXX_MARK_SCOPE(name);
  }
}

void solve() {
  CALI_CXX_MARK_FUNCTION;
  CALI_CXX_MARK_LOOP_BEGIN(sweeps, std::string{"sweeps"}.c_str());
  work("prepare");
  for (std::size_t i = 0; i < 6; ++i) {
    CALI_CXX_MARK_LOOP_ITERATION(sweeps, i);
    work("relax");
  }
  CALI_CXX_MARK_LOOP_END(sweeps);
  work("finish");
}

void macros() {
  CALI_MARK_FUNCTION_BEGIN;
  CALI_MARK_PHASE_BEGIN("set-up");
  for (int i = 0; i < 3; ++i) {
    CALI_MARK_BEGIN(("level " + std::to_string(i % 2)).c_str());
    CALI_MARK_END(("level " + std::to_string(i % 2)).c_str());
  }
  CALI_MARK_PHASE_END("set-up");
  cali_begin_phase("run");
  solve();
  CALI_MARK_COMM_REGION_BEGIN("halo");
  CALI_WRAP_STATEMENT("pack", const std::map<int, int> packed{{1, 2}});
  CALI_MARK_COMM_REGION_END("halo");
  cali_end_phase("run");
  CALI_MARK_FUNCTION_END;
  cali_set_global_string_byname("case", "storm");
  cali_set_global_int_byname("packed", -packed.at(1));
  cali_set_global_uint_byname("seed", UINT64_MAX);
  cali_set_global_double_byname("dt", 0.25);
}

void annotations() {
  const cali::Function function{"annotations"};
  {
    const cali::Annotation::Guard guard{cali::Annotation("assembly").begin()};
    cali::Annotation stage{"stage", CALI_ATTR_NESTED};
    stage.set("first");
    stage.set("second");
    stage.begin(std::string{"inside second"}.c_str());
    cali::Annotation("stage").end();
    stage.end();
  }
  cali::Annotation round{"round", CALI_ATTR_ASVALUE};
  for (unsigned i = 0; i < 4; ++i) const cali::Annotation::Guard guard{round.begin(i)};
  cali::Annotation("size").set(99);
  cali::Annotation("scheme", CALI_ATTR_GLOBAL).begin("upwind");
  cali::Annotation tolerance{"tolerance"};
  tolerance.set(0.5).end();
  cali_begin_string_byname("phase", "output");
  cali_end_byname("phase");
  cali::Loop loop{"never ended by name"};
  const cali::Loop copy = loop;  // NOLINT(performance-unnecessary-copy-initialization)
}

void unpaired() {
  cali::Annotation("never begun").end();
  work("later");
}

// Every Caliper option has something to show here.
void tour() {
  MPI_Init(nullptr, nullptr);
  macros();
  double value = 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  {
    CALI_CXX_MARK_SCOPE("slowest, and with the longest name");
    usleep(300'000);
  }
  pthread_t thread{};
  const auto on_thread = [](void*) -> void* { return work("on a thread"), nullptr; };
  pthread_create(&thread, nullptr, on_thread, nullptr);
  pthread_join(thread, nullptr);
  MPI_Finalize();
}

void manager() {
  cali::ConfigManager channels;
  channels.set_default_parameter("output", "all.json");
  channels.set_default_parameter_for_config("runtime-report", "output", "table.txt");
  const bool added = channels.add(config);
  std::printf("%d %d %s\n", added, channels.error(), channels.error_msg().c_str());
  work("before");
  channels.start();
  work("during");
  channels.stop();
  work("after");
  channels.flush();
}

void careless_manager() {
  cali::ConfigManager channels;
  channels.set_default_parameter("ouput", "x");
  channels.set_default_parameter("mem.pages", "true");
  channels.set_default_parameter("region.count", "perhaps");
  channels.add(config);
  channels.start();
  work("during");
}

void check() {
  cali::ConfigManager channels;
  std::printf("strictly: %s\n", channels.check(config).c_str());
  std::printf("with extras: %s\n", cali::ConfigManager::check_config_string(config, true).c_str());
  cali::ConfigManager::argmap_t extra;
  std::printf("added: %d\n", channels.add(config, extra));
  for (const auto& [key, value] : extra) std::printf("%s is %s\n", key.c_str(), value.c_str());
  channels.start();
  work("during");
  channels.flush();
}

void help() {
  const cali::ConfigManager channels;
  const std::vector<std::string> texts = cali::ConfigManager::get_config_docstrings();
  std::size_t i = 0;
  for (const std::string& name : channels.available_config_specs()) {
    const bool agree = channels.get_documentation_for_spec(name.c_str()) == texts.at(i++);
    std::printf("%s: %s\n", name.c_str(),
                agree ? channels.get_description_for_spec(name.c_str()).c_str() : "?");
  }
  std::puts(channels.get_documentation_for_spec("runtime-report").c_str());
}

// MPI for as long as it lives, with a communicator of this program's ranks. It makes the same
// collective calls as uninstrumented.c.
struct Job {
  Job() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &own);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&own);
    MPI_Finalize();
  }

  int rank = 0;
  MPI_Comm own = MPI_COMM_NULL;
};

void half() {
  const Job job;
  const cali::ConfigManager source("runtime-report");
  cali::MpiChannelManager channels(job.own);
  channels.add(source);
  channels.start();
  work("work", job.rank + 1);
  channels.stop();
  channels.collective_flush();
}

void half_started_early() {
  cali::ConfigManager source(config);
  source.start();
  work("before MPI");
  const Job job;
  cali::MpiChannelManager channels(job.own);
  channels.add(source);
  work("work");
  channels.collective_flush();
}

void two_windows() {
  const Job job;
  const cali::ConfigManager source("runtime-report");
  for (const char* name : {"first window", "second window"}) {
    cali::MpiChannelManager channels(job.own);
    channels.add(source);
    channels.start();
    work(name);
    channels.stop();
    channels.collective_flush();
  }
  cali::MpiChannelManager outside(MPI_COMM_NULL);
  outside.add(source);
  outside.start();
  outside.collective_flush();
}

void environment_only() {
  cali_mpi_init();
  const Job job;
  work("work");
}

void world() {
  cali::ConfigManager channels(config);
  channels.start();
  const Job job;
  work("work", job.rank + 1);
  channels.flush();
}

void skipped_flushes() {
  const Job job;
  cali::ConfigManager channels(config);
  channels.start();
  work("work");
  for (const int skipping : {0, -1, 1, -1}) {
    if (job.rank != skipping) channels.flush();
    MPI_Barrier(job.own);
  }
}

void late() {
  const Job job;
  cali::ConfigManager channels(config);
  channels.start();
  work("work");
  if (job.rank != 1) channels.flush();
  MPI_Barrier(job.own);
  if (job.rank == 1) channels.flush();
}

std::string await_path(const char* pattern) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only this thread calls it
  while (glob(pattern, 0, nullptr, &found) != 0) usleep(10'000);
  std::string path = found.gl_pathv[0];
  globfree(&found);
  return path;
}

// Rank 1's answer to the roll call is there before it is, as a killed job may have left it.
void stale_answer() {
  const Job job;
  cali::ConfigManager channels(config);
  channels.start();
  work("work");
  if (job.rank == 1) {
    std::fclose(std::fopen((await_path(".ranklap-flush-*/1") + "/1").c_str(), "w"));
    await_path(".ranklap-flush-*/*.verdict");
  }
  channels.flush();
}

// Rank 1 gets to the flush only once rank 0, which waits there, has moved a large message.
void sending() {
  const Job job;
  cali::ConfigManager channels(config);
  channels.start();
  work("work");
  constexpr int size = 1 << 20;
  std::vector<char> bytes(size);
  if (job.rank == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(bytes.data(), size, MPI_CHAR, 1, 0, job.own, &request);
    channels.flush();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(bytes.data(), size, MPI_CHAR, 0, 0, job.own, MPI_STATUS_IGNORE);
    channels.flush();
  }
}

void after_finalize() {
  cali::ConfigManager channels(config);
  channels.start();
  environment_only();
  channels.flush();
}

}  // namespace

int main(int argc, char** argv) {
  config = argc > 2 ? argv[2] : nullptr;
  const std::map<std::string, void (*)()> cases{{"macros", macros},
                                                {"annotations", annotations},
                                                {"unpaired", unpaired},
                                                {"tour", tour},
                                                {"from_c", [] { from_c(config); }},
                                                {"manager", manager},
                                                {"careless_manager", careless_manager},
                                                {"check", check},
                                                {"help", help},
                                                {"half", half},
                                                {"half_started_early", half_started_early},
                                                {"two_windows", two_windows},
                                                {"environment_only", environment_only},
                                                {"world", world},
                                                {"skipped_flushes", skipped_flushes},
                                                {"late", late},
                                                {"stale_answer", stale_answer},
                                                {"sending", sending},
                                                {"after_finalize", after_finalize}};
  cases.at(argv[1])();
}
