// Owns the watchdog's signal handlers. A handler has the watchdog's thread save, and
// then does what would have happened without ranklap.
#pragma once

#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include <ranklap/features/watchdog/fatal_signals.hpp>
#include <ranklap/features/watchdog/heartbeat_requests.hpp>
#include <ranklap/features/watchdog/hydra_status.hpp>
#include <ranklap/system/environment.hpp>
#include <ranklap/system/interruptions.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/save_requests.hpp>
#include <ranklap/system/signal_functions.hpp>
#include <ranklap/system/spare_stacks.hpp>

namespace ranklap::detail {

// ranklap's handler intercepts a signal, and chains to the action that it has replaced. The wrapper
// of sigaction shows the program only that chained action. A call that passes by the wrapper can
// install a handler in front of ranklap's, and call ranklap's from it. Intercepting that one too
// must not make a cycle, so ranklap has a few numbered handlers, each with its own chained action.
class SignalHandlers {
 public:
  enum class Interception { none, only_sigusr1, all_but_default_crashes, all };

  // Puts ranklap's handlers on top where they should be and are not.
  static void install(Interception interception) noexcept {
    SaveRequests::get();
    if (owner_.exchange(::getpid()) == 0) {
      is_under_hydra_ = !env_variable("MPI_LOCALNRANKS").empty();
      // A forked child has no watchdog, so it gets the program's own signal actions back.
      pthread_atfork(nullptr, nullptr, remove);
    }
    interception_ = interception;
    refresh();
  }

  // This has an effect only between install(all_but_default_crashes) and remove().
  static void intercept_default_crashes() noexcept {
    Interception expected = Interception::all_but_default_crashes;
    interception_.compare_exchange_strong(expected, Interception::all);
  }

  // Intercepts the actions that the program has set without passing through the wrapper.
  static void refresh() noexcept {
    if (interception_ == Interception::none) return;
    for (const WatchedSignal& signal : watched_signals) {
      if (should_intercept(signal, SignalActions::get(signal.number)))
        locked([&] { intercept(signal); });
    }
  }

  // This is async-signal-safe, so a forked child may call it.
  static void remove() noexcept {
    if (interception_.exchange(Interception::none) == Interception::none) return;
    locked([] {
      for (const WatchedSignal& signal : watched_signals) restore(signal);
    });
  }

  // Runs the program's call of sigaction or signal, which finds and changes its own action.
  template <class Call>
  static void with_programs_action(int number, const Call& call) noexcept {
    if (!is_watching(number)) return call();
    const WatchedSignal& signal = watched_signals[index_of_signal(number)];
    locked([&] {
      restore(signal);
      call();
      // A handler that restores the default action may raise its signal again at once.
      if (!Deaths::has_open_fault() || has_room_for_second_signal()) intercept(signal);
    });
  }

  // If sigaction has returned ranklap's action, this puts the chained one in its place.
  static void show_chained(int number, SignalAction& action) noexcept {
    if (is_watching(number) && index_of_handler(action) < max_handlers)
      locked([&] { action = chained_action(watched_signals[index_of_signal(number)], action); });
  }

 private:
  using Handler = void (*)(int, siginfo_t*, void*);
  static constexpr std::size_t max_handlers = 4;

  struct Chain {
    std::array<SignalAction, max_handlers> actions;
    std::size_t count;
  };

  // A Delivery is one call of one of ranklap's handlers.
  struct Delivery {
    const WatchedSignal& signal;
    siginfo_t* info;
    void* context;
    std::uintptr_t frame;
    SignalAction chained{};
    bool on_top = false;       // false if the program's handler has called this one
    bool has_context = false;  // false if the program has put the handler back with signal()
  };

  // No handler can interrupt the thread that has the lock. In a child, its holder may be gone.
  template <class Work>
  static void locked(const Work& work) noexcept {
    if (owner_ != ::getpid()) return work();
    const SignalBlocker blocker{all_signals};
    const Lock lock{mutex_};
    work();
  }

  // A child of vfork shares this memory, but has its own actions.
  static bool is_watching(int number) {
    return interception_ != Interception::none &&
           watched_signals[index_of_signal(number)].number == number && owner_ == ::getpid();
  }

  static Chain& chain_of(const WatchedSignal& signal) {
    return chains_[index_of_signal(signal.number)];
  }

  static bool should_intercept(const WatchedSignal& signal, const SignalAction& current) {
    const Interception interception = interception_;
    if (interception == Interception::none || index_of_handler(current) < max_handlers ||
        current.sa_handler == SIG_IGN)
      return false;
    if (interception == Interception::only_sigusr1) return signal.kind == SignalKind::asks_for_save;
    // A closed pipe is the ordinary end of a tool, and no fault in a program that handles it.
    if (signal.number == SIGPIPE) return !is_function(current) && Deaths::is_rank();
    if (is_function(current)) return signal.kind != SignalKind::time_limit;
    return interception == Interception::all || signal.kind != SignalKind::crashes;
  }

