// OpenMP programs for the tests of openmp.nest. usage: teams CASE [ARGUMENT]
#include <omp.h>

#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include <ranklap/ranklap.hpp>

#include "../support/cases.hpp"

namespace {

// Thread 0 sleeps for a third as long as thread 1.
void uneven(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("solve");
#pragma omp parallel num_threads(2)
  {
    RANKLAP_COUNT("rows", 1);
    RANKLAP_SCOPE("sweep");
    sleep_ms(omp_get_thread_num() == 0 ? 100 : 300);
  }
}

// Makes a random program of regions, nested teams and tasks, and prints how often each path must
// have been entered. Two names serve all regions, so a path is entered both in and outside teams.
class RandomProgram {
 public:
  void run(const std::string& path, unsigned seed, int depth) {
    std::minstd_rand random{seed};
    random.discard(2);
    for (int step = 0; depth > 0 && step < 3; ++step) {
      const auto inner_seed = static_cast<unsigned>(random());
      const auto choice = random() % 4;
      if (choice == 0) {
        run_team(path, inner_seed, depth - 1);
      } else if (choice < 3) {
        run_region(path, choice == 1 ? "a" : "b", inner_seed, depth - 1);
      }
    }
  }

  void print_paths() const {
    for (const auto& [path, calls] : calls_) print(path + " " + std::to_string(calls));
  }

 private:
  void run_region(const std::string& path, const char* name, unsigned seed, int depth) {
    const ranklap::Scope scope{name};
    {
      const std::lock_guard<std::mutex> lock{mutex_};
      ++calls_[path + name];
    }
    run(path + name, seed, depth);
  }

  void run_team(const std::string& path, unsigned seed, int depth) {
    const int threads = static_cast<int>(1 + seed % 3);
#pragma omp parallel num_threads(threads)
    {
      run(path, seed + static_cast<unsigned>(omp_get_thread_num()), depth);
      for (unsigned task = 0; task < seed / 3 % 3; ++task) {
#pragma omp task shared(path)
        run_region(path, "t", seed + task, depth / 2);
      }
    }
  }

  std::mutex mutex_;
  std::map<std::string, int> calls_;
};

void random_program(const Arguments& arguments) {
  omp_set_max_active_levels(3);
  RandomProgram program;
  const auto first = static_cast<unsigned>(std::stoi(arguments.at(0)));
  for (unsigned seed = first; seed < first + 40; ++seed) program.run("", seed, 5);
  program.print_paths();
}

// Both threads have a region open for as long as either team runs.
void two_teams(const Arguments& /*arguments*/) {
  std::atomic<int> arrivals{0};
  const auto meet = [&](int total) {
    for (++arrivals; arrivals < total;) sleep_ms(1);
  };
  const auto component = [&](const char* name) {
    const ranklap::Scope scope{name};
    meet(2);
#pragma omp parallel num_threads(2)
    { RANKLAP_SCOPE("kernel"); }
    meet(4);
  };
  std::thread ice{component, "ice"};
  component("ocean");
  ice.join();
}

// The main thread has no region open, and the worker makes two mistakes.
void team_of_other_thread(const Arguments& /*arguments*/) {
  std::thread{[] {
    RANKLAP_SCOPE("solve");
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
      ranklap::end_region("solve");
      ranklap::begin_region("sweep");
      ranklap::end_region("solve");
      ranklap::end_region("sweep");
    }
  }}.join();
}

void league(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("solve");
#pragma omp teams num_teams(2)
#pragma omp parallel num_threads(1)
  { RANKLAP_SCOPE("sweep"); }
}

// The option comes on while another thread, which then begins a team, has a region open.
void option_comes_late(const Arguments& /*arguments*/) {
  ranklap::ChannelManager manager;
  manager.add("runtime-report(output=late.txt),openmp.nest");
  std::thread{[&] {
    RANKLAP_SCOPE("outer");
    std::thread{[&] { manager.start(); }}.join();
    RANKLAP_SCOPE("solve");
#pragma omp parallel num_threads(2)
    { RANKLAP_SCOPE("sweep"); }
  }}.join();
}

void short_calls(const Arguments& /*arguments*/) {
  RANKLAP_ITERATION("step", 1);
#pragma omp parallel num_threads(2)
  {
    RANKLAP_SCOPE("rows");
    for (int i = 0; i < 100'000; ++i) {
      RANKLAP_SCOPE("row");
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"uneven", uneven},
                   {"random", random_program},
                   {"two-teams", two_teams},
                   {"other-thread", team_of_other_thread},
                   {"league", league},
                   {"late-option", option_comes_late},
                   {"short-calls", short_calls}},
                  argc, argv);
}
