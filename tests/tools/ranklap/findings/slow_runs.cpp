// MPI jobs that are slow for a known reason. Each rank measures its own regions, and writes the
// seconds to the file own-RANK.txt, so that the tests hold however busy the machine is.
#include <mpi.h>
#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <ranklap/mpi.hpp>

#include "../../../support/cases.hpp"

namespace {

int rank = 0;
std::map<std::string, double> measured;

double seconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

void spin(double duration, clockid_t clock) {
  for (const double end = seconds(clock) + duration; seconds(clock) < end;) {
  }
}

void compute(double cpu_seconds) { spin(cpu_seconds, CLOCK_THREAD_CPUTIME_ID); }

template <class Work>
void in_region(const std::string& name, const Work& work) {
  const ranklap::Scope scope{name};
  const double start = seconds();
  const double cpu_start = seconds(CLOCK_THREAD_CPUTIME_ID);
  work();
  measured[name + ".cpu"] += seconds(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
  measured[name] += seconds() - start;
}

void barrier() {
  const double start = seconds();
  MPI_Barrier(MPI_COMM_WORLD);
  measured["mpi"] += seconds() - start;
}

void pin_to(const std::string& core) {
  cpu_set_t cores{};
  CPU_SET(std::stoul(core), &cores);
  expect(sched_setaffinity(0, sizeof cores, &cores) == 0, "the thread is pinned");
}

// The arguments are each rank's core.
template <class Work>
void run_steps(const Arguments& cores, const Work& work) {
  pin_to(cores.at(static_cast<std::size_t>(rank)));
  RANKLAP_SCOPE("main");
  for (int step = 0; step < 4; ++step) {
    in_region("step", [&] {
      in_region("solve", work);
      in_region("sum", barrier);
    });
  }
}

void even(const Arguments& cores) {
  run_steps(cores, [] { compute(0.03); });
}

void uneven(const Arguments& cores) {
  run_steps(cores, [] { compute(rank == 1 ? 0.1 : 0.01); });
}

// This takes the same time on every rank even if other processes take turns on their cores.
void balanced(const Arguments& cores) {
  run_steps(cores, [] { spin(0.15, CLOCK_MONOTONIC); });
}

// No rank waits in MPI before MPI_Finalize.
void independent(const Arguments& /*arguments*/) {
  in_region("solve", [] { sleep_ms(rank == 1 ? 400 : 100); });
}

void resources(const Arguments& /*arguments*/) {
  constexpr std::size_t allocated = 200 << 20;
  const std::string block(1'000'000, 'x');
  RANKLAP_SCOPE("main");
  in_region("solve", [] { compute(0.02); });
  in_region("nap", [] { sleep_ms(1000); });
  in_region("write", [&] {
    std::FILE* file = std::fopen("data", "w");
    for (int i = 0; i < 20; ++i) std::fwrite(block.data(), 1, block.size(), file);
    expect(std::fclose(file) == 0, "the file is written");
  });
  in_region("allocate", [] {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    expect(mmap(nullptr, allocated, PROT_WRITE, flags, -1, 0) != MAP_FAILED, "there is memory");
  });
}

// The arguments are the cores of the main thread and of the threads that record a region at the
// same time. These end before the report. One more thread records nothing, and is not pinned.
void threads(const Arguments& cores) {
  std::thread{[] { sleep_ms(1'000'000); }}.detach();
  pin_to(cores.at(0));
  RANKLAP_SCOPE("main");
  std::atomic<std::size_t> started{1};
  std::vector<std::thread> workers;
  workers.reserve(cores.size());
  for (std::size_t i = 1; i < cores.size(); ++i) {
    workers.emplace_back([&, i] {
      RANKLAP_SCOPE("work");
      pin_to(cores[i]);
      for (++started; started < cores.size();) sleep_ms(1);
    });
  }
  for (std::thread& worker : workers) worker.join();
}

[[gnu::always_inline]] inline void count_for(const std::string& milliseconds) {
  const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + std::stod(milliseconds) / 1000;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int i = 0; i < 100'000;) i = i + 1;
  }
}

// Their last statements differ, so that the compiler keeps two functions.
[[gnu::noinline]] void advect(const std::string& milliseconds) {
  count_for(milliseconds);
  measured["advect"] = 1;
}

template <class Number>
struct Diffusion {};

template <class Number>
[[gnu::noinline]] void operator<<(Diffusion<Number> /*unused*/, const std::string& milliseconds) {
  count_for(milliseconds);
  measured["diffuse"] = 1;
}

// The arguments are the milliseconds of CPU time in two functions, which have no regions.
void functions(const Arguments& milliseconds) {
  advect(milliseconds.at(0));
  Diffusion<double>{} << milliseconds.at(1);
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  const double start = seconds();
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  barrier();
  const int status = run_case({{"even", even},
                               {"uneven", uneven},
                               {"balanced", balanced},
                               {"independent", independent},
                               {"resources", resources},
                               {"threads", threads},
                               {"functions", functions}},
                              argc, argv);
  std::FILE* file = std::fopen(("own-" + std::to_string(rank) + ".txt").c_str(), "w");
  measured["elapsed"] = seconds() - start;
  for (const auto& [name, time] : measured) std::fprintf(file, "%s %.9f\n", name.c_str(), time);
  std::fclose(file);
  MPI_Finalize();
  return status;
}
