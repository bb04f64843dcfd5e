// The programs that the tests of the channels run: timelines CASE [NUMBER...].
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <ranklap/mpi.hpp>

namespace {

std::vector<std::string> arguments;

int number(std::size_t i) { return std::stoi(arguments.at(i)); }

void sleep_ms(int ms) { usleep(static_cast<useconds_t>(ms) * 1000); }

void run_steps(int first, int end, int stride, int inner) {
  for (int step = first; step != end; step += stride) {
    RANKLAP_ITERATION("step", step);
    RANKLAP_SCOPE("solve");
    for (int i = 0; i < inner; ++i) {
      RANKLAP_SCOPE("kernel");
    }
  }
}

// STEPS INNER
void steps() {
  RANKLAP_SCOPE("main");
  { RANKLAP_SCOPE("set-up"); }
  run_steps(0, number(0), 1, number(1));
  { RANKLAP_SCOPE("results"); }
}

// FIRST END STRIDE
void strided() { run_steps(number(0), number(1), number(2), 1); }

// STEPS INNER: each inner region has a name of its own, and so is no more frequent than the step.
void wide() {
  std::vector<std::string> names;
  names.reserve(static_cast<std::size_t>(number(1)));
  for (int i = 0; i < number(1); ++i) names.push_back("part " + std::to_string(i));
  RANKLAP_SCOPE("main");
  for (int step = 0; step < number(0); ++step) {
    RANKLAP_SCOPE("step");
    for (const std::string& name : names) const ranklap::Scope part{name};
    if (step % 500 == 499) RANKLAP_SCOPE("checkpoint");
  }
  { RANKLAP_SCOPE("results"); }
}

// STEPS INNER: the inner regions run on another thread, where nothing is around them.
void offloaded() {
  RANKLAP_SCOPE("main");
  for (int step = 0; step < number(0); ++step) {
    RANKLAP_ITERATION("step", step);
    if (step >= 200) continue;  // the budget's first rounds are over, and threads are slow to start
    std::thread{[] {
      for (int i = 0, cells = number(1); i < cells; ++i) {
        RANKLAP_SCOPE("cell");
        RANKLAP_SCOPE("flux");
      }
    }}.join();
  }
}

void two_loops() {
  for (int i = 0; i < 5; ++i) RANKLAP_ITERATION("spin-up", i);
  for (int day = 0; day < 4; ++day) {
    RANKLAP_ITERATION("day", day);
    run_steps(6 * day, 6 * day + 6, 1, 0);
  }
}

// Regions on either side of the edges of after=300ms,for=1s.
void timed() {
  RANKLAP_SCOPE("main");
  {
    RANKLAP_SCOPE("spans the opening");
    sleep_ms(350);
    RANKLAP_SCOPE("inside");
  }
  RANKLAP_SCOPE("spans the closing");
  sleep_ms(1000);
  RANKLAP_SCOPE("late");
}

// THREADS CALLS, in each of three steps.
void threads() {
  for (int step = 0; step < 3; ++step) {
    RANKLAP_ITERATION("step", step);
    std::atomic<int> begun{0};
    std::vector<std::thread> workers(static_cast<std::size_t>(number(0)));
    for (std::thread& worker : workers) {
      worker = std::thread{[&] {
        pthread_setname_np(pthread_self(), "worker");
        RANKLAP_SCOPE("work");
        for (++begun; begun < number(0);) std::this_thread::yield();  // each keeps its own lane
        for (int i = 0, calls = number(1); i < calls; ++i) RANKLAP_ITERATION("cell", i);
      }};
    }
    for (std::thread& worker : workers) worker.join();
  }
}

// CONFIG: flushes, stops and drops a manager while two threads go on recording.
void busy() {
  std::atomic<bool> done{false};
  std::atomic<int> steps_done{0};
  const auto work = [&] {
    for (int step = 0; !done; ++step, ++steps_done) {
      run_steps(step, step + 1, 1, 5);
      if (step % 16 == 0) sleep_ms(1);
    }
  };
  const auto let_them_run = [&] {
    for (const int until = steps_done + 200; steps_done < until;) sleep_ms(1);
  };
  std::thread first{work};
  std::thread second{work};
  {
    ranklap::ChannelManager channels;
    if (!channels.add(arguments.at(0))) std::abort();
    channels.start();
    for (int flush = 0; flush < 4; ++flush) {
      let_them_run();
      channels.flush();
    }
  }
  let_them_run();
  done = true;
  first.join();
  second.join();
}

// CONFIG: a manager that runs for steps 2-3 and 6-7.
void start_and_stop() {
  RANKLAP_SCOPE("main");
  ranklap::ChannelManager channels{"own"};
  if (!channels.add(arguments.at(0))) std::abort();
  for (int first = 0; first < 8; first += 4) {
    run_steps(first, first + 2, 1, 1);
    channels.start();
    run_steps(first + 2, first + 4, 1, 1);
    channels.stop();
  }
}

void odd_names() {
  for (const char* name : {"a \"quoted\" \\ name", "two\nlines", "größe", "bad \xff", "", "</b>"}) {
    const ranklap::Scope scope{name};
  }
  RANKLAP_ITERATION("loop \x1b[31m", -7);
}

// STEPS: ends stuck inside a region, for the test to signal.
void stuck() {
  RANKLAP_SCOPE("main");
  run_steps(0, number(0), 1, 3);
  RANKLAP_SCOPE("stuck");
  std::puts("stuck");
  std::fflush(stdout);
  for (int i = 0; i < 600; ++i) sleep_ms(100);
}

bool exists(const char* file) { return access(file, F_OK) == 0; }

// Records on several threads until the file "stop" exists. While the file "pause" exists, every
// thread waits inside a region. Files steer the threads because a shared variable would order
// their work, and so hide races from ThreadSanitizer.
void steered() {
  const auto repeat = [](const char* name, void (*work)(int)) {
    const ranklap::Scope thread_scope{name};
    for (int step = 0; !exists("stop"); ++step) {
      work(step);
      sleep_ms(1);
      if (!exists("pause")) continue;
      RANKLAP_SCOPE("paused");
      while (exists("pause")) sleep_ms(5);
    }
  };
  const auto steps_and_new_paths = [](int step) {
    run_steps(step, step + 1, 1, 5);
    const ranklap::Scope scope{"name " + std::to_string(step % 200)};
    if (step != 100) return;  // by now the smallest trace buffer has been filled
    std::puts("recording");
    std::fflush(stdout);
  };
  RANKLAP_SCOPE("main");
  std::thread first{repeat, "first", steps_and_new_paths};
  std::thread second{repeat, "second", steps_and_new_paths};
  repeat("spawning", [](int step) {
    ranklap::metadata("step", step);
    std::thread{[] { RANKLAP_SCOPE("short-lived"); }}.join();
  });
  first.join();
  second.join();
}

// BYTES STEPS INNER
void small_disk() {
  const rlimit limit{static_cast<rlim_t>(number(0)), static_cast<rlim_t>(number(0))};
  setrlimit(RLIMIT_FSIZE, &limit);
  run_steps(0, number(1), 1, number(2));
}

void forks() {
  run_steps(0, 1000, 1, 3);
  const pid_t child = fork();
  run_steps(1000, 2000, 1, 3);
  if (child == 0) std::exit(0);
  waitpid(child, nullptr, 0);
}

void print_peak_kib() {
  std::FILE* status = std::fopen("/proc/self/status", "r");
  for (std::string line(200, '\0'); std::fgets(line.data(), 200, status) != nullptr;) {
    if (line.rfind("VmHWM:", 0) == 0) std::printf("%d\n", std::stoi(line.substr(6)));
  }
  std::fclose(status);
}

// STEPS INNER
void memory() {
  steps();
  ranklap::environment().flush();
  print_peak_kib();
}

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

// STEPS INNER: the ranks come to each barrier in another order.
void barriers() {
  ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  RANKLAP_SCOPE("main");
  for (int step = 0; step < number(0); ++step) {
    RANKLAP_ITERATION("step", step);
    {
      RANKLAP_SCOPE("solve");
      for (int i = 0, inner = number(1); i < inner; ++i) RANKLAP_SCOPE("kernel");
      sleep_ms((step + world_rank()) % 4);
    }
    RANKLAP_SCOPE("barrier");
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

// CONFIG STEPS: prints the writer's peak memory.
void mpi_memory() {
  ranklap::MpiChannelManager channels{MPI_COMM_WORLD, "job"};
  if (!channels.add(arguments.at(0))) std::abort();
  channels.start();
  run_steps(0, number(1), 1, 98);
  channels.collective_flush();
  if (world_rank() == 0) print_peak_kib();
}

// Rank 1 starts slowly. Rank 2 steps slowly, but only from step 4 on.
void uneven() {
  ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  if (world_rank() == 1) sleep_ms(600);
  for (int step = 0; step < 8; ++step) {
    RANKLAP_ITERATION("step", step);
    if (world_rank() == 2 && step >= 4) sleep_ms(100);
  }
}

// STEPS [unbound]: rank N runs N + 1 times as many.
void unequal() {
  if (arguments.size() == 1) ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  run_steps(0, (world_rank() + 1) * number(0), 1, 0);
}

// The last rank skips the first of two collective flushes.
void skips() {
  ranklap::MpiChannelManager& job = ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  run_steps(0, 3, 1, 1);
  if (world_rank() != size - 1) job.collective_flush();
  MPI_Barrier(MPI_COMM_WORLD);
  run_steps(3, 6, 1, 1);
}

// Only the odd ranks are bound, in reverse order.
void odd_ranks() {
  MPI_Comm odd = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2 == 1 ? 0 : MPI_UNDEFINED, -world_rank(), &odd);
  ranklap::bind_communicator(odd, "job");
  if (odd != MPI_COMM_NULL) run_steps(0, 3, 1, 1);
}

// As under a launcher that sets none of the variables that ranklap knows.
void nameless_launcher(int& argc, char**& argv) {
  MPI_Init(&argc, &argv);
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) unsetenv(name);
  { RANKLAP_SCOPE("before"); }
  ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  { RANKLAP_SCOPE("after"); }
  MPI_Finalize();
}

void kinds() {
  using ranklap::RegionKind;
  RANKLAP_SCOPE("main");
  const ranklap::detail::OpenRegion kernel{{"kokkos", 6, RegionKind::kokkos}};
  const ranklap::detail::OpenRegion range{{"own range", 9, RegionKind::nvtx}};
  const ranklap::detail::OpenRegion call{{"MPI_Send", 8, RegionKind::mpi}};
  RANKLAP_SCOPE("inner");
}

struct Case {
  std::string_view name;
  void (*run)();
  bool uses_mpi = false;
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (argc > 1) arguments.assign(argv + 2, argv + argc);
  if (name == "nameless_launcher") return nameless_launcher(argc, argv), 0;
  for (const Case& known : std::initializer_list<Case>{{"steps", steps},
                                                       {"strided", strided},
                                                       {"wide", wide},
                                                       {"offloaded", offloaded},
                                                       {"two_loops", two_loops},
                                                       {"timed", timed},
                                                       {"threads", threads},
                                                       {"busy", busy},
                                                       {"start_and_stop", start_and_stop},
                                                       {"odd_names", odd_names},
                                                       {"stuck", stuck},
                                                       {"steered", steered},
                                                       {"small_disk", small_disk},
                                                       {"forks", forks},
                                                       {"memory", memory},
                                                       {"kinds", kinds},
                                                       {"barriers", barriers, true},
                                                       {"uneven", uneven, true},
                                                       {"unequal", unequal, true},
                                                       {"skips", skips, true},
                                                       {"odd_ranks", odd_ranks, true},
                                                       {"mpi_memory", mpi_memory, true}}) {
    if (known.name != name) continue;
    if (known.uses_mpi) MPI_Init(&argc, &argv);
    known.run();
    if (known.uses_mpi) MPI_Finalize();
    return 0;
  }
  return 2;
}