  static void intercept(const WatchedSignal& signal) {
    const SignalAction current = SignalActions::get(signal.number);
    if (!should_intercept(signal, current)) return;
    Chain& chain = chain_of(signal);
    std::size_t index = 0;
    while (index < chain.count && chain.actions[index].sa_handler != current.sa_handler) ++index;
    if (index == max_handlers) return;
    chain.actions[index] = current;
    chain.count = std::max(chain.count, index + 1);
    SignalAction mine = current;  // The program's mask and restart setting are kept.
    const int kept = is_function(current)
                         ? current.sa_flags & (SA_RESTART | SA_NODEFER | SA_ONSTACK)
                         : SA_RESTART | SA_ONSTACK;
    mine.sa_flags = kept | SA_SIGINFO | (signal.number == SIGSEGV ? SA_ONSTACK : 0);
    mine.sa_sigaction = handler_at(index);
    SignalActions::replace(signal.number, current, mine);
  }

  static SignalAction chained_action(const WatchedSignal& signal, const SignalAction& mine) {
    SignalAction own = chain_of(signal).actions[index_of_handler(mine)];
    // siginterrupt changes this flag without passing through the wrapper.
    if (is_function(own))
      own.sa_flags = (own.sa_flags & ~SA_RESTART) | (mine.sa_flags & SA_RESTART);
    return own;
  }

  static void restore(const WatchedSignal& signal) {
    const SignalAction mine = SignalActions::get(signal.number);
    const std::size_t index = index_of_handler(mine);
    if (index == max_handlers) return;
    SignalActions::set(signal.number, chained_action(signal, mine));
    if (Chain& chain = chain_of(signal); index + 1 == chain.count) --chain.count;
  }

