// The program of test_soak.py: soak STEPS [STEP EVENT ARGUMENT]...
// It writes a line to its own file at each step, and at the given steps does something that could
// trip ranklap up. What it writes and how it ends depend only on its arguments.
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include <ranklap/annotate.hpp>

#include "../support/cases.hpp"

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
}

void raise_handled(int number) {
  std::signal(number, [](int /*number*/) { signals_handled = signals_handled + 1; });
  sleep_ms(8);  // The watchdog may or may not cover the handler meanwhile.
  std::raise(number);
  note("handled " + std::to_string(signals_handled));
}

void raise_ignored(int number) {
  std::signal(number, SIG_IGN);
  sleep_ms(8);
  std::raise(number);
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
    note("step " + std::to_string(step));
    std::printf("step %d\n", step);
    for (std::size_t i = 1; i + 2 < arguments.size(); i += 3) {
      if (std::stoi(arguments[i]) == step) events.at(arguments[i + 1])(std::stoi(arguments[i + 2]));
    }
  }
}
