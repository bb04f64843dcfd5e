// Cases for profile.samples and mpi.sites. The tests find lines by their marks, such as "at: spin".
#include <dlfcn.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <thread>

#include <ranklap/annotate.hpp>

#include "../../support/cases.hpp"
#include "cpu_budget.hpp"

namespace {

[[gnu::always_inline]] inline void spin(double ms) {
  for (CpuBudget budget{ms}; budget.remains();) {
    for (int i = 0; i < 200'000; ++i) __asm__ __volatile__("");  // at: spin
  }
}

[[gnu::noinline]] void heavy(double ms) { spin(ms); }
[[gnu::noinline]] void light(double ms) { spin(ms); }
[[gnu::noinline]] void other(double ms) { spin(ms); }

void ratio(const Arguments& arguments) {
  const double ms = std::stod(arguments.at(0));
  RANKLAP_SCOPE("main");
  RANKLAP_SCOPE("solve");
  heavy(3 * ms);
  {
    RANKLAP_SCOPE("output");
    other(100);
  }
  {
    RANKLAP_SCOPE("sleep");
    sleep_ms(100);
  }
  light(ms);
}

void threads(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("main");
  std::thread with_region{[] {
    RANKLAP_SCOPE("worker");
    heavy(200);
  }};
  std::thread without_region{light, 200};
  with_region.join();
  without_region.join();
}

void short_threads(const Arguments& /*arguments*/) {
  for (int i = 0; i < 500; ++i) std::thread{[] { RANKLAP_SCOPE("task"); }}.join();
  std::thread{[] {
    RANKLAP_SCOPE("last");
    heavy(100);
  }}.join();
}

void many_paths(const Arguments& /*arguments*/) {
  for (int i = 0; i < 30; ++i) {
    const ranklap::Scope scope{"region " + std::to_string(i)};
    heavy(10);
  }
}

std::atomic<int> profiling_signals{0};
std::atomic<int> timer_signals{0};
std::atomic<int> stray_signals{0};

// Each of these calls would end early if a signal came while it waits.
void system_calls(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("calls");
  std::vector<char> bytes(200'000);
  int ends[2] = {};
  expect(pipe(ends) == 0, "a pipe can be made");
  std::thread reader{[&ends] {
    RANKLAP_SCOPE("reader");
    for (char piece[4096]; read(ends[0], piece, sizeof(piece)) > 0;) {
    }
  }};
  const timespec moment{0, 1000};
  for (CpuBudget budget{300}; budget.remains();) {
    expect(nanosleep(&moment, nullptr) == 0, "a sleep lasts");
    expect(ppoll(nullptr, 0, &moment, nullptr) == 0, "a poll lasts");
    expect(write(ends[1], bytes.data(), bytes.size()) == 200'000, "a write is whole");
    heavy(0.1);
  }
  close(ends[1]);
  reader.join();
}

void own_timers(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("timers");
  std::signal(SIGPROF, [](int) { ++profiling_signals; });
  std::signal(SIGRTMIN, [](int) { ++timer_signals; });
  const itimerval every_50_ms{{0, 50'000}, {0, 50'000}};
  setitimer(ITIMER_PROF, &every_50_ms, nullptr);
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGRTMIN;
  timer_t timer{};
  const itimerspec once{{}, {0, 100'000'000}};
  expect(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0, "a timer can be made");
  timer_settime(timer, 0, &once, nullptr);
  while (profiling_signals < 4 || timer_signals < 1) heavy(10);
  expect(timer_signals == 1, "the program's timer fires once");
}

void work_and_count_strays() {
  RANKLAP_SCOPE("work");
  heavy(100);
  print("strays " + std::to_string(stray_signals));
}

// Gives a handler to SIGURG, and to every real-time signal from SIGRTMIN plus the argument on.
void takes_signals(const Arguments& arguments) {
  std::signal(SIGURG, [](int) { ++stray_signals; });
  for (int number = SIGRTMIN + std::stoi(arguments.at(0)); number <= SIGRTMAX; ++number)
    std::signal(number, [](int) { ++stray_signals; });
  work_and_count_strays();
}

void takes_signals_late(const Arguments& arguments) {
  RANKLAP_SCOPE("main");
  takes_signals(arguments);
}

// ranklap has no wrapper of ssignal.
void takes_signal_unnoticed(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("main");
  ssignal(SIGURG, [](int) { ++stray_signals; });
  work_and_count_strays();
}

void resets_signals(const Arguments& /*arguments*/) {
  { RANKLAP_SCOPE("first"); }
  const struct sigaction default_action {};
  for (int number = 1; number <= SIGRTMAX; ++number) sigaction(number, &default_action, nullptr);
  work_and_count_strays();
}

void blocks_signals(const Arguments& /*arguments*/) {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  { RANKLAP_SCOPE("first"); }
  pthread_sigmask(SIG_BLOCK, &all, &before);
  RANKLAP_SCOPE("main");
  light(100);
  const timespec no_wait{};
  if (sigtimedwait(&all, nullptr, &no_wait) > 0) ++stray_signals;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  work_and_count_strays();
}

void raises_signal(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("main");
  raise(SIGURG);
  std::signal(SIGURG, SIG_IGN);
  print("ignored");
  raise(SIGRTMAX - 4);
}

// A timer's signal that outlived fork or exec would end the new program.
void forks_and_execs(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("main");
  heavy(20);
  if (fork() == 0) {
    heavy(20);
    _exit(7);
  }
  int status = 0;
  expect(wait(&status) > 0 && WEXITSTATUS(status) == 7, "the child ends as it chooses");
  execlp("awk", "awk", "BEGIN { for (i = 0; i < 1000000; ++i) sum += i; print \"done\" }", nullptr);
}

// Loads, runs and unloads each library in turn, which puts them at one address.
void plugins(const Arguments& paths) {
  RANKLAP_SCOPE("main");
  for (const std::string& path : paths) {
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    expect(library != nullptr, "the plugin loads");
    void* const function = dlsym(library, "run");
    print(std::to_string(reinterpret_cast<std::uintptr_t>(function)));
    for (CpuBudget budget{100}; budget.remains();) reinterpret_cast<void (*)()>(function)();
    dlclose(library);
  }
}

void hangs(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("main");
  for (;;) heavy(1000);
}

[[gnu::always_inline]] inline void exchange() {
  MPI_Barrier(MPI_COMM_WORLD);  // at: exchange
}

void job(const Arguments& /*arguments*/) {
  MPI_Init(nullptr, nullptr);
  print(std::to_string(reinterpret_cast<std::uintptr_t>(&heavy)));
  {
    RANKLAP_SCOPE("solve");
    heavy(200);
    MPI_Pcontrol(0);
    other(50);
    MPI_Pcontrol(1);
    light(100);
  }
  MPI_Finalize();
}

void sites(const Arguments& /*arguments*/) {
  MPI_Init(nullptr, nullptr);
  {
    RANKLAP_SCOPE("step");
    for (int i = 0; i < 3; ++i) MPI_Barrier(MPI_COMM_WORLD);  // at: loop
    exchange();
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);  // at: broadcast
    exchange();
  }
  MPI_Finalize();
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"ratio", ratio},
                   {"threads", threads},
                   {"short-threads", short_threads},
                   {"many-paths", many_paths},
                   {"system-calls", system_calls},
                   {"own-timers", own_timers},
                   {"takes-signals", takes_signals},
                   {"takes-signals-late", takes_signals_late},
                   {"takes-signal-unnoticed", takes_signal_unnoticed},
                   {"resets-signals", resets_signals},
                   {"blocks-signals", blocks_signals},
                   {"raises-signal", raises_signal},
                   {"forks-and-execs", forks_and_execs},
                   {"plugins", plugins},
                   {"hangs", hangs},
                   {"job", job},
                   {"sites", sites}},
                  argc, argv);
}
