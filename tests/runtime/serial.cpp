// The programs without MPI that test_process.py and test_watchdog.py run.
#include <sys/resource.h>
#include <sys/wait.h>

#include <clocale>
#include <csignal>
#include <fstream>
#include <thread>

#include <ranklap/ranklap.hpp>
#include <ranklap/system/save_requests.hpp>

#include "../support/cases.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): it is the C library's
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace {

struct Static {
  Static() {
    if (std::getenv("ANNOTATE_STATICS") != nullptr) ranklap::Scope scope{"static constructor"};
  }
  ~Static() {
    if (std::getenv("ANNOTATE_STATICS") != nullptr) ranklap::Scope scope{"static destructor"};
  }
} const before_main;

void work(const Arguments& /*none*/ = {}) {
  RANKLAP_FUNCTION();
  for (int i = 0; i < 3; ++i) {
    RANKLAP_SCOPE("step");
  }
  print("worked");
}

// The number after `key` in /proc/self/status.
long status_of(const std::string& key) {
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != key) {
  }
  status >> word;
  return std::stol(word, nullptr, key == "SigCgt:" ? 16 : 10);
}

void footprint(const Arguments& /*none*/) {
  errno = EDOM;
  { RANKLAP_SCOPE("first use"); }
  expect(errno == EDOM, "errno is untouched");
  expect(status_of("Threads:") == 1, "no thread is started");
  expect((status_of("SigCgt:") & 0x7fffffff) == 0, "no signal is taken");
}

void set_variable_first(const Arguments& config) {
  setenv("RANKLAP_CONFIG", config[0].c_str(), 1);
  work();
}

void managers_in_turn(const Arguments& config) {
  for (int i = 0; i < 3; ++i) {
    ranklap::ChannelManager manager;
    manager.add(config[0]);
    manager.start();
    for (int flush = 0; flush < 2; ++flush) {
      { const ranklap::Scope scope{"manager " + std::to_string(i)}; }
      manager.flush();
    }
  }
}

void exit_inside(const Arguments& status) {
  RANKLAP_SCOPE("never closed");
  sleep_ms(20);
  std::exit(std::stoi(status[0]));
}

void unflushed(const Arguments& config) {
  auto* never_destroyed = new ranklap::ChannelManager{"leaked"};
  never_destroyed->add(config[0]);
  never_destroyed->start();
  work();
}

void forks(const Arguments& /*none*/) {
  RANKLAP_SCOPE("parent");
  if (fork() == 0) {
    work();
    ranklap::environment().flush();
    std::exit(0);
  }
  int status = 1;
  wait(&status);
  expect(status == 0, "the child ends well");
}

void moves_and_localises(const Arguments& locale) {
  expect(std::setlocale(LC_ALL, locale[0].c_str()) != nullptr &&
             *std::localeconv()->decimal_point == ',',
         "the locale has a decimal comma");
  expect(chdir("elsewhere") == 0, "the folder exists");
  ranklap::metadata("step", 0.5);
  work();
}

void small_disk(const Arguments& /*none*/) {
  work();
  const rlimit limit{100, 100};
  setrlimit(RLIMIT_FSIZE, &limit);
}

void mistakes(const Arguments& /*none*/) {
  for (int i = 0; i < 100; ++i) {
    ranklap::begin_region("solve");
    ranklap::begin_region("halo\x1b[2J");
    ranklap::end_region("solve");
  }
}

void open_mp(const Arguments& /*none*/) {
#pragma omp parallel for num_threads(4)
  for (int i = 0; i < 1000; ++i) {
    RANKLAP_SCOPE("cell");
  }
}

// These two print by how many KiB the process grew after its first fifth.
void many_threads(const Arguments& /*none*/) {
  long before = 0;
  for (int i = 0; i < 10'000; ++i) {
    if (i == 2000) before = status_of("VmRSS:");
    std::thread{[] { RANKLAP_SCOPE("short-lived"); }}.join();
  }
  print(std::to_string(status_of("VmRSS:") - before));
}

void many_names(const Arguments& /*none*/) {
  RANKLAP_SCOPE("main");
  long before = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    if (i == 200'000) before = status_of("VmRSS:");
    const ranklap::Scope scope{"name " + std::to_string(i)};
  }
  print(std::to_string(status_of("VmRSS:") - before));
}

