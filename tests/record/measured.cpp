// Programs that do known amounts of work, for the tests of counts, profile.cpu, profile.memory and
// profile.io. usage: measured CASE [ARGUMENT]
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <ctime>
#include <random>
#include <thread>

#include <ranklap/mpi.hpp>
#include <ranklap/runtime/client/metric.hpp>

#include "../support/cases.hpp"

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

void compute_ms(long milliseconds) {
  const auto cpu_ns = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  for (const long end = cpu_ns() + milliseconds * 1'000'000; cpu_ns() < end;) {
  }
}

void* touch(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect(memory != MAP_FAILED, "memory is mapped");
  return std::memset(memory, 1, bytes);
}

// Returns a descriptor of a new file, which holds that many zeros and has no name.
int new_file(off_t size = 0) {
  const int file = open("scratch", O_RDWR | O_CREAT | O_EXCL, 0600);
  expect(unlink("scratch") == 0 && ftruncate(file, size) == 0, "a file is made");
  return file;
}

void write_bytes(std::size_t bytes) {
  static const std::array<char, 100'000> piece{};
  const int file = new_file();
  for (; bytes > 0; bytes -= piece.size())
    expect(write(file, piece.data(), piece.size()) == 100'000, "a piece is written");
  close(file);
}

void counts(const Arguments& /*arguments*/) {
  MPI_Init(nullptr, nullptr);
  ranklap::bind_communicator(MPI_COMM_WORLD, "mesh");
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 10; ++step) {
    RANKLAP_ITERATION("step", step);
    {
      RANKLAP_SCOPE("sweep");
      RANKLAP_COUNT("cells", 1000 * (rank + 1));
      ranklap::add_count(std::string{"cells"}, std::size_t{24});
      sleep_ms(1);
    }
    ranklap::add_count("=days\x1b\xff", 0.26);
  }
  MPI_Finalize();
}

// Makes random counts while a manager starts and stops, and compares its totals with its own.
void random_counts(const Arguments& /*arguments*/) {
  ranklap::ChannelManager always;
  ranklap::ChannelManager sometimes;
  always.start();
  std::mt19937 random{7};
  std::map<std::pair<std::string, std::string>, double> expected;
  for (int round = 0; round < 40; ++round) {
    round % 2 == 1 ? sometimes.start() : sometimes.stop();
    for (int i = 0; i < 50; ++i) {
      const std::string region = "region " + std::to_string(random() % 5);
      const std::string name(1 + random() % 4, 'n');
      const double amount = static_cast<double>(random() % 1000) / 8;
      const ranklap::Scope scope{region};
      ranklap::add_count(name, amount);
      if (round % 2 == 1) expected[{region, name}] += amount;
    }
  }
  const ranklap::Profile profile = sometimes.profile();
  for (const auto& [key, total] : expected) {
    expect(profile.find({key.first})->counters.at(key.second).value.max == std::llround(total),
           "a total is the rounded sum");
  }
  print(std::to_string(expected.size()));
}

void bad_count(const Arguments& arguments) {
  RANKLAP_SCOPE("work");
  for (int i = 0; i < 3; ++i) {
    ranklap::add_count(arguments.at(0), std::strtod(arguments.at(1).c_str(), nullptr));
    RANKLAP_COUNT("cells", 5);
  }
}

void count_outside(const Arguments& /*arguments*/) {
  RANKLAP_COUNT("cells", 1);
  RANKLAP_SCOPE("work");
  RANKLAP_COUNT("cells", 15);
}

void bad_metric_amounts(const Arguments& /*arguments*/) {
  const ranklap::detail::DefinedMetric tiles{{"tiles", "count", ranklap::Rule::sum}};
  tiles.add(1);
  RANKLAP_SCOPE("work");
  tiles.add(-2);
  tiles.add(4);
}

