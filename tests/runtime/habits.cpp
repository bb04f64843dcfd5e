// The programs of test_habits.py. Each has a habit that ranklap must not get in the way of. It is
// built twice: with annotations, and without them for `ranklap run`.
#include <alloca.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <thread>

#include <ranklap/annotate.hpp>

#include "../support/cases.hpp"
#include "../support/small_stack.hpp"

namespace {

using SignalAction = struct sigaction;

// The text after `key` in /proc/self/status.
std::string status_of(const std::string& key) {
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != key) {
  }
  status >> word;
  return word;
}

// The C library catches the signals above the 31st itself, once there are threads.
void print_threads_and_handlers() {
  const bool has_handlers = (std::stoul(status_of("SigCgt:"), nullptr, 16) & 0x7fffffffU) != 0;
  print(status_of("Threads:") + (has_handlers ? " with handlers" : " without handlers"));
}

void enters_a_region(const Arguments& /*none*/) {
  print_threads_and_handlers();
  RANKLAP_FUNCTION();
  print_threads_and_handlers();
}

void spin(long milliseconds) {
  for (const std::clock_t end = std::clock() + milliseconds * 1000; std::clock() < end;) {
  }
}

// HOW: its handler cleans up, and passes SIGTERM on to the earlier action.
void passes_signal_on(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  static SignalAction earlier{};
  SignalAction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    expect(write(STDOUT_FILENO, "cleanup\n", 8) == 8, "it can print");
    if (earlier.sa_handler != SIG_DFL) return earlier.sa_sigaction(number, info, context);
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  sigaction(SIGTERM, nullptr, &earlier);
  if (arguments[0] == "always" || earlier.sa_handler == SIG_DFL)
    sigaction(SIGTERM, &action, nullptr);
  std::raise(SIGTERM);
  print("survived");
}

// Every way of setting an action returns the one that was set before, however many there have been.
void swaps_handlers(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  static volatile std::sig_atomic_t last = 0;
  const std::vector<void (*)(int)> handlers = {
      [](int) { last = 0; }, [](int) { last = 1; }, [](int) { last = 2; }, [](int) { last = 3; },
      [](int) { last = 4; }, [](int) { last = 5; }, [](int) { last = 6; }};
  for (int number = 1; number <= SIGSYS; ++number) {
    if (number == SIGKILL || number == SIGSTOP) continue;
    for (std::size_t i = 0; i < handlers.size(); ++i) {
      expect(std::signal(number, SIG_IGN) == (i == 0 ? SIG_DFL : handlers[i - 1]), "signal");
      SignalAction action{};
      action.sa_handler = handlers[i];
      expect(__sysv_signal(number, SIG_DFL) == SIG_IGN, "strict C's signal");
      SignalAction found{};
      expect(sigaction(number, &action, &found) == 0 && found.sa_handler == SIG_DFL, "sigaction");
    }
    std::raise(number);
    expect(last == 6, "the last handler runs");
    last = 0;
    std::signal(number, SIG_DFL);
  }
  RANKLAP_SCOPE("ending");
  std::raise(SIGTERM);
}

// Prints "handled" as soon as the signal reaches it, and then waits to be let go.
void handles_signal(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  std::signal(std::stoi(arguments[0]),
              [](int /*number*/) { expect(write(STDOUT_FILENO, "handled\n", 8) == 8, "printed"); });
  print("ready");
  wait_for_file("go");
}

void resets_signals(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  spin(20);
  for (int number = 1; number < NSIG; ++number) ssignal(number, SIG_DFL);  // No wrapper sees this.
  spin(50);
  print("went on");
}

// BYTES: a thread with a stack of 16 KiB works with only that much of it left.
void fills_small_stack(const Arguments& arguments) {
  static const std::size_t room = std::stoul(arguments[0]);
  static const bool has_region = arguments.size() > 1;
  static std::atomic<bool> is_done{false};
  const auto work = [](void* /*argument*/) -> void* {
    const std::size_t used = stack_left_below(__builtin_frame_address(0)) - room;
    *static_cast<volatile char*>(alloca(used)) = 0;
    for (int step = 0; has_region && step < 100; ++step) {
      RANKLAP_ITERATION("step", step);
      RANKLAP_COUNT("cells", 1);
    }
    while (!is_done) {
    }
    return nullptr;
  };
  const pthread_t thread = start_thread_with_stack(16384, work);
  sleep_ms(400);
  is_done = true;
  pthread_join(thread, nullptr);
  print("went on");
}

