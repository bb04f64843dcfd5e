// The programs that test_memory.py runs. Most print by how many KiB the process has grown.
#ifdef WITH_CALIPER
#include <caliper/cali.h>
#endif
#include <pthread.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include <ranklap/mpi.hpp>

#include "../support/cases.hpp"

namespace {

// Returns the number after `key` in /proc/self/status.
long status_of(const std::string& key) {
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != key) {
  }
  status >> word;
  return std::stol(word);
}

std::string padded(int number, const std::string& size) {
  std::string name = std::to_string(number);
  name.resize(std::max<std::size_t>(std::stoul(size), name.size()), 'x');
  return name;
}

// The region "slow" is first visited after all the others, and takes the most time.
void record(const std::string& count, const std::string& size, int first = 0) {
  {
    RANKLAP_SCOPE("many");
    for (int i = 0; i < std::stoi(count); ++i) const ranklap::Scope scope{padded(first + i, size)};
  }
  RANKLAP_SCOPE("slow");
  sleep_ms(50);
}

// Runs `work` and a flush, and prints the growth of the peak resident memory.
template <class Work>
void print_peak_of(const Work& work) {
  const long before = status_of("VmHWM:");
  work();
  ranklap::environment().flush();
  print(std::to_string(status_of("VmHWM:") - before));
  std::_Exit(0);
}

// Arguments: the number of names, and their size.
void names(const Arguments& arguments) {
  print_peak_of([&] { record(arguments[0], arguments[1]); });
}

void many_paths(const Arguments& /*none*/) {
  MPI_Init(nullptr, nullptr);
  record("199990", "40");
  MPI_Finalize();
}

// One long name on many paths costs little to record, and much to report.
void one_name(const Arguments& /*none*/) {
  print_peak_of([] {
    for (int i = 0; i < 10'000; ++i) {
      const ranklap::Scope outer{std::to_string(i)};
      const ranklap::Scope inner{padded(0, "4096")};
    }
  });
}

void events(const Arguments& /*none*/) {
  print_peak_of([] {
    for (int i = 0; i < 1'000'000; ++i) {
      RANKLAP_SCOPE("step");
    }
  });
}

