// What every MPI wrapper does: finds the function it stands in front of, and calls it inside a
// region. A process may hold several copies of the wrappers, such as its own and a preloaded one.
// The runtime tells only one of them what is wanted, and the others just pass calls on.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <string>
#include <utility>

#include <ranklap/annotate.hpp>
#include <ranklap/mpi/transport.hpp>

#include "call_watcher.hpp"

// RTLD_NEXT depends on who asks, so no module may borrow another's copy of this.
#pragma GCC visibility push(hidden)
namespace ranklap::detail::pmpi {

using AnyFunction = void (*)();

// One wrapper. It is constant-initialised, since static constructors may call MPI.
struct Wrapped {
  Site site;
  const char* symbol;
  Role role;
  Language language;
  AnyFunction next;  // null until the first call
};

// The bits of State::wanted.
inline constexpr unsigned want_time = 1;
inline constexpr unsigned want_counts = 2;
inline constexpr unsigned want_peers = 4;

struct State {
  unsigned wanted = 0;  // relaxed: a thread that sees a change late only applies it late
  std::atomic<bool> chosen{false};  // this is the copy that the runtime talks to
  std::atomic<bool> stands_aside{false};
  std::atomic<bool> saw_init{false};
  std::atomic<bool> watched{false};
  std::atomic<bool> needed{false};  // Some running channel needs the wrappers.
};

inline State state;

inline CallMemory& memory() {
  static CallMemory& kept = *new CallMemory;
  return kept;
}

// Defined by whoever includes the wrappers. `caller` is the address that called a wrapper, and
// `linked` its PMPI_ function, if the linker knew it. The result is null if there is none.
AnyFunction find_next(const char* symbol, AnyFunction linked, const void* caller) noexcept;

inline AnyFunction next_in_line(const char* symbol) noexcept {
  void* found = dlsym(RTLD_NEXT, symbol);
  if (found == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
  return reinterpret_cast<AnyFunction>(found);
}

inline bool needs_wrappers(const Demand& demand) { return demand.mpi_calls || demand.comm_option; }

inline void on_demand(const Demand* demand) noexcept {
  state.chosen = true;
  state.needed = needs_wrappers(*demand);
  unsigned wanted = 0;
  if (demand->mpi_calls && !state.stands_aside) {
    wanted = want_time | (demand->mpi_counts ? want_counts : 0) |
             (demand->pending_calls ? want_peers : 0);
  }
  if (state.watched.exchange(wanted > want_time) && wanted <= want_time)
    guarded([] { memory().requests.clear(); });
  set_relaxed(state.wanted, wanted);
}

// MPI_Initialized is alike in every MPI, and any thread may call it at any time.
inline bool was_initialised_unseen() {
  if (!state.chosen || state.saw_init || state.stands_aside) return false;
  auto* ask = reinterpret_cast<int (*)(int*)>(global_symbol("PMPI_Initialized"));
  int initialised = 0;
  return ask != nullptr && ask(&initialised) == 0 && initialised != 0;
}

inline constexpr std::string_view unseen_message =
    "MPI was initialised without passing through ranklap's wrappers, so MPI calls may be missing "
    "and comm= had no effect. A language binding or another tool calls PMPI directly; under such a "
    "tool, link ranklap::pmpi into the executable itself, or put `ranklap run` after the tool.";

inline void add_to_report(Report* report, const Demand* demand) noexcept {
  if (needs_wrappers(*demand) && was_initialised_unseen())
    client::call(&RuntimeTable::report_problem, report, problem::mpi_unseen, 1U,
                 to_text(unseen_message));
  std::uint64_t unsized = 0;
  if (demand->mpi_sizes) guarded([&] { unsized = memory().unsized_collectives; });
  if (unsized == 0) return;
  client::call(&RuntimeTable::report_problem, report, problem::mpi_unsized, unsized,
               to_text("collectives on an intercommunicator are timed and counted, but their bytes "
                       "are left out."));
}

// A process that has recorded nothing writes no report, so the problem is printed at exit.
inline void on_unload() noexcept {
  if (!state.needed || !was_initialised_unseen()) return;
  const std::optional<ProcessInfo> process = client::process_info();
  if (!process || process->has_recorded || process->rank != 0 || process->is_forked_child) return;
  state.saw_init = true;  // Several files may call this, and once is enough.
  guarded([] { warn(unseen_message); });
}

// Starting the runtime settles what is wanted before the first call goes on.
[[gnu::noinline]] inline AnyFunction resolve(Wrapped& wrapped, AnyFunction linked,
                                             const void* caller) noexcept {
  AnyFunction next = nullptr;
  guarded([&] {
    recording();
    next = find_next(wrapped.symbol, linked, caller);
    if (next != nullptr) return;
    warn(concat({"the program called ", wrapped.symbol,
                 ", and no MPI library that is loaded has "
                 "it. Link MPI's shared libraries, with -Wl,--no-as-needed before them."}));
  });
  if (next == nullptr) std::_Exit(127);  // as the dynamic linker would have, without the wrapper
  __atomic_store_n(&wrapped.next, next, __ATOMIC_RELEASE);  // after any decision to stand aside
  return next;
}

// MPI and its Fortran bindings call MPI too. Only the outermost call is the program's.
[[gnu::always_inline]] inline bool is_inside_mpi() noexcept {
  const Lane* lane = ranklap_thread_state_v1.lane;
  return lane != nullptr && lane->current->name->kind == RegionKind::mpi;
}

using Invoke = int (*)(AnyFunction, const Word*);

// Not noexcept, here and below: the program's error handler may throw through MPI.
inline int call_watched(Wrapped& wrapped, Invoke invoke, Word* words, std::size_t size) {
  const AnyFunction next = relaxed(wrapped.next);
  const unsigned wanted = relaxed(state.wanted);
  if (wanted == 0 || is_inside_mpi()) return invoke(next, words);
  const OpenRegion region{wrapped.site};
  if (region.node() == nullptr || wrapped.role <= Role::init) return invoke(next, words);
  CallWatcher watcher{memory(),
                      {words, size, wrapped.language},
                      wrapped.role,
                      (wanted & want_counts) != 0,
                      (wanted & want_peers) != 0};
  const bool ready = guarded([&] { watcher.before(); });
  const int result = invoke(next, words);
  if (ready) guarded([&] { watcher.after(result); });
  return result;
}

[[gnu::noinline]] inline int call_slowly(Wrapped& wrapped, Invoke invoke, Word* words,
                                         std::size_t size) {
  const bool is_first_init = wrapped.role == Role::init && !state.saw_init.exchange(true);
  const int result = call_watched(wrapped, invoke, words, size);
  // Outside the region, so that ranklap's own traffic is not counted.
  if (is_first_init && state.chosen && !state.stands_aside)
    client::call(&RuntimeTable::apply_comm_option, &mpi::table);
  return result;
}

template <std::size_t>
using WordAt = Word;

// All calls with one number of arguments share this code. A Fortran subroutine has no result, and
// its caller ignores whatever comes back.
template <class Places>
struct Forwarder;

template <std::size_t... Place>
struct Forwarder<std::index_sequence<Place...>> {
  using Function = int (*)(WordAt<Place>...);

  static int invoke(AnyFunction next, [[maybe_unused]] const Word* words) {
    return reinterpret_cast<Function>(next)(words[Place]...);
  }

  [[gnu::noinline]] static int record(Wrapped& wrapped, AnyFunction linked, const void* caller,
                                      std::array<Word, sizeof...(Place)> words) {
    AnyFunction next = __atomic_load_n(&wrapped.next, __ATOMIC_ACQUIRE);
    if (next == nullptr) next = resolve(wrapped, linked, caller);
    if (relaxed(state.wanted) != want_time || wrapped.role == Role::init || is_inside_mpi())
      return call_slowly(wrapped, invoke, words.data(), words.size());
    const OpenRegion region{wrapped.site};
    return invoke(next, words.data());
  }
};

// Whether a call can go straight on. The first never does, and MPI_Init has no second.
[[gnu::always_inline]] inline bool is_idle(const Wrapped& wrapped) noexcept {
  return __atomic_load_n(&wrapped.next, __ATOMIC_ACQUIRE) != nullptr && relaxed(state.wanted) == 0;
}

template <std::size_t Size>
using Forward = Forwarder<std::make_index_sequence<Size>>;

}  // namespace ranklap::detail::pmpi
#pragma GCC visibility pop
