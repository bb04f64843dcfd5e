// The watchdog's signal handlers. A handler only asks the watchdog's thread to save and waits for
// it, which is async-signal-safe; then it does what would have been done without ranklap.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>

#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

enum class SignalKind { terminates, informs, crashes };

struct WatchedSignal {
  int number;
  std::string_view name;
  SignalKind kind;
};

inline constexpr std::array<WatchedSignal, 8> watched_signals = {{
    {SIGTERM, "SIGTERM", SignalKind::terminates},
    {SIGINT, "SIGINT", SignalKind::terminates},
    {SIGXCPU, "SIGXCPU", SignalKind::terminates},
    {SIGUSR1, "SIGUSR1", SignalKind::informs},
    {SIGSEGV, "SIGSEGV", SignalKind::crashes},
    {SIGBUS, "SIGBUS", SignalKind::crashes},
    {SIGFPE, "SIGFPE", SignalKind::crashes},
    {SIGABRT, "SIGABRT", SignalKind::crashes},
}};

// Shared by the handlers and the watchdog's thread. Signals are rare, so all of it is
// sequentially consistent.
struct SaveRequests {
  Doorbell doorbell;
  std::atomic<pid_t> listener{0};  // the process whose watchdog is running
  std::atomic<Nanoseconds> grace{0};
  std::atomic<const WatchedSignal*> cause{nullptr};
  std::atomic<unsigned> asked{0};
  std::atomic<unsigned> served{0};
  std::atomic<Nanoseconds> ending_since{0};  // when the latest signal came that may end the process
  std::atomic<bool> dying{false};  // a signal is being held whose default action ends the process
};

// A program may install its own handler over ranklap's, and call ranklap's from it. Installing
// ranklap's on top again must then not make a circle, so each layer is a function of its own that
// knows what lay beneath it.
class SignalHandlers {
 public:
  // Never destroyed: a handler may run at any time.
  static SaveRequests& requests() {
    static SaveRequests& shared = *(requests_ = new SaveRequests);
    return shared;
  }

  // Puts ranklap's handlers on top where they are not. One thread at a time calls this.
  // Open MPI adds its backtrace handlers in MPI_Init only where there is none yet, so until then
  // crash signals with no handler are left alone.
  static void install(bool before_open_mpi) {
    requests();
    for (std::size_t i = 0; i < watched_signals.size(); ++i) {
      const WatchedSignal& signal = watched_signals[i];
      Action now{};
      sigaction(signal.number, nullptr, &now);
      if (layer_of(now) < max_layers ||
          (now.sa_handler == SIG_IGN && signal.kind != SignalKind::informs) ||
          (now.sa_handler == SIG_DFL && signal.kind == SignalKind::crashes && before_open_mpi)) {
        continue;
      }
      Layers& layers = layers_[i];
      std::size_t layer = 0;
      while (layer < layers.count && layers.beneath[layer].sa_handler != now.sa_handler) ++layer;
      if (layer == max_layers) continue;
      if (layer == layers.count) layers.beneath[layers.count++] = now;
      Action mine = now;  // its mask, and whether calls are restarted, stay as the program chose
      const int kept =
          is_function(now) ? now.sa_flags & (SA_RESTART | SA_NODEFER | SA_ONSTACK) : SA_RESTART;
      mine.sa_flags = kept | SA_SIGINFO | (signal.number == SIGSEGV ? SA_ONSTACK : 0);
      mine.sa_sigaction = handler_of(layer);
      Action replaced{};
      sigaction(signal.number, &mine, &replaced);
      // The program installed one just now: put that back, and cover it next time.
      if (replaced.sa_handler != now.sa_handler) sigaction(signal.number, &replaced, nullptr);
    }
  }

  static void remove() {
    for (std::size_t i = 0; i < watched_signals.size(); ++i) {
      Action now{};
      sigaction(watched_signals[i].number, nullptr, &now);
      const std::size_t layer = layer_of(now);
      if (layer < max_layers)
        sigaction(watched_signals[i].number, &layers_[i].beneath[layer], nullptr);
    }
  }