void metadata(const Arguments& /*none*/) {
  print_peak_of([] {
    RANKLAP_SCOPE("main");
    for (int i = 0; i < 10'000; ++i) ranklap::metadata(padded(i, "8"), padded(i, "4096"));
  });
}

#ifdef WITH_CALIPER
void loops(const Arguments& /*none*/) {
  print_peak_of([] {
    for (int loop = 0; loop < 400; ++loop) {
      const cali::Loop named{std::to_string(loop).c_str()};
      for (int i = 0; i < 1000; ++i) const cali::Loop::Iteration step = named.iteration(i);
    }
  });
}

void attributes(const Arguments& /*none*/) {
  print_peak_of([] {
    RANKLAP_SCOPE("main");
    for (int i = 0; i < 10'000; ++i) cali_begin_string_byname("nested", padded(0, "4096").c_str());
    for (int i = 0; i < 10'000; ++i) cali_end_byname("nested");
    for (int i = 0; i < 10'000; ++i)
      cali_create_attribute(padded(i, "4096").c_str(), CALI_TYPE_INT, CALI_ATTR_DEFAULT);
  });
}
#endif

// All threads are alive at once, so each needs a lane.
void threads(const Arguments& /*none*/) {
  constexpr unsigned count = 300;
  pthread_barrier_t all_recorded;
  pthread_barrier_init(&all_recorded, nullptr, count);
  std::vector<std::thread> all(count);
  for (std::thread& thread : all) {
    thread = std::thread{[&] {
      { RANKLAP_SCOPE("worker"); }
      pthread_barrier_wait(&all_recorded);
    }};
  }
  for (std::thread& thread : all) thread.join();
}

// The requests are never started, so they only take room in the wrappers' table.
void requests(const Arguments& /*none*/) {
  MPI_Init(nullptr, nullptr);
  std::vector<MPI_Request> all(10'000);
  for (MPI_Request& request : all)
    MPI_Recv_init(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  for (MPI_Request& request : all) MPI_Request_free(&request);
  { RANKLAP_SCOPE("afterwards"); }
  MPI_Finalize();
}

// Each stopped manager keeps a copy of the numbers of every path.
void kept_managers(const Arguments& /*none*/) {
  const long before = status_of("VmHWM:");
  std::vector<ranklap::ChannelManager> managers(600);
  for (ranklap::ChannelManager& manager : managers) {
    manager.start();
    {
      RANKLAP_SCOPE("main");
      for (int i = 0; i < 1000; ++i) const ranklap::Scope scope{std::to_string(i)};
    }
    manager.stop();
  }
  print(std::to_string(status_of("VmHWM:") - before));
  for (const ranklap::ChannelManager* manager : {&managers.front(), &managers.back()}) {
    const ranklap::Profile profile = manager->profile();
    expect(profile.find({"main"})->calls.sum == 1, "a manager counts only its own calls");
    expect(profile.regions.back().calls.sum == 1, "that holds for its newest path too");
    print(std::to_string(profile.regions.size()) + " " +
          (profile.problems.empty() ? "whole" : profile.problems.back().kind));
  }
}

// Arguments: a configuration, and the number of managers that run it in turn. Another thread is in
// the middle of its regions whenever one ends. Prints the growth of the address space.
void managers_in_turn(const Arguments& arguments) {
  std::atomic<int> steps{0};
  std::atomic<bool> done{false};
  const auto step = [] {
    RANKLAP_ITERATION("step", 0);
    for (int i = 0; i < 100; ++i) const ranklap::Scope scope{std::to_string(i)};
  };
  std::thread worker{[&] {
    for (; !done; ++steps) {
      RANKLAP_SCOPE("worker");
      step();
      sleep_ms(1);
    }
  }};
  long before = 0;
  for (int i = 0; i < std::stoi(arguments[1]); ++i) {
    if (i == 5) before = status_of("VmSize:");
    ranklap::ChannelManager manager;
    expect(static_cast<bool>(manager.add(arguments[0])), "the configuration is valid");
    manager.start();
    step();
    std::thread{step}.join();
    for (const int until = steps + 2; steps < until;) sleep_ms(1);
  }
  print(std::to_string(status_of("VmSize:") - before));
  done = true;
  worker.join();
}

void* volatile hoard = nullptr;

// Lets the process grow by that many KiB. With 0, it also uses up what malloc has in stock.
void limit_memory(const std::string& resource, const std::string& kib) {
  const long now = status_of(resource == "data" ? "VmData:" : "VmSize:");
  const auto bytes = static_cast<rlim_t>(now + std::stol(kib)) * 1024;
  const rlimit limit{bytes, RLIM_INFINITY};
  expect(setrlimit(resource == "data" ? RLIMIT_DATA : RLIMIT_AS, &limit) == 0, "the limit is set");
  for (std::size_t size = 65536; kib == "0" && size >= sizeof(void*); size /= 2) {
    while (void* block = std::malloc(size)) {
      *static_cast<void**>(block) = hoard;
      hoard = block;
    }
  }
}

// Arguments: how the report comes about, the resource to limit, and the KiB that are left.
void starved(const Arguments& arguments) {
  ranklap::ChannelManager manager;
  if (arguments[0] == "stop") {
    manager.add("runtime-profile(output=p.json)");
    manager.start();
  }
  RANKLAP_SCOPE("main");
  record("100000", "20");
  RANKLAP_SCOPE("last");
  limit_memory(arguments[1], arguments[2]);
  if (arguments[0] == "signal") std::raise(SIGTERM);
  manager.stop();
  std::exit(0);
}

// Arguments: the rank to limit or "none", and the KiB that it has left. Each rank has its own
// names.
void starved_rank(const Arguments& arguments) {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  {
    ranklap::MpiChannelManager manager{MPI_COMM_WORLD};
    manager.add("runtime-profile(output=p.json)");
    manager.start();
    record("1500", "2000", rank * 1500);
    if (arguments[0] == std::to_string(rank)) limit_memory("data", arguments[1]);
    manager.collective_flush();
  }
  // Open MPI crashes if it has no memory to finalise.
  const rlimit none{RLIM_INFINITY, RLIM_INFINITY};
  expect(setrlimit(RLIMIT_DATA, &none) == 0, "the limit is lifted");
  MPI_Finalize();
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"names", names},
                   {"many-paths", many_paths},
                   {"one-name", one_name},
                   {"events", events},
                   {"metadata", metadata},
#ifdef WITH_CALIPER
                   {"loops", loops},
                   {"attributes", attributes},
#endif
                   {"threads", threads},
                   {"requests", requests},
                   {"kept-managers", kept_managers},
                   {"managers-in-turn", managers_in_turn},
                   {"starved", starved},
                   {"starved-rank", starved_rank}},
                  argc, argv);
}
