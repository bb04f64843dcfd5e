// Every MPI wrapper uses this code to find the function that it wraps, and to call it inside a
// region. A process may hold several copies of the wrappers, such as its own and a preloaded one.
// The runtime activates only one copy, and the others just forward calls.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/annotate.hpp>
#include <ranklap/mpi/transport.hpp>
#include <ranklap/runtime/client/process.hpp>

#include "call_tracker.hpp"
#include "communicator_times.hpp"
#include "fatal_errors.hpp"
#include "nan_check.hpp"
#include "network.hpp"
#include "watch_report.hpp"

// The result of RTLD_NEXT depends on the calling module, so each module needs its own copy of this.
#pragma GCC visibility push(hidden)
namespace ranklap::detail::pmpi {

using AnyFunction = void (*)();

// Describes one wrapper. It is constant-initialised, since static constructors may call MPI. It
// holds no address until the first call, so that loading the wrappers touches none of these.
struct Wrapped {
  Site site;
  CallPlan plan;
  Language language;
  AnyFunction next;      // the wrapped function; null until the first call
  AnyFunction stand_in;  // in place of `next`, if that function is not MPI's
  char name[40];         // NOLINT(modernize-avoid-c-arrays): the name in C
  char symbol[48];       // NOLINT(modernize-avoid-c-arrays)
};

// clang-format off
#define RANKLAP_DETAIL_WRAPPED(symbol, name, plan, language)                                    \
  static Wrapped wrapped{{{nullptr, sizeof(#name) - 1, RegionKind::mpi}, nullptr}, calls::plan, \
                         Language::language, nullptr, nullptr, #name, #symbol}
// clang-format on

// These are the bits of State::wanted.
inline constexpr unsigned want_time = 1;
inline constexpr unsigned want_counts = 2;
inline constexpr unsigned want_pending_calls = 4;
inline constexpr unsigned want_sites = 8;
inline constexpr unsigned want_communicators = 16;
inline constexpr unsigned want_deaths = 32;
inline constexpr unsigned want_nans = 64;
inline constexpr unsigned want_tracking = want_counts | want_pending_calls;

struct State {
  // It is read with relaxed order, since a thread that sees a change late only applies it late.
  unsigned wanted = 0;
  std::atomic<bool> chosen{false};       // activated by the runtime
  std::atomic<bool> is_disabled{false};  // built for another MPI
  std::atomic<bool> saw_init{false};
  std::atomic<bool> saw_session{false};
  std::atomic<bool> saw_split{false};  // until then, no communicator is a part of the world
  std::atomic<bool> needed{false};     // by some running channel
};

inline State state;

// Returns the function that a wrapper forwards to, or null if there is none. `caller` is the
// address that called the wrapper, and `linked` is its PMPI_ function, if the linker knew it. The
// file that includes the wrappers defines this.
AnyFunction find_next(const char* symbol, AnyFunction linked, const void* caller) noexcept;

inline AnyFunction next_definition(const char* symbol) noexcept {
  void* found = dlsym(RTLD_NEXT, symbol);
  if (found == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
  return reinterpret_cast<AnyFunction>(found);
}

inline bool needs_wrappers(const ChannelOptions& options) {
  return options.has("profile.mpi") || options.has("comm");
}

inline bool counts_messages(const ChannelOptions& options) {
  return options.has("mpi.message.size") || options.has("mpi.message.count");
}

inline void apply_options(const ChannelOptions* options) noexcept {
  state.chosen = true;
  state.needed = needs_wrappers(*options);
  unsigned wanted = 0;
  if (!state.is_disabled) {
    if (options->has("profile.mpi"))
      wanted = want_time | (counts_messages(*options) ? want_counts : 0);
    if (options->has("profile.mpi") && options->has("mpi.sites")) wanted |= want_sites;
    if (options->has("profile.mpi") && state.saw_split) wanted |= want_communicators;
    if (options->has("watchdog")) wanted |= want_pending_calls | want_deaths;
    if (options->has("mpi.nan")) wanted |= want_pending_calls | want_nans;
  }
  const unsigned ended = relaxed(state.wanted) & ~wanted;
  if ((ended & want_tracking) != 0 && (wanted & want_tracking) == 0) guarded(forget_all_requests);
  if ((ended & want_communicators) != 0) communicator_times.forget_communicators();
  if ((ended & want_pending_calls) != 0 && relaxed(watch.threads) != nullptr)
    set_relaxed(watch.has_missed_calls, true);
  // Neither the watchdog's thread nor a call that is short of memory may be the one to make this.
  if ((wanted & want_tracking) != 0) guarded(communicators);
  if ((ended & want_nans) != 0) guarded(end_nan_checks);
  if ((wanted & want_nans) != 0) client::call(&RuntimeTable::offer_nan_checks, &nan_checks);
  if ((wanted & want_deaths) != 0)
    set_relaxed(max_peers, client::call(&RuntimeTable::offer_mpi_watch, &mpi_watch));
  set_relaxed(state.wanted, wanted);
}

inline bool wants(unsigned bits) { return (relaxed(state.wanted) & bits) != 0; }

// Returns whether MPI was initialised without passing through the wrappers. MPI_Initialized has the
// same signature in every MPI, and any thread may call it at any time.
inline bool init_bypassed_wrappers() {
  if (!state.chosen || state.saw_init || state.is_disabled) return false;
  auto* ask = reinterpret_cast<int (*)(int*)>(global_symbol("PMPI_Initialized"));
  int initialised = 0;
  return ask != nullptr && ask(&initialised) == 0 && initialised != 0;
}

#ifdef RANKLAP_DETAIL_LIBCALIPER
inline constexpr std::string_view bypass_message =
    "MPI was initialised without passing through libcaliper's wrappers, so MPI calls may be "
    "missing and comm= had no effect. Link the executable with -lcaliper before MPI's libraries, "
    "or start it with `ranklap run`.";
#else
inline constexpr std::string_view bypass_message =
    "MPI was initialised without passing through ranklap's wrappers, so MPI calls may be missing "
    "and comm= had no effect. A language binding or another tool calls PMPI directly; under such a "
    "tool, link ranklap::pmpi into the executable itself, or put `ranklap run` after the tool.";
#endif

inline constexpr std::string_view sessions_message =
    "the program uses MPI's sessions and has not called MPI_Init, so comm= had no effect and each "
    "rank reports alone. Merge the ranks' profiles with `ranklap report`.";

// Says what the counts of messages and bytes leave out.
inline void report_uncounted(Report* report, const ChannelOptions& options) {
  if (!counts_messages(options)) return;
  const MpiMetrics& metrics = mpi_metrics();
  const std::uint64_t collectives =
      options.has("mpi.message.size") ? metrics.unsized_collectives.load() : 0;
  const std::uint64_t messages = metrics.uncounted_messages.load();
  if (collectives + messages == 0) return;
  const std::string text = concat(
      {collectives == 0 ? ""
                        : "collectives on an intercommunicator are timed and counted, but their "
                          "bytes are left out.",
       collectives != 0 && messages != 0 ? " " : "",
       messages == 0 ? ""
                     : "MPI_Isendrecv and partitioned messages are timed, but left out of the "
                       "counts of messages and bytes."});
  client::call(&RuntimeTable::report_problem, report, problem::mpi_unsized, collectives + messages,
               to_text(text));
}

inline void add_to_report(Report* report, const ChannelOptions* options) noexcept {
  const auto report_unseen = [&](std::string_view message) {
    client::call(&RuntimeTable::report_problem, report, problem::mpi_unseen, 1U, to_text(message));
  };
  if (needs_wrappers(*options) && init_bypassed_wrappers()) {
    report_unseen(bypass_message);
  } else if (options->has("comm") && state.saw_session && !state.saw_init) {
    report_unseen(sessions_message);
  }
  guarded([&] { report_uncounted(report, *options); });
  if (options->has("profile.mpi")) guarded([&] { communicator_times.add_to(report); });
  guarded([&] { report_network(report); });
}

// A process that has recorded nothing writes no report, so the problem is printed at exit.
inline void on_unload() noexcept {
  if (!state.needed || !init_bypassed_wrappers()) return;
  const std::optional<ProcessInfo> process = client::process_info();
  if (!process || process->has_recorded || process->rank != 0 || process->is_forked_child) return;
  state.saw_init = true;  // Several files may call this, and once is enough.
  guarded([] { warn(bypass_message); });
}

// Serial builds of solvers define MPI's calls for themselves, and a process may hold one beside a
// real MPI that has no Fortran binding loaded. The handles of such a call mean nothing to MPI.
inline bool is_fortran_stand_in(AnyFunction function) {
  if (global_symbol("pmpi_init_") != nullptr) return false;
  const OpenLibrary library{file_holding(reinterpret_cast<void*>(function))};
  return library.find("MPI_Init") != nullptr && library.find("PMPI_Init") == nullptr;
}

// Finds the wrapped function on a wrapper's first call. It starts the runtime first, so that
// State::wanted is set before that call is forwarded.
[[gnu::noinline]] inline AnyFunction resolve(Wrapped& wrapped, AnyFunction linked,
                                             const void* caller) noexcept {
  AnyFunction next = relaxed(wrapped.stand_in);
  if (next != nullptr) return next;
  const char* no_text = nullptr;
  __atomic_compare_exchange_n(&wrapped.site.label.text, &no_text, &wrapped.name[0], false,
                              __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  guarded([&] {
    recording();
    client::call(&RuntimeTable::note_mpi_call);
    next = find_next(wrapped.symbol, linked, caller);
    const bool is_fortran = detail::is_fortran(wrapped.language);
    if (is_fortran && is_fortran_stand_in(next)) return set_relaxed(wrapped.stand_in, next);
    if (is_fortran && !state.is_disabled) set_fortran_markers();
    if (wrapped.plan.action > Action::other) MpiNetwork::has_communicated = true;
    if (wrapped.plan.action > Action::duplicate && wrapped.plan.makes == Arg::comm) {
      state.saw_split = true;
      if (wants(want_time)) __atomic_or_fetch(&state.wanted, want_communicators, __ATOMIC_RELAXED);
    }
    if (wrapped.plan.matters_to_verdict() && !wants(want_pending_calls))
      set_relaxed(watch.has_missed_calls, true);
    if (wrapped.plan.moves_data() && !wants(want_nans)) note_gap_in_nan_checks();
    if (next != nullptr) return;
    warn(concat({"the program called ", wrapped.symbol,
                 ", and no MPI library that is loaded has it. Link MPI's shared libraries, "
                 "with -Wl,--no-as-needed before them."}));
  });
  // The dynamic linker would exit with this status if there were no wrapper.
  if (next == nullptr) std::_Exit(127);
  // The release publishes any decision of find_next to disable the wrappers.
  if (relaxed(wrapped.stand_in) == nullptr) __atomic_store_n(&wrapped.next, next, __ATOMIC_RELEASE);
  return next;
}

// MPI and its Fortran bindings call MPI too. Only the outermost call is the program's.
[[gnu::always_inline]] inline bool is_inside_mpi() noexcept {
  const Lane* lane = ranklap_thread_state_v1.lane;
  return lane != nullptr && lane->current->name->kind == RegionKind::mpi;
}

using Invoke = int (*)(AnyFunction, const Word*);

[[gnu::always_inline]] inline Site& site_of(Wrapped& wrapped, const void* caller) noexcept {
  if (!wants(want_sites)) return wrapped.site;
  return *client::call(&RuntimeTable::find_call_site, &wrapped.site, caller);
}

// The functions from here on are not noexcept, since the program's error handler may throw through
// MPI.
[[gnu::noinline]] inline int call_in_region(Wrapped& wrapped, Invoke invoke, Word* words,
                                            std::size_t size, const void* caller) {
  if (!wants(want_time) || is_inside_mpi()) return invoke(relaxed(wrapped.next), words);
  const CallArguments arguments{words, size, wrapped.language, wrapped.plan};
  const CallRegion region{site_of(wrapped, caller), arguments, wants(want_communicators)};
  const int result = invoke(relaxed(wrapped.next), words);
  region.note_result(arguments, result);
  return result;
}

// Forwards a call while the watchdog runs, or messages are counted. A site leaves the watchdog on
// for every job, so a call that is only watched has its own copy, free of the code for timing.
template <Action known, bool only_watches>
[[gnu::noinline, gnu::flatten]] int call_tracked(Wrapped& wrapped, Invoke invoke, Word* words,
                                                 std::size_t size, const void* caller) {
  WatchedThread* thread = watched_thread;
  if (thread == nullptr) thread = watch_this_thread();
  if (thread == nullptr) return call_in_region(wrapped, invoke, words, size, caller);
  if (thread->is_inside) return invoke(relaxed(wrapped.next), words);
  const unsigned wanted = only_watches ? want_pending_calls : relaxed(state.wanted);
  const bool watches = (wanted & want_pending_calls) != 0;
  const CallArguments arguments{words, size, wrapped.language, wrapped.plan};
  CallTracker<known> tracker{*thread, arguments, wrapped.name, watches,
                             (wanted & want_counts) != 0};
  tracker.before(caller);
  std::optional<CallRegion> region;
  if ((wanted & want_time) != 0 && !is_inside_mpi())
    region.emplace(site_of(wrapped, caller), arguments, (wanted & want_communicators) != 0);
  const bool is_in_region = region && region->node() != nullptr;
  if (is_in_region && watches && wrapped.plan.matters_to_verdict()) {
    const PendingCall pending{{static_cast<std::int64_t>(to_word(thread))}, describe_peers};
    client::call(&RuntimeTable::set_pending_call, &ranklap_thread_state_v1, &pending);
  }
  const int result = invoke(relaxed(wrapped.next), words);
  tracker.after(result, is_in_region);
  if (region) region->note_result(arguments, result);
  return result;
}

template <bool only_watches>
auto* tracker_for(Action action) {
  if (action == Action::message) return &call_tracked<Action::message, only_watches>;
  if (action == Action::complete) return &call_tracked<Action::complete, only_watches>;
  if (action == Action::collective) return &call_tracked<Action::collective, only_watches>;
  return &call_tracked<Action::other, false>;
}

// Forwards a call while mpi.nan is on.
[[gnu::noinline]] inline int call_checked(Wrapped& wrapped, Invoke invoke, Word* words,
                                          std::size_t size, const void* caller) {
  auto* const call = tracker_for<false>(wrapped.plan.action);
  WatchedThread* const thread = watched_thread != nullptr ? watched_thread : watch_this_thread();
  if (thread == nullptr) note_gap_in_nan_checks();
  if (thread == nullptr || thread->is_inside || relaxed(has_seen_nan))
    return call(wrapped, invoke, words, size, caller);
  NanCheck check{*thread, {words, size, wrapped.language, wrapped.plan}, wrapped.site, caller};
  const bool has_descriptors = std::strstr(wrapped.symbol, "f08ts") != nullptr;
  const bool has_begun = catch_exceptions([&] { check.before(has_descriptors); });
  const int result = call(wrapped, invoke, words, size, caller);
  if (!has_begun || !catch_exceptions([&] { check.after(result); })) note_gap_in_nan_checks();
  return result;
}

// A Fortran binding may pass its call on to the C wrapper, which then comes here too.
inline void enter_phase(Phase phase) noexcept {
  if (relaxed_enum(watch.phase) == phase) return;
  set_relaxed_enum(watch.phase, phase);
  client::call(&RuntimeTable::note_mpi_phase, static_cast<unsigned char>(phase));
}

// Forwards a call that begins or ends the use of MPI. These are followed even while nothing is
// recorded, since a channel may start later.
[[gnu::noinline]] inline int call_to_begin_or_end(Wrapped& wrapped, Invoke invoke, Word* words,
                                                  std::size_t size) {
  const Action action = wrapped.plan.action;
  const AnyFunction next = relaxed(wrapped.next);
  const bool is_first_init = action == Action::init && !state.saw_init.exchange(true);
  if (action >= Action::get_handler && action <= Action::call_handler) {
    const auto call = [&] { return invoke(next, words); };
    if (!FatalErrors::has_begun() || relaxed_enum(watch.phase) == Phase::finalised) return call();
    const CallArguments arguments{words, size, wrapped.language, wrapped.plan};
    return FatalErrors::with_own_handler(arguments.comm(), action, call);
  }
  const NetworkSurvey survey{action};
  // A program's error handler may call MPI_Abort from inside another call.
  const bool is_nested = is_inside_mpi();
  if (!state.chosen || state.is_disabled || (is_nested && action != Action::abort))
    return invoke(next, words);

  CallArguments arguments{words, size, wrapped.language, wrapped.plan};
  mpi::FortranInt spare_error_code = MPI_SUCCESS;
  if (action == Action::begin_session) arguments.ensure_error_code(&spare_error_code);
  if (action == Action::end_session) layout_key = MPI_KEYVAL_INVALID;
  if (action == Action::end_session && arguments.word(Arg::session) != 0)
    guarded([&] { world_ranks().remove_session(session_of(arguments)); });
  if (is_first_init) enter_phase(Phase::starting);
  if (action == Action::finalize) enter_phase(Phase::finalising);
  WatchedThread* thread = watched_thread;
  if (thread == nullptr && wants(want_pending_calls)) thread = watch_this_thread();
  const WrapperFrames::Hold hold{thread != nullptr ? &thread->frames : nullptr};
  int result = 0;
  {
    std::optional<OpenRegion> region;
    if (wants(want_time) && !is_nested) region.emplace(wrapped.site);
    if (action == Action::abort) {
      std::array<char, 48> cause{};
      std::snprintf(cause.data(), cause.size(), "called MPI_Abort with code %d",
                    arguments.integer(Arg::code));
      client::call(&RuntimeTable::save_before_death, to_text("MPI_Abort"), to_text(cause.data()));
    }
    result = invoke(next, words);
  }
  if (is_first_init) enter_phase(Phase::running);
  if (is_first_init) communicator_times.note_program();
  if (is_first_init && wants(want_tracking)) communicator_of(MPI_COMM_WORLD);
  if (is_first_init && wants(want_deaths)) FatalErrors::begin();
  if (action == Action::finalize) enter_phase(Phase::finalised);
  // This runs outside the call's region, so that ranklap's own communication is not counted.
  if (is_first_init) client::call(&RuntimeTable::apply_comm_option, &mpi::table);
  if (action == Action::begin_session && arguments.succeeded(result)) {
    state.saw_session = true;
    guarded([&] { world_ranks().add_session(session_of(arguments)); });
  }
  return result;
}

template <std::size_t>
using WordAt = Word;

// All calls with one number of arguments share this code. A Fortran subroutine has no result, and
// its caller ignores whatever comes back.
template <class Positions>
struct Forwarder;

template <std::size_t... Position>
struct Forwarder<std::index_sequence<Position...>> {
  using Function = int (*)(WordAt<Position>...);

  static int invoke(AnyFunction next, [[maybe_unused]] const Word* words) {
    return reinterpret_cast<Function>(next)(words[Position]...);
  }

  [[gnu::noinline]] static int record(Wrapped& wrapped, AnyFunction linked, const void* caller,
                                      std::array<Word, sizeof...(Position)>&& words) {
    AnyFunction next = __atomic_load_n(&wrapped.next, __ATOMIC_ACQUIRE);
    if (next == nullptr) {
      next = resolve(wrapped, linked, caller);
      if (relaxed(wrapped.stand_in) != nullptr) return invoke(next, words.data());
    }
    if (wrapped.plan.begins_or_ends_mpi())
      return call_to_begin_or_end(wrapped, invoke, words.data(), words.size());
    if (wants(want_tracking)) {
      if (wants(want_nans))
        return call_checked(wrapped, invoke, words.data(), words.size(), caller);
      const Action action = wrapped.plan.action;
      auto* const call = wants(want_time) ? tracker_for<false>(action) : tracker_for<true>(action);
      return call(wrapped, invoke, words.data(), words.size(), caller);
    }
    if (relaxed(state.wanted) != want_time || is_inside_mpi())
      return call_in_region(wrapped, invoke, words.data(), words.size(), caller);
    const OpenRegion region{wrapped.site};
    return invoke(next, words.data());
  }
};

// Returns whether a call can be forwarded with no other work. That is never so for a wrapper's
// first call.
[[gnu::always_inline]] inline bool is_idle(const Wrapped& wrapped) noexcept {
  return __atomic_load_n(&wrapped.next, __ATOMIC_ACQUIRE) != nullptr && relaxed(state.wanted) == 0;
}

template <std::size_t Size>
using Forward = Forwarder<std::make_index_sequence<Size>>;

}  // namespace ranklap::detail::pmpi
#pragma GCC visibility pop