// Prints how many KiB the last 99% of the names added to the peak.
void many_names(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("work");
  rusage early{};
  rusage late{};
  for (int i = 0; i < 1'000'000; ++i) {
    if (i == 10'000) getrusage(RUSAGE_SELF, &early);
    ranklap::add_count("name " + std::to_string(i), 1);
  }
  ranklap::add_count("name 0", 1);
  RANKLAP_COUNT("cells", 7);
  getrusage(RUSAGE_SELF, &late);
  print(std::to_string(late.ru_maxrss - early.ru_maxrss));
}

void counts_on_many_paths(const Arguments& /*arguments*/) {
  for (int path = 0; path < 1000; ++path) {
    const ranklap::Scope scope{std::to_string(path)};
    for (int name = 0; name < 100; ++name) ranklap::add_count(std::to_string(name), 1);
  }
}

// The outer region is still open at the report.
void causes(const Arguments& /*arguments*/) {
  ranklap::begin_region("main");
  {
    RANKLAP_SCOPE("compute");
    compute_ms(60);
  }
  {
    RANKLAP_SCOPE("sleep");
    sleep_ms(100);
  }
  {
    RANKLAP_SCOPE("allocate");
    munmap(touch(200 * mebibyte), 200 * mebibyte);
  }
  {
    RANKLAP_SCOPE("write");
    write_bytes(20'000'000);
  }
  {
    RANKLAP_SCOPE("read");
    std::array<char, 5000> piece{};
    const int file = new_file(5000);
    expect(read(file, piece.data(), piece.size()) == 5000, "a piece is read");
  }
  compute_ms(40);
}

void after_exec(const Arguments& /*arguments*/) {
  touch(120 * mebibyte);
  execl("/proc/self/exe", "measured", "causes", nullptr);
}

void short_calls(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("outer");
  const int file = new_file();
  for (int i = 0; i < 500'000; ++i) {
    RANKLAP_SCOPE("short");
    errno = EDOM;
    if (i % 1000 == 0) expect(write(file, "0123456789", 10) == 10, "a piece is written");
    RANKLAP_COUNT("cells", 1);
    if (i > 40) continue;
    { RANKLAP_SCOPE("first"); }
    expect(errno == EDOM, "errno is kept");
  }
}

void many_paths(const Arguments& arguments) {
  for (int path = std::stoi(arguments.at(0)); path > 0; --path)
    const ranklap::Scope scope{std::to_string(path)};
}

// The region does nothing in its first 24 calls.
void rare_output(const Arguments& /*arguments*/) {
  for (int step = 1; step <= 25; ++step) {
    sleep_ms(40);
    RANKLAP_SCOPE("output");
    if (step == 25) write_bytes(20'000'000);
  }
}

// A step takes microseconds, so that no reading can be afforded for it, but in every 500th "output"
// writes. It may also have a region inside it, or work a little in every call.
void seldom_long(const Arguments& arguments) {
  const std::string& kind = arguments.at(0);
  const auto spin = [](int rounds) {
    for (volatile int round = 0; round < rounds;) round = round + 1;
  };
  for (int step = 1; step <= 2000; ++step) {
    RANKLAP_SCOPE("step");
    {
      RANKLAP_SCOPE("solve");
      spin(5000);
    }
    RANKLAP_SCOPE("output");
    if (kind == "nested") {
      RANKLAP_SCOPE("check");
    }
    if (kind == "busy") spin(20'000);
    if (step % 500 != 0) continue;
    write_bytes(8'000'000);
    sleep_ms(20);
  }
}

// Every call is short, and writes.
void always_short(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("outer");
  static const std::array<char, 4000> piece{};
  const int file = new_file();
  for (int i = 0; i < 10'000; ++i) {
    RANKLAP_SCOPE("log");
    expect(pwrite(file, piece.data(), piece.size(), 0) == 4000, "a piece is written");
  }
}

void writes_behind(const Arguments& /*arguments*/) {
  MPI_Init(nullptr, nullptr);
  {
    RANKLAP_SCOPE("output");
    const std::vector<char> data(16 * mebibyte);
    MPI_File file{};
    MPI_Request request{};
    MPI_File_open(MPI_COMM_SELF, "out.dat",
                  MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &file);
    MPI_File_iwrite(file, data.data(), static_cast<int>(data.size()), MPI_CHAR, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_File_close(&file);
  }
  MPI_Finalize();
}

// Two threads in turn allocate, write and compute, while the main one ends region after region.
void threads(const Arguments& /*arguments*/) {
  for (int turn = 0; turn < 2; ++turn) {
    std::atomic<bool> done{false};
    std::thread loader{[&] {
      {
        RANKLAP_SCOPE("load");
        RANKLAP_COUNT("files", 1);
        touch(40 * mebibyte);
        write_bytes(1'000'000);
        compute_ms(20);
      }
      done = true;
    }};
    while (!done) {
      RANKLAP_ITERATION("wait", turn);
      sleep_ms(5);
      ranklap::environment().profile();
    }
    loader.join();
  }
}

// The program closes every descriptor and then opens its own, which get the same numbers.
void closes_descriptors(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("outer");
  for (int number = 3; number < 64; ++number) close(number);
  const int own = new_file(1);
  {
    RANKLAP_SCOPE("write");
    write_bytes(1'000'000);
  }
  char byte = 1;
  expect(read(own, &byte, 1) == 1 && byte == 0, "the program's descriptor is its own");
}

// Has the kernel refuse one system call to this process, as a container may.
void forbidden(const Arguments& arguments) {
  const std::map<std::string, unsigned> numbers = {{"getrusage", SYS_getrusage},
                                                   {"pread", SYS_pread64},
                                                   {"sched_getaffinity", SYS_sched_getaffinity}};
  std::array<sock_filter, 4> rules = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers.at(arguments.at(0)), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
         "the filter is installed");
  for (int i = 0; i < 3; ++i) {
    RANKLAP_SCOPE("work");
    touch(20 * mebibyte);
    write_bytes(1'000'000);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"counts", counts},
                   {"random-counts", random_counts},
                   {"bad-count", bad_count},
                   {"count-outside", count_outside},
                   {"bad-metric-amounts", bad_metric_amounts},
                   {"many-names", many_names},
                   {"counts-on-many-paths", counts_on_many_paths},
                   {"causes", causes},
                   {"after-exec", after_exec},
                   {"short-calls", short_calls},
                   {"many-paths", many_paths},
                   {"rare-output", rare_output},
                   {"seldom-long", seldom_long},
                   {"always-short", always_short},
                   {"writes-behind", writes_behind},
                   {"threads", threads},
                   {"closes-descriptors", closes_descriptors},
                   {"forbidden", forbidden}},
                  argc, argv);
}
