// These are the watchdog's signal handlers. A handler only asks the watchdog's thread to save and
// waits for it, which is async-signal-safe. Then it does what would have happened without ranklap.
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

// The handlers and the watchdog's thread share this. Signals are rare, so every access is
// sequentially consistent.
struct SaveRequests {
  Semaphore wake_up;
  std::atomic<pid_t> listener{0};  // This is the process whose watchdog is running.
  std::atomic<Nanoseconds> grace{0};
  std::atomic<const WatchedSignal*> cause{nullptr};
  std::atomic<unsigned> asked{0};
  std::atomic<unsigned> served{0};
  std::atomic<Nanoseconds> ending_since{0};     // This is when the last possibly fatal signal came.
  std::atomic<bool> holds_fatal_signal{false};  // A signal that will end the process is held back.
};

// A program may install its own handler over ranklap's, and call ranklap's from it. Installing
// ranklap's on top again must then not make a cycle, so each layer is a separate function that
// knows the handler it replaced.
class SignalHandlers {
 public:
  // The object is never destroyed, because a handler may run at any time.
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
      Action current{};
      sigaction(signal.number, nullptr, &current);
      if (layer_of(current) < max_layers ||
          (current.sa_handler == SIG_IGN && signal.kind != SignalKind::informs) ||
          (current.sa_handler == SIG_DFL && signal.kind == SignalKind::crashes &&
           before_open_mpi)) {
        continue;
      }
      Layers& layers = layers_[i];
      std::size_t layer = 0;
      while (layer < layers.count && layers.previous[layer].sa_handler != current.sa_handler)
        ++layer;
      if (layer == max_layers) continue;
      if (layer == layers.count) layers.previous[layers.count++] = current;
      Action mine = current;  // The program's mask and restart setting are kept.
      const int kept = is_function(current)
                           ? current.sa_flags & (SA_RESTART | SA_NODEFER | SA_ONSTACK)
                           : SA_RESTART;
      mine.sa_flags = kept | SA_SIGINFO | (signal.number == SIGSEGV ? SA_ONSTACK : 0);
      mine.sa_sigaction = handler_of(layer);
      Action replaced{};
      sigaction(signal.number, &mine, &replaced);
      // If the program has installed a handler just now, it is put back until the next call.
      if (replaced.sa_handler != current.sa_handler) sigaction(signal.number, &replaced, nullptr);
    }
  }

  static void remove() {
    for (std::size_t i = 0; i < watched_signals.size(); ++i) {
      Action current{};
      sigaction(watched_signals[i].number, nullptr, &current);
      const std::size_t layer = layer_of(current);
      if (layer < max_layers)
        sigaction(watched_signals[i].number, &layers_[i].previous[layer], nullptr);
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

  // MPI_Abort ends the process without a signal, so its wrapper asks for the save.
  static void save_before_abort() noexcept {
    static constexpr WatchedSignal cause{0, "MPI_Abort", SignalKind::crashes};
    SaveRequests* const shared = requests_.load();
    if (shared == nullptr || shared->listener != getpid()) return;
    const Nanoseconds since = steady_ns();
    shared->cause = &cause;
    ++shared->asked;
    shared->wake_up.post();
    while (shared->served != shared->asked && steady_ns() - since < longest_save)
      sleep_for(1'000'000);
  }

  static constexpr Nanoseconds longest_save = 3'000'000'000;

 private:
  using Action = struct sigaction;
  using Handler = void (*)(int, siginfo_t*, void*);
  static constexpr std::size_t max_layers = 4;

  struct Layers {
    std::array<Action, max_layers> previous;
    std::size_t count;
    std::atomic<Nanoseconds> last_received;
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
    const Action& previous = layers_[i].previous[layer];
    wait_for_save(i, on_top, is_function(previous));
    errno = error;
    call_previous(watched_signals[i], previous, on_top, info, context);
  }

  static Handler handler_of(std::size_t layer) {
    return std::array<Handler, max_layers>{handler<0>, handler<1>, handler<2>, handler<3>}[layer];
  }

  // Returns the layer that a handler belongs to, or max_layers if it is not one of ranklap's.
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
    if (terminates && on_top && !has_handler) shared.holds_fatal_signal = true;

    // A signal that comes again soon, or is passed down the layers, shares the first one's grace.
    Nanoseconds since = steady_ns();
    Nanoseconds first = layers_[index].last_received;
    const bool is_new = signal.kind == SignalKind::informs ||
                        ((first == 0 || since - first > grace + longest_save) &&
                         layers_[index].last_received.compare_exchange_strong(first, since));
    if (is_new) {
      if (signal.kind != SignalKind::informs) shared.ending_since = since;
      shared.cause = &signal;
      ++shared.asked;
      shared.wake_up.post();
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
  static void call_previous(const WatchedSignal& signal, const Action& previous, bool on_top,
                            siginfo_t* info, void* context) {
    Action default_action{};
    default_action.sa_handler = SIG_DFL;
    if (is_function(previous)) {
      if ((static_cast<unsigned>(previous.sa_flags) & SA_RESETHAND) != 0 && on_top)
        sigaction(signal.number, &default_action, nullptr);
      if ((previous.sa_flags & SA_SIGINFO) != 0) {
        previous.sa_sigaction(signal.number, info, context);
      } else {
        previous.sa_handler(signal.number);
      }
    } else if (signal.kind != SignalKind::informs && on_top) {
      sigaction(signal.number, &default_action, nullptr);
      raise(signal.number);  // It is delivered on return, so a core file shows where the fault was.
    }
  }

  static inline std::atomic<SaveRequests*> requests_{nullptr};
  static inline std::array<Layers, watched_signals.size()> layers_{};
};

}  // namespace ranklap::detail
