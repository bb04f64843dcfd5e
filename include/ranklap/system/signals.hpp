// Owns every signal handler that ranklap installs. A handler has the watchdog's thread save, and
// then does what would have happened without ranklap.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include <ranklap/system/save_requests.hpp>

namespace ranklap::detail {

// Some libraries install a handler only where they find the default action. These flags say which
// of them have yet to look, so that the default action is left for them to find.
struct AwaitedHandlers {
  bool open_mpi = false;  // It takes the crash signals in MPI_Init.
  bool python = false;    // It takes SIGINT, to raise KeyboardInterrupt.
  bool all = false;       // Python also notes the action of every signal, to restore it later.
};

// A program may install its own handler over ranklap's, and call ranklap's from it. Installing
// ranklap's on top again must then not make a cycle, so each layer is a separate function that
// knows the handler it replaced.
class SignalHandlers {
 public:
  // Puts ranklap's handlers on top where they should be and are not. One thread at a time calls
  // this.
  static void install(const AwaitedHandlers& awaited) {
    SaveRequests::get();
    for (std::size_t i = 0; i < watched_signals.size(); ++i) {
      const WatchedSignal& signal = watched_signals[i];
      const Action current = action_of(signal.number);
      if (!should_cover(signal, current, awaited)) continue;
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

  // This is async-signal-safe, so a forked child may call it.
  static void remove() {
    for (std::size_t i = 0; i < watched_signals.size(); ++i) {
      const std::size_t layer = layer_of(action_of(watched_signals[i].number));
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
    static constexpr WatchedSignal cause{SIGABRT, "MPI_Abort", SignalKind::crashes};
    SaveRequests& requests = SaveRequests::get();
    if (requests.has_listener()) requests.save(cause, true, false);
  }

 private:
  using Action = struct sigaction;
  using Handler = void (*)(int, siginfo_t*, void*);
  static constexpr std::size_t max_layers = 4;

  struct Layers {
    std::array<Action, max_layers> previous;
    std::size_t count;
  };

  // A Delivery is one call of one of ranklap's handlers.
  struct Delivery {
    const WatchedSignal& signal;
    const Action& previous;  // This is the action that the handler replaced.
    bool on_top;             // It is false if the program's handler has called this one.
    siginfo_t* info;
    void* context;
    bool has_context;  // It is false if the program has put the handler back with signal().
  };

  static bool should_cover(const WatchedSignal& signal, const Action& current,
                           const AwaitedHandlers& awaited) {
    if (layer_of(current) < max_layers || current.sa_handler == SIG_IGN) return false;
    if (is_function(current)) return signal.kind != SignalKind::time_limit;
    return !awaited.all && !(awaited.open_mpi && signal.kind == SignalKind::crashes) &&
           !(awaited.python && signal.number == SIGINT);
  }

  template <std::size_t layer>
  static void handler(int number, siginfo_t* info, void* context) {
    const std::size_t i = index_of_signal(number);
    const Action installed = action_of(number);
    const bool on_top = layer_of(installed) == layer;
    handle({watched_signals[i], layers_[i].previous[layer], on_top, info, context,
            on_top && (installed.sa_flags & SA_SIGINFO) != 0});
  }

  static void handle(const Delivery& delivery) {
    SaveRequests& requests = SaveRequests::get();
    const SignalKind kind = delivery.signal.kind;
    const bool has_handler = is_function(delivery.previous);
    // If the program's handler is on top, it decides what follows. But a fault that it passes on
    // to the default action would only come again.
    const bool is_fatal = !has_handler && (delivery.on_top || kind == SignalKind::crashes);
    const bool is_programs_own = kind == SignalKind::time_limit && !delivery.on_top;
    if (requests.has_listener() && !is_programs_own) {
      if (kind == SignalKind::crashes && has_handler) return handle_recoverable_fault(delivery);
      if (kind != SignalKind::crashes || delivery.on_top) {
        requests.save(delivery.signal, is_fatal, has_handler || !delivery.on_top);
      } else {
        requests.save_tentatively(delivery.signal);
      }
      if (kind == SignalKind::informs && !has_handler) return;
    }
    if (has_handler) {
      call_previous(delivery);
    } else if (is_fatal) {
      restore_default_action(delivery.signal.number);
      // The signal is delivered on return, so a core file shows where the fault was.
      if (delivery.on_top) raise(delivery.signal.number);
    }
  }

  // The program's handler may recover, or end the process without returning. So the save comes
  // first, and is withdrawn afterwards.
  static void handle_recoverable_fault(const Delivery& delivery) {
    SaveRequests& requests = SaveRequests::get();
    const int number = delivery.signal.number;
    const bool saves_first = requests.is_unfamiliar_fault(interrupted_instruction(delivery));
    if (saves_first) requests.save_tentatively(delivery.signal);
    call_previous(delivery);
    // If the handler returns from abort(), that function ends the process itself.
    const bool has_recovered = number != SIGABRT && is_function(action_of(number));
    if (has_recovered && saves_first) requests.note_recovery();
    if (!has_recovered && !saves_first) requests.save_tentatively(delivery.signal);
  }

  static void call_previous(const Delivery& delivery) {
    const Action& previous = delivery.previous;
    const int number = delivery.signal.number;
    if ((static_cast<unsigned>(previous.sa_flags) & SA_RESETHAND) != 0 && delivery.on_top)
      restore_default_action(number);
    if ((previous.sa_flags & SA_SIGINFO) != 0) {
      previous.sa_sigaction(number, delivery.info, delivery.context);
    } else {
      previous.sa_handler(number);
    }
  }

  static std::uintptr_t interrupted_instruction(const Delivery& delivery) {
    if (!delivery.has_context) return 0;
    [[maybe_unused]] const mcontext_t& registers =
        static_cast<const ucontext_t*>(delivery.context)->uc_mcontext;
#if defined(__x86_64__)
    return static_cast<std::uintptr_t>(registers.gregs[REG_RIP]);
#elif defined(__aarch64__)
    return registers.pc;
#else
    return 0;
#endif
  }

  static Action action_of(int number) {
    Action action{};
    sigaction(number, nullptr, &action);
    return action;
  }

  static void restore_default_action(int number) {
    Action default_action{};
    default_action.sa_handler = SIG_DFL;
    sigaction(number, &default_action, nullptr);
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

  static inline std::array<Layers, watched_signals.size()> layers_{};
};

}  // namespace ranklap::detail
