// The programs of test_outcomes.py. They treat descriptors, signals, threads and exit as real
// programs do, and each must end as it would without ranklap.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <thread>

#include <ranklap/ranklap.hpp>

#include "../support/cases.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): it is the C library's
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace {

void record_cells(int count) {
  for (int i = 0; i < count; ++i) RANKLAP_SCOPE("cell");
}

int open_data_file() { return open("data.bin", O_RDWR | O_CREAT, 0600); }

// HOW ROUNDS: takes over every low descriptor between bursts of regions.
void reuses_descriptors(const Arguments& arguments) {
  for (int round = std::stoi(arguments[1]); round > 0; --round) {
    record_cells(5000);
    if (arguments[0] == "close") {
      close_range(3, ~0U, 0);
      for (int i = 3; i < 16; ++i) open_data_file();
    } else {
      const int own = open_data_file();
      for (int i = 3; i < 16; ++i) dup2(own, i);
    }
  }
  ranklap::environment().flush();
  for (int i = 3; i < 16; ++i) expect(fcntl(i, F_GETFD) >= 0, "the descriptors are still open");
}

void opens_a_file(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  expect(open_data_file() <= STDERR_FILENO, "the file gets the number of the closed stream");
}

// What it prints with a stream closed must not land in a file that ranklap has open.
void prints_while_tracing(const Arguments& /*none*/) {
  record_cells(5000);
  expect(write(STDOUT_FILENO, "text", 4) < 0, "stdout is still closed");
}

void redirects_stderr(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  dup2(open("log.txt", O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
}

void reads_from_descriptor_2(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  close(STDERR_FILENO);
  std::array<int, 2> ends{};
  expect(pipe2(ends.data(), O_NONBLOCK) == 0 && ends[0] == STDERR_FILENO, "the pipe gets it");
  ranklap::environment().flush();
  char letter = 0;
  expect(read(ends[0], &letter, 1) < 0, "the pipe is still empty");
}

// Its last line is still in the buffer at exit, when the reader has gone.
void loses_its_reader(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  std::array<int, 2> ends{};
  expect(pipe(ends.data()) == 0, "there is a pipe");
  dup2(ends[1], STDOUT_FILENO);
  close(ends[0]);
  std::fputs("buffered\n", stdout);
}

void holds_stdout_locked(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  flockfile(stdout);
  std::thread{[] { ranklap::environment().flush(); }}.join();
  funlockfile(stdout);
}

// KIB: calls exit() on an alternate stack that has this much room left, above a guard page.
void exits_on_signal_stack(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  std::fputs("buffered\n", stdout);
  constexpr std::size_t guard = 65536;
  constexpr std::size_t size = 262'144;
  static const std::size_t room = 1024 * std::stoul(arguments[0]);
  static char* const memory =
      static_cast<char*>(mmap(nullptr, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
  mprotect(memory + guard, size, PROT_READ | PROT_WRITE);
  const stack_t stack{memory + guard, 0, size};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int /*number*/) {
    const char* const here = static_cast<char*>(__builtin_frame_address(0));
    *static_cast<volatile char*>(alloca(static_cast<std::size_t>(here - memory) - guard - room)) =
        0;
    std::exit(5);
  };
  sigaction(SIGTERM, &action, nullptr);
  std::raise(SIGTERM);
}

// Makes a long table, while a timer keeps interrupting system calls.
void many_names(const Arguments& /*none*/) {
  for (int i = 0; i < 5000; ++i) const ranklap::Scope scope{"region " + std::to_string(i)};
  std::signal(SIGALRM, [](int /*number*/) {});
  const itimerval often{{0, 200'000}, {0, 200'000}};
  setitimer(ITIMER_REAL, &often, nullptr);
}

void start_allocating_thread() {
  std::thread{[] {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (;;) {
      void* volatile block = std::malloc(5000);
      std::free(block);
    }
  }}.detach();
}

// WORK MICROSECONDS [beside-thread]
void exits_in_handler(const Arguments& arguments) {
  std::thread{[] {}}.join();  // From now on malloc takes its locks.
  RANKLAP_FUNCTION();
  std::fputs("buffered\n", stdout);
  std::signal(SIGALRM, [](int /*number*/) { std::exit(5); });  // NOLINT(bugprone-signal-handler)
  const itimerval once{{0, 0}, {0, std::stol(arguments[1])}};
  if (arguments.size() > 2) start_allocating_thread();
  const std::string& work = arguments[0];
  { RANKLAP_ITERATION("step", 0); }  // The report has a loop however soon the signal comes.
  setitimer(ITIMER_REAL, &once, nullptr);
  for (std::size_t i = 1;; ++i) {
    RANKLAP_ITERATION("step", i);
    if (work == "sleep") pause();
    // Like the allocator, this lies in the C library and goes on after a signal.
    if (work == "join") std::thread{[] { sleep_ms(1000); }}.join();
    if (work == "names") const ranklap::Scope scope{std::to_string(i % 5000)};
    if (work == "profile") static_cast<void>(ranklap::environment().profile());
    if (work != "allocate") continue;
    void* volatile block = i % 2 == 0 ? std::malloc(2000 + i % 50'000) : aligned_alloc(256, 4096);
    std::free(block);
  }
}

// The thread uses ranklap in every way while a request to cancel it is pending.
void cancels_thread(const Arguments& /*none*/) {
  static bool reached_the_end = false;
  const auto work = [](void* /*argument*/) -> void* {
    pthread_cancel(pthread_self());
    RANKLAP_SCOPE("open when cancelled");
    record_cells(5000);
    ranklap::end_region("never begun");
    ranklap::environment().flush();
    {
      ranklap::ChannelManager own{"own"};
      own.add("watchdog,runtime-profile,no-such-channel");
      own.start();
    }
    reached_the_end = true;
    pthread_testcancel();
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  pthread_create(&thread, nullptr, work, nullptr);
  pthread_join(thread, &result);
  expect(result == PTHREAD_CANCELED && reached_the_end, "it is cancelled where it asked to be");
}

// The cases below pass by ranklap's wrapper of sigaction, as a program does whose ranklap is in a
// plugin. So they see the watchdog's handlers.
struct sigaction action_of(int number) {
  struct sigaction action {};
  __sigaction(number, nullptr, &action);
  return action;
}

// Installs a handler, and waits until the watchdog has put its own in front.
void install_and_wait(int number, const struct sigaction& action) {
  __sigaction(number, &action, nullptr);
  while (action_of(number).sa_handler == action.sa_handler) sleep_ms(1);
}

char* guard_page = nullptr;
sigjmp_buf recovery_point;
std::string on_recoverable;
std::string on_fatal;

void handle_fault(int number, siginfo_t* info, void* /*context*/) {
  if (info->si_addr == guard_page) {
    if (on_recoverable == "longjmp") siglongjmp(recovery_point, 1);
    mprotect(guard_page, 1, PROT_READ | PROT_WRITE);
    return;
  }
  if (on_fatal == "_exit") _exit(9);
  if (on_fatal == "abort") std::abort();
  std::signal(number, SIG_DFL);
  if (on_fatal == "raise") std::raise(number);
}

void touch_guard_page() {
  mprotect(guard_page, 1, PROT_NONE);
  if (sigsetjmp(recovery_point, 1) == 0) *static_cast<volatile char*>(guard_page) = 1;
}

// RECOVERY FAULTS ENDING [FILE]: recovers from faults, as the runtimes of Java and Julia do.
void handles_faults(const Arguments& arguments) {
  { RANKLAP_SCOPE("starting"); }
  on_recoverable = arguments[0];
  on_fatal = arguments[2];
  guard_page = static_cast<char*>(mmap(nullptr, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
  struct sigaction action {};
  action.sa_sigaction = handle_fault;
  action.sa_flags = SA_SIGINFO;
  install_and_wait(SIGSEGV, action);
  if (arguments.size() > 3) {
    RANKLAP_SCOPE("waiting");
    wait_for_file(arguments[3]);
  }
  for (int i = std::stoi(arguments[1]); i > 0; --i) {
    RANKLAP_SCOPE("recovering");
    touch_guard_page();
  }
  if (on_fatal == "return") return;
  if (on_fatal == "quick") _exit(0);
  RANKLAP_SCOPE("doomed");
  *static_cast<volatile char*>(guard_page + 4096) = 1;
}

// Its handler passes a fault to the handler before it, and relies on that one to end the process.
void passes_fault_on(const Arguments& /*none*/) {
  RANKLAP_SCOPE("doomed");
  static struct sigaction earlier = action_of(SIGSEGV);
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    if (earlier.sa_handler == SIG_DFL) std::signal(number, SIG_DFL);
    if (earlier.sa_handler != SIG_DFL) earlier.sa_sigaction(number, info, context);
  };
  __sigaction(SIGSEGV, &action, nullptr);
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)) = 1;
}

// Gives the watchdog the chance to cover the other signals, by waiting until it has covered one.
void wait_for_watchdog() {
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) {};
  for (int round = 0; round < 2; ++round) install_and_wait(SIGBUS, action);
}

void ignores_signal(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  const int number = std::stoi(arguments[0]);
  std::signal(number, SIG_IGN);
  wait_for_watchdog();
  expect(action_of(number).sa_handler == SIG_IGN, "the signal is still ignored");
  expect(std::system(("kill -" + arguments[0] + " $$").c_str()) == 0, "a child ignores it too");
}

// Its handler also calls the one that it replaced, as libraries' handlers do.
void uses_signal(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  const int number = std::stoi(arguments[0]);
  static const struct sigaction earlier = action_of(number);
  static volatile std::sig_atomic_t calls = 0;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int caught, siginfo_t* info, void* context) {
    if (earlier.sa_handler != SIG_DFL) earlier.sa_sigaction(caught, info, context);
    calls = calls + 1;
  };
  __sigaction(number, &action, nullptr);
  wait_for_watchdog();
  expect(action_of(number).sa_sigaction == action.sa_sigaction, "its handler is still on top");
  std::raise(number);
  expect(calls == 1, "its handler ran once");
}

void signals_its_child(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  if (fork() == 0) {
    std::raise(SIGUSR1);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1, "the child dies of the signal");
}

// FILE STATUS
void waits_and_exits(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  print("waiting");
  wait_for_file(arguments[0]);
  std::exit(std::stoi(arguments[1]));
}

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  return run_case({{"reuses-descriptors", reuses_descriptors},
                   {"opens-a-file", opens_a_file},
                   {"prints-while-tracing", prints_while_tracing},
                   {"redirects-stderr", redirects_stderr},
                   {"reads-from-descriptor-2", reads_from_descriptor_2},
                   {"loses-its-reader", loses_its_reader},
                   {"holds-stdout-locked", holds_stdout_locked},
                   {"exits-on-signal-stack", exits_on_signal_stack},
                   {"many-names", many_names},
                   {"exits-in-handler", exits_in_handler},
                   {"cancels-thread", cancels_thread},
                   {"handles-faults", handles_faults},
                   {"passes-fault-on", passes_fault_on},
                   {"ignores-signal", ignores_signal},
                   {"uses-signal", uses_signal},
                   {"signals-its-child", signals_its_child},
                   {"waits-and-exits", waits_and_exits}},
                  argc, argv);
}