  // A handler for a stack overflow needs another stack. This gives the calling thread one.
  static void add_signal_stack() {
    // Earlier handlers run on it too, so it is as large as a thread's, with a guard below.
    constexpr std::size_t size = std::size_t{8} << 20U;
    constexpr std::size_t guard = 65536;
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    stack.ss_sp =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    stack.ss_flags = 0;
    stack.ss_size = size;
    if (stack.ss_sp != MAP_FAILED && mprotect(stack.ss_sp, guard, PROT_NONE) == 0)
      sigaltstack(&stack, nullptr);
  }

  static constexpr Nanoseconds longest_save = 3'000'000'000;

 private:
  using Action = struct sigaction;
  using Handler = void (*)(int, siginfo_t*, void*);
  static constexpr std::size_t max_layers = 4;

  struct Layers {
    std::array<Action, max_layers> beneath;
    std::size_t count;
    std::atomic<Nanoseconds> last_came;
  };

  template <std::size_t layer>
  static void handler(int number, siginfo_t* info, void* context) {
    handle(layer, number, info, context);
  }

  static void handle(std::size_t layer, int number, siginfo_t* info, void* context) {
    std::size_t i = 0;
    while (i + 1 < watched_signals.size() && watched_signals[i].number != number) ++i;
    const int error = errno;
    Action installed{};
    sigaction(number, nullptr, &installed);
    const bool on_top = layer_of(installed) == layer;
    const Action& beneath = layers_[i].beneath[layer];
    wait_for_save(i, on_top, is_function(beneath));
    errno = error;
    pass_on(watched_signals[i], beneath, on_top, info, context);
  }

  static Handler handler_of(std::size_t layer) {
    return std::array<Handler, max_layers>{handler<0>, handler<1>, handler<2>, handler<3>}[layer];
  }

  // max_layers if it is not one of ranklap's.
  static std::size_t layer_of(const Action& action) {
    std::size_t layer = 0;
    while (layer < max_layers && action.sa_sigaction != handler_of(layer)) ++layer;
    return layer;
  }

  static bool is_function(const Action& action) {
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  }

  static void wait_for_save(std::size_t index, bool on_top, bool has_handler) {
    SaveRequests& shared = *requests_.load();
    if (shared.listener != getpid()) return;
    const WatchedSignal& signal = watched_signals[index];
    const bool terminates = signal.kind == SignalKind::terminates;
    const Nanoseconds grace = terminates ? shared.grace.load() : 0;
    if (terminates && on_top && !has_handler) shared.dying = true;

    // A signal that comes again soon, or is passed down the layers, shares the first one's grace.
    Nanoseconds since = steady_ns();
    Nanoseconds first = layers_[index].last_came;
    const bool is_new = signal.kind == SignalKind::informs ||
                        ((first == 0 || since - first > grace + longest_save) &&
                         layers_[index].last_came.compare_exchange_strong(first, since));
    if (is_new) {
      if (signal.kind != SignalKind::informs) shared.ending_since = since;
      shared.cause = &signal;
      ++shared.asked;
      shared.doorbell.ring();
    } else {
      since = first;
    }
    // A handler may end the process, so the save must be over before one runs.
    if (signal.kind == SignalKind::informs && on_top && !has_handler) return;
    for (Nanoseconds waited = steady_ns() - since;
         waited < grace || (waited < longest_save && shared.served != shared.asked);
         waited = steady_ns() - since) {
      sleep_for(1'000'000);
    }
  }

  // `on_top` is false where the program's handler has called this one. Without ranklap it would
  // have found nothing to call, so the default action is not taken then.
  static void pass_on(const WatchedSignal& signal, const Action& beneath, bool on_top,
                      siginfo_t* info, void* context) {
    Action standard{};
    standard.sa_handler = SIG_DFL;
    if (is_function(beneath)) {
      if ((static_cast<unsigned>(beneath.sa_flags) & SA_RESETHAND) != 0 && on_top)
        sigaction(signal.number, &standard, nullptr);
      if ((beneath.sa_flags & SA_SIGINFO) != 0) {
        beneath.sa_sigaction(signal.number, info, context);
      } else {
        beneath.sa_handler(signal.number);
      }
    } else if (signal.kind != SignalKind::informs && on_top) {
      sigaction(signal.number, &standard, nullptr);
      raise(signal.number);  // delivered on return, so a core file shows the place of the fault
    }
  }

  static inline std::atomic<SaveRequests*> requests_{nullptr};
  static inline std::array<Layers, watched_signals.size()> layers_{};
};

}  // namespace ranklap::detail
