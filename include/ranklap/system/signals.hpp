// Owns the watchdog's signal handlers. A handler has the watchdog's thread save, and
// then does what would have happened without ranklap.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include <ranklap/system/borrowed_signal.hpp>
#include <ranklap/system/interruptions.hpp>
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
      if (!needs_our_handler(signal, current, awaited)) continue;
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
    if (requests.has_listener())
      with_own_registers(Interrupter::call, "", [&] { requests.save(cause, SignalAction::default_action); });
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

  static bool needs_our_handler(const WatchedSignal& signal, const Action& current,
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
        const SignalAction action = is_fatal ? SignalAction::default_action : SignalAction::programs_handler;
        with_registers(delivery, [&] { requests.save(delivery.signal, action); });
      } else {
        save_tentatively(delivery);
      }
      if (kind == SignalKind::asks_for_save && !has_handler) return;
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
    const bool saves_first = requests.is_among_first_faults_at(interrupted_instruction(delivery));
    if (saves_first) save_tentatively(delivery);
    call_previous(delivery);
    // If the handler returns from abort(), that function ends the process itself.
    const bool has_recovered = number != SIGABRT && is_function(action_of(number));
    if (has_recovered && saves_first) requests.note_recovery();
    if (!has_recovered && !saves_first) save_tentatively(delivery);
  }

  static void save_tentatively(const Delivery& delivery) {
    with_registers(delivery, [&] { SaveRequests::get().save_tentatively(delivery.signal); });
  }

  // Runs `save` while the watchdog can see where the signal has interrupted this thread.
  template <class Save>
  static void with_registers(const Delivery& delivery, const Save& save) {
    const char* const name = delivery.signal.name.data();
    if (!delivery.has_context) return with_own_registers(Interrupter::signal_unknown, name, save);
    with_registers(*static_cast<const ucontext_t*>(delivery.context), Interrupter::signal, name,
                   save);
  }

  template <class Save>
  [[gnu::noinline]] static void with_own_registers(Interrupter by, const char* name,
                                                   const Save& save) {
    ucontext_t context{};
    getcontext(&context);
    with_registers(context, by, name, save);
  }

  template <class Save>
  [[gnu::noinline]] static void with_registers(const ucontext_t& context, Interrupter by,
                                               const char* name, const Save& save) {
    const Interruptions::Entry entry{context, by, name};
    save();
    // After SIGUSR1, `save` does not wait for the file.
    entry.wait_until_copied([] { return SaveRequests::get().has_open_request(); });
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
    return registers_of(*static_cast<const ucontext_t*>(delivery.context)).back();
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

// A StackSignal is borrowed for one save. Its handler lets the watchdog copy the thread's stack. At
// most one exists at a time.
class StackSignal : public BorrowedSignal {
 public:
  explicit StackSignal(SignalMask blocked) : BorrowedSignal(handler, blocked) { is_in_use_ = true; }
  ~StackSignal() { is_in_use_ = false; }

 private:
  static void handler(int number, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) return take_default_action(number);
    const Interruptions::Entry entry{*static_cast<const ucontext_t*>(context), Interrupter::timer,
                                     ""};
    entry.wait_until_copied([] { return is_in_use_.load(); });
  }

  static inline std::atomic<bool> is_in_use_{false};
};

}  // namespace ranklap::detail