// Prints its address space in KiB, once ranklap's threads have been at work for a while.
void measures_address_space(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  std::ofstream file{"data.txt"};
  for (int i = 0; i < 30; ++i) {
    file << i << '\n' << std::flush;
    sleep_ms(10);
  }
  print(status_of("VmSize:"));
}

// HOW: a second exit() comes while the first is writing the reports to a frozen file system.
void exits_twice(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  std::signal(SIGHUP, [](int /*number*/) { std::exit(4); });  // NOLINT(bugprone-signal-handler)
  std::thread{[main = pthread_self(), how = arguments[0]] {
    wait_for_file("reached");
    print("exiting again");
    if (how == "thread") std::exit(4);
    pthread_kill(main, SIGHUP);
  }}.detach();
  std::ofstream{"frozen"}.close();
  std::exit(3);
}

// Four threads call exit() at once, and the first spends a while in a destructor.
bool has_slow_destructor = false;

[[gnu::destructor]] void slow_destructor() {
  if (has_slow_destructor) sleep_ms(50);
}

void exits_on_all_threads(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  has_slow_destructor = true;
  for (int i = 0; i < 3; ++i) std::thread{[] { std::exit(3); }}.detach();
  std::exit(3);
}

// The handler asks for a signal stack, but the program has none, so it gets the thread's.
void needs_stack_in_handler(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  SignalAction action{};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int /*number*/) { std::memset(alloca(4 << 20), 1, 4 << 20); };
  sigaction(SIGHUP, &action, nullptr);
  std::raise(SIGHUP);
  print("went on");
}

int overflow_stack(int depth) {
  std::array<volatile char, 1000> frame{};
  return depth < 0 ? 0 : overflow_stack(depth + 1) + frame[1];
}

// Gives the thread a signal stack that has that much room beside the kernel's frame.
void use_signal_stack_with(std::size_t room) {
  const std::size_t size = getauxval(AT_MINSIGSTKSZ) + room;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, 8192 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory, 8192, PROT_NONE);
  const stack_t stack{memory + 8192, 0, size};
  if (sigaltstack(&stack, nullptr) != 0) std::abort();
}

// With AVX-512, the stack has a little less than 4 KiB.
void has_tiny_signal_stack(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  use_signal_stack_with(512);
  const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 3;
  while (std::clock() < end) {
    for (volatile int step = 0; step < 1'000'000;) step = step + 1;
  }
  print("went on");
}

// HOW: its handler has no signal stack and cannot run, or has a small one and aborts, as Rust's
// does.
void overflows_stack(const Arguments& arguments) {
  RANKLAP_FUNCTION();
  SignalAction action{};
  action.sa_handler = [](int /*number*/) { std::abort(); };
  if (arguments[0] == "small-signal-stack") {
    use_signal_stack_with(4096);
    action.sa_flags = SA_ONSTACK;
  }
  sigaction(SIGSEGV, &action, nullptr);
  overflow_stack(0);
}

// This is what gfortran's `call abort()` does.
void aborts_past_handler(const Arguments& /*none*/) {
  RANKLAP_FUNCTION();
  std::signal(SIGABRT, [](int /*number*/) {});
  std::signal(SIGABRT, SIG_DFL);
  std::abort();
}

void annotates_in_coroutine(const Arguments& /*none*/) {
  constexpr std::size_t size = 12288;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, 65536 + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory + 65536, size, PROT_READ | PROT_WRITE);
  ucontext_t caller{};
  ucontext_t coroutine{};
  getcontext(&coroutine);
  coroutine.uc_stack = {memory + 65536, 0, size};
  coroutine.uc_link = &caller;
  makecontext(
      &coroutine, [] { RANKLAP_SCOPE("coroutine"); }, 0);
  swapcontext(&caller, &coroutine);
  print("went on");
}

void ends_at_once(const Arguments& /*none*/) {
  spin(100);
  _exit(3);
}

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  return run_case({{"enters-a-region", enters_a_region},
                   {"passes-signal-on", passes_signal_on},
                   {"swaps-handlers", swaps_handlers},
                   {"handles-signal", handles_signal},
                   {"resets-signals", resets_signals},
                   {"fills-small-stack", fills_small_stack},
                   {"measures-address-space", measures_address_space},
                   {"exits-twice", exits_twice},
                   {"exits-on-all-threads", exits_on_all_threads},
                   {"needs-stack-in-handler", needs_stack_in_handler},
                   {"has-tiny-signal-stack", has_tiny_signal_stack},
                   {"overflows-stack", overflows_stack},
                   {"aborts-past-handler", aborts_past_handler},
                   {"annotates-in-coroutine", annotates_in_coroutine},
                   {"ends-at-once", ends_at_once}},
                  argc, argv);
}
