// The program of test_soak.py: soak STEPS [STEP EVENT ARGUMENT]...
// It writes a line to its own file at each step, and at the given steps does something that could
// trip ranklap up. What it writes and how it ends depend only on its arguments.
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <thread>

#include <ranklap/annotate.hpp>

#include "../support/cases.hpp"
#include "../support/small_stack.hpp"

namespace {

int results = -1;
volatile std::sig_atomic_t signals_handled = 0;

void open_results() { results = open("results.txt", O_WRONLY | O_CREAT | O_APPEND, 0600); }

void note(const std::string& text) {
  const std::string line = text + "\n";
  expect(write(results, line.data(), line.size()) == static_cast<ssize_t>(line.size()), "written");
}

void compute(int step) {
  RANKLAP_ITERATION("step", step);
  const ranklap::Scope varying{"part " + std::to_string(step % 50)};
  for (int i = 0; i < 200; ++i) RANKLAP_SCOPE("cell");
  RANKLAP_COUNT("cells", 200);
}

void raise_handled(int number) {
  std::signal(number, [](int /*number*/) { signals_handled = signals_handled + 1; });
  std::raise(number);
  note("handled " + std::to_string(signals_handled));
}

void raise_ignored(int number) {
  std::signal(number, SIG_IGN);
  std::raise(number);
}

// Its handler notes the signal, and passes it on to the action that it has replaced.
void raise_chained(int number) {
  static struct sigaction earlier;
  struct sigaction action {};
  action.sa_handler = [](int caught) {
    signals_handled = signals_handled + 1;
    sigaction(caught, &earlier, nullptr);
    std::raise(caught);
  };
  sigaction(number, &action, &earlier);
  note(earlier.sa_handler == SIG_DFL ? "was default" : "was set");
  std::raise(number);
  note("handled " + std::to_string(signals_handled));
}

void reset_signals(int /*none*/) {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
}

// Computes until a timer's handler calls exit(), at whichever instruction that may be.
void exit_from_timer(int microseconds) {
  std::signal(SIGVTALRM, [](int /*number*/) { std::exit(6); });  // NOLINT(bugprone-signal-handler)
  const itimerval once{{0, 0}, {0, microseconds}};
  setitimer(ITIMER_VIRTUAL, &once, nullptr);
  for (int step = 0;; ++step) compute(step);
}

// The child raises `number` unless that is 0, and otherwise exits.
void fork_child(int number) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    compute(0);
    if (number != 0) std::raise(number);
    std::exit(4);
  }
  int status = 0;
  waitpid(child, &status, 0);
  note("child ended with " + std::to_string(status));
}

// The child is a shell, which sends itself that signal.
void start_child(int number) {
  const std::string command = "kill -" + std::to_string(number) + " $$";
  note("shell ended with " + std::to_string(std::system(command.c_str())));
}

// A thread with a stack of 32 KiB works with 8 KiB of it left, and then with under 1 KiB.
void fill_small_stack(int milliseconds) {
  static std::atomic<bool> is_done;
  is_done = false;
  const auto work = [](void* /*argument*/) -> void* {
    const std::size_t used = stack_left_below(__builtin_frame_address(0)) - 8192;
    *static_cast<volatile char*>(alloca(used)) = 0;
    for (int step = 0; step < 20; ++step) compute(step);
    *static_cast<volatile char*>(alloca(7168)) = 0;
    while (!is_done) {
    }
    return nullptr;
  };
  const pthread_t thread = start_thread_with_stack(32768, work);
  sleep_ms(milliseconds);
  is_done = true;
  pthread_join(thread, nullptr);
}

// The program does no arithmetic on reals, so any trap or flag is ranklap's.
void trap_arithmetic(int /*none*/) { feenableexcept(FE_ALL_EXCEPT); }

void cancel_thread(int steps) {
  static std::atomic<int> done;
  done = 0;
  const auto work = [](void* /*argument*/) -> void* {
    for (;; ++done) {
      RANKLAP_SCOPE("worker");
      compute(done);
      pthread_testcancel();
    }
  };
  pthread_t thread{};
  pthread_create(&thread, nullptr, work, nullptr);
  while (done < steps) sleep_ms(1);
  pthread_cancel(thread);
  void* result = nullptr;
  pthread_join(thread, &result);
  note(result == PTHREAD_CANCELED ? "cancelled" : "not cancelled");
}

// Closes every descriptor from 3 up, and gives their numbers to files of its own.
void close_descriptors(int files) {
  close_range(3, ~0U, 0);
  for (int i = 0; i < files; ++i) open("untouched.txt", O_WRONLY | O_CREAT, 0600);
  open_results();
}

void close_stream(int stream) {
  std::fflush(stdout);
  close(stream);
}

const std::map<std::string, void (*)(int)> events = {
    {"raise", [](int number) { std::raise(number); }},
    {"raise-handled", raise_handled},
    {"raise-ignored", raise_ignored},
    {"raise-chained", raise_chained},
    {"reset-signals", reset_signals},
    {"start-child", start_child},
    {"fill-small-stack", fill_small_stack},
    {"trap-arithmetic", trap_arithmetic},
    {"exit", [](int status) { std::exit(status); }},
    {"exit-at-once", [](int status) { _exit(status); }},
    {"exit-from-thread", [](int status) { std::thread{[=] { std::exit(status); }}.join(); }},
    {"exit-from-timer", exit_from_timer},
    {"fork", fork_child},
    {"cancel-thread", cancel_thread},
    {"close-descriptors", close_descriptors},
    {"close-stream", close_stream},
};

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const Arguments arguments{argv + 1, argv + argc};
  RANKLAP_FUNCTION();
  open_results();
  for (int step = 0; step < std::stoi(arguments.at(0)); ++step) {
    compute(step);
    note("step " + std::to_string(step) + ", flags " + std::to_string(fetestexcept(FE_ALL_EXCEPT)));
    std::printf("step %d\n", step);
    for (std::size_t i = 1; i + 2 < arguments.size(); i += 3) {
      if (std::stoi(arguments[i]) == step) events.at(arguments[i + 1])(std::stoi(arguments[i + 2]));
    }
  }
}