// Waits in a region for each file named, beside a thread that waits too.
void waits(const Arguments& files) {
  RANKLAP_SCOPE("main");
  std::atomic<bool> inside{false};
  std::thread helper{[&] {
    RANKLAP_SCOPE("helper");
    inside = true;
    wait_for_file(files.back());
  }};
  while (!inside) sleep_ms(1);
  for (const std::string& file : files) {
    const ranklap::Scope scope{file};
    print("waiting for " + file);
    wait_for_file(file);
  }
  helper.join();
}

void busy(const Arguments& file) {
  RANKLAP_SCOPE("main");
  for (int i = 0; access(file[0].c_str(), F_OK) != 0; ++i) {
    const ranklap::Scope scope{"region " + std::to_string(i % 300)};
    if (i > 300) sleep_ms(1);
  }
}

struct sigaction earlier;
volatile std::sig_atomic_t handled = 0;

// This passes by ranklap's wrapper. ThreadSanitizer's sigaction already does, and must see the
// call.
#ifdef __SANITIZE_THREAD__
const auto set_action = sigaction;
#else
const auto set_action = __sigaction;
#endif

// Installs a handler over the watchdog's that calls what it replaced, and ends well when signalled.
void handles(const Arguments& number) {
  const int signal = std::stoi(number[0]);
  struct sigaction mine {};
  mine.sa_flags = SA_SIGINFO;
  mine.sa_sigaction = [](int caught, siginfo_t* info, void* context) {
    if ((earlier.sa_flags & SA_SIGINFO) != 0) earlier.sa_sigaction(caught, info, context);
    handled = handled + 1;
  };
  RANKLAP_SCOPE("main");
  set_action(signal, &mine, &earlier);
  for (struct sigaction now = mine; number.size() > 1 && now.sa_sigaction == mine.sa_sigaction;
       sleep_ms(5)) {
    set_action(signal, nullptr, &now);  // until the watchdog is on top again
  }
  print("ready");
  while (handled == 0) sleep_ms(5);
  print("handled " + std::to_string(handled));
}

// Its handler needs a large stack, and it goes on to fail elsewhere after the signal.
void fails_after_signal(const Arguments& arguments) {
  std::signal(SIGTERM, [](int /*number*/) {
    std::array<volatile char, 1 << 20> restart{};
    handled = restart[0] + 1;
  });
  {
    RANKLAP_SCOPE("early");
    print("ready");
    while (handled == 0 && access("go", F_OK) != 0) sleep_ms(5);
  }
  RANKLAP_SCOPE("failing");
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (arguments[0] == "abort") std::abort();
  std::exit(3);
}

void main_thread_exits(const Arguments& /*none*/) {
  std::thread{[] { work(); }}.detach();
  pthread_exit(nullptr);
}

void ends_while_signalled(const Arguments& /*none*/) {
  work();
  std::thread{[] { std::raise(SIGTERM); }}.detach();
  while (!ranklap::detail::SaveRequests::get().holds_fatal_signal) sleep_ms(1);
}

int overflow_stack(int depth) {
  std::array<volatile char, 4096> frame{};
  return depth < 0 ? 0 : overflow_stack(depth + 1) + frame[1];
}

void crashes(const Arguments& how) {
  RANKLAP_SCOPE("doomed");
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (how[0] == "stack") overflow_stack(0);
  if (how[0] == "abort") std::abort();
  std::raise(std::stoi(how[0]));
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"work", work},
                   {"nothing", [](const Arguments& /*none*/) {}},
                   {"footprint", footprint},
                   {"set-variable-first", set_variable_first},
                   {"exit-inside", exit_inside},
                   {"unflushed", unflushed},
                   {"managers-in-turn", managers_in_turn},
                   {"forks", forks},
                   {"moves-and-localises", moves_and_localises},
                   {"small-disk", small_disk},
                   {"mistakes", mistakes},
                   {"openmp", open_mp},
                   {"many-threads", many_threads},
                   {"many-names", many_names},
                   {"waits", waits},
                   {"busy", busy},
                   {"handles", handles},
                   {"fails-after-signal", fails_after_signal},
                   {"main-thread-exits", main_thread_exits},
                   {"ends-while-signalled", ends_while_signalled},
                   {"crashes", crashes}},
                  argc, argv);
}