  template <std::size_t index>
  static void handler(int number, siginfo_t* info, void* context) {
    Delivery delivery{watched_signals[index_of_signal(number)], info, context,
                      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))};
    locked([&] {
      const SignalAction installed = SignalActions::get(number);
      delivery.chained = chain_of(delivery.signal).actions[index];
      delivery.on_top = index_of_handler(installed) == index;
      delivery.has_context = delivery.on_top && (installed.sa_flags & SA_SIGINFO) != 0;
      if (delivery.on_top &&
          (static_cast<unsigned>(delivery.chained.sa_flags) & SA_RESETHAND) != 0 &&
          is_function(delivery.chained)) {
        SignalActions::set(number, action_with(SIG_DFL));
        if (delivery.signal.kind != SignalKind::crashes || has_room_for_second_signal())
          intercept(delivery.signal);
      }
    });
    // This comes before the save, for which the launcher may leave no time.
    const SignalKind kind = delivery.signal.kind;
    if (kind != SignalKind::crashes && (delivery.on_top || kind != SignalKind::time_limit))
      HeartbeatRequests::get().note_signal(number, kind != SignalKind::asks_for_save);
    if (is_function(delivery.chained) && !is_cleanup_of_script(delivery) &&
        !has_no_room_for_handler(delivery)) {
      save_and_call_handler(delivery);
    } else if (delivery.on_top || delivery.signal.kind == SignalKind::crashes) {
      // A handler that calls this one decides itself what follows, but a fault would come again.
      handle_default_action(delivery);
    } else if (delivery.signal.kind != SignalKind::time_limit) {
      save_beside_handler(delivery);
    }
  }

  // A shell with a trap on EXIT has one handler for all fatal signals, which would end it.
  static bool is_cleanup_of_script(const Delivery& delivery) {
    return interception_ == Interception::only_sigusr1 &&
           delivery.chained.sa_handler == SignalActions::get(SIGILL).sa_handler;
  }

  // Returns whether the kernel would have ended the process, because the program's handler has not
  // asked for a signal stack and the thread's own has overflowed.
  static bool has_no_room_for_handler(const Delivery& delivery) {
    if (delivery.signal.number != SIGSEGV || !delivery.has_context ||
        (delivery.chained.sa_flags & SA_ONSTACK) != 0 || room_on_signal_stack() == SIZE_MAX)
      return false;
    const auto& context = *static_cast<const ucontext_t*>(delivery.context);
    return !can_grow_stack_at(registers_of(context)[stack_pointer_register]);
  }

  static void save_and_call_handler(const Delivery& delivery) {
    if (delivery.signal.kind == SignalKind::crashes && SaveRequests::get().has_listener())
      return handle_recoverable_fault(delivery);
    save_beside_handler(delivery);
    call_chained(delivery);
  }

  static void handle_default_action(const Delivery& delivery) {
    SaveRequests& requests = SaveRequests::get();
    const WatchedSignal& signal = delivery.signal;
    if (signal.kind == SignalKind::asks_for_save && owner_ == ::getpid()) {
      if (!requests.has_listener()) return;
      return with_registers(delivery, [&](const Interruptions::Entry& entry) {
        requests.ask_for_save(signal);
        entry.wait_until_copied([&] { return requests.has_open_request(); });
      });
    }
    if (requests.has_listener() && signal.kind == SignalKind::crashes) {
      DeathRecord death = death_of(delivery);
      save_death(delivery, death, delivery.on_top);
    } else if (requests.has_listener()) {
      with_registers(delivery, [&](const Interruptions::Entry& /*entry*/) {
        requests.save_before_default_action(signal);
      });
      if (is_under_hydra_) close_streams_after_death();
    }
    if (owner_ == ::getpid()) interception_ = Interception::none;
    locked([&] { SignalActions::set(signal.number, action_with(SIG_DFL)); });
    // The signal is delivered on return, so a core file shows where the fault was.
    if (delivery.on_top) raise(signal.number);
  }

  // The program's handler may recover, or end the process without returning. So the save comes
  // first, and is withdrawn afterwards.
  static void handle_recoverable_fault(const Delivery& delivery) {
    SaveRequests& requests = SaveRequests::get();
    const int number = delivery.signal.number;
    const bool saves_first = requests.is_among_first_faults_at(interrupted_instruction(delivery));
    DeathRecord death = death_of(delivery);
    if (saves_first) save_death(delivery, death, false);
    // The handler may abort.
    if (saves_first && number != SIGABRT && !has_room_for_second_signal())
      locked([] { restore(watched_signals[index_of_signal(SIGABRT)]); });
    call_chained(delivery);
    if (number != SIGABRT && has_programs_handler(delivery.signal)) {
      if (saves_first) Deaths::note_recovery();
    } else if (is_pending(number) || SignalActions::get(number).sa_handler == SIG_DFL) {
      save_death(delivery, death, true);
    }
    // Otherwise the save stays until the watchdog sees the program go on. A handler that runs only
    // once may have mended the fault, and SIGABRT ends the process only if abort() has raised it.
  }

  static bool has_room_for_second_signal() {
    return room_on_signal_stack() >= small_stack_size / 8;
  }

  static bool has_programs_handler(const WatchedSignal& signal) {
    SignalAction action = SignalActions::get(signal.number);
    show_chained(signal.number, action);
    return is_function(action);
  }

  static void save_beside_handler(const Delivery& delivery) {
    if (!SaveRequests::get().has_listener()) return;
    with_registers(delivery, [&](const Interruptions::Entry& /*entry*/) {
      SaveRequests::get().save_before_handler(delivery.signal);
    });
  }

  static DeathRecord death_of(const Delivery& delivery) {
    DeathRecord death;
    describe_signal(death, delivery.signal, delivery.has_context ? delivery.info : nullptr,
                    static_cast<const ucontext_t*>(delivery.context));
    death.frame = delivery.frame;
    return death;
  }

  static void save_death(const Delivery& delivery, DeathRecord& death, bool is_certain) {
    death.is_certain = is_certain;
    with_registers(delivery, [&](const Interruptions::Entry& /*entry*/) { Deaths::save(death); });
  }

  // Runs save(entry) while the watchdog can see where the signal has interrupted this thread.
  template <class Save>
  static void with_registers(const Delivery& delivery, const Save& save) {
    const char* const name = delivery.signal.name.data();
    if (!delivery.has_context) return with_own_registers(Interrupter::signal_unknown, name, save);
    save(Interruptions::Entry{*static_cast<const ucontext_t*>(delivery.context),
                              Interrupter::signal, name});
  }

  static void call_chained(const Delivery& delivery) {
    const SignalAction& chained = delivery.chained;
    if ((chained.sa_flags & SA_SIGINFO) != 0) {
      chained.sa_sigaction(delivery.signal.number, delivery.info, delivery.context);
    } else {
      chained.sa_handler(delivery.signal.number);
    }
  }

  static std::uintptr_t interrupted_instruction(const Delivery& delivery) {
    if (!delivery.has_context) return 0;
    return registers_of(*static_cast<const ucontext_t*>(delivery.context)).back();
  }

  static Handler handler_at(std::size_t index) {
    return std::array<Handler, max_handlers>{handler<0>, handler<1>, handler<2>, handler<3>}[index];
  }

  // Returns the index of a handler, or max_handlers if it is not one of ranklap's.
  static std::size_t index_of_handler(const SignalAction& action) {
    std::size_t index = 0;
    while (index < max_handlers && action.sa_sigaction != handler_at(index)) ++index;
    return index;
  }

  static bool is_function(const SignalAction& action) {
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  }

  static inline std::atomic<pid_t> owner_{0};  // the process that has installed the handlers
  static inline std::atomic<Interception> interception_{Interception::none};
  static inline std::atomic<bool> is_under_hydra_{false};
  static inline Mutex mutex_;  // guards chains_, and every change of a watched signal's action
  static inline std::array<Chain, watched_signals.size()> chains_{};
};

}  // namespace ranklap::detail
