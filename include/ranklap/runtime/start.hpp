// Starts the runtime at first use, with no init call, and ends it at exit.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <type_traits>
#include <utility>

#include <ranklap/runtime/runtime.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

// The address of this variable identifies the executable or shared object that holds it.
RANKLAP_DETAIL_LOCAL inline const char this_module = 0;

// It is set only in the copy that owns the process, since all calls go through that copy's table.
inline std::atomic<Runtime*> the_runtime{nullptr};

// Returns the working folder at load time, before main can change it.
inline const std::string& start_folder() {
  static const std::string& folder = *new std::string{current_folder()};
  return folder;
}

// Counts the two events of an exit, which come in either order, and ends the runtime after both.
// One is the on_exit handler, which learns the status. The other is the unloading of the module,
// which comes after the program's own handlers and static destructors.
inline void note_exit(Runtime& runtime) noexcept {
  // Another thread may hold the lock for good, if it is stopped in a signal handler.
  constexpr Nanoseconds longest_wait_for_lock = 30'000'000'000;
  if (++runtime.exit_events_seen != 2 || runtime.process.self.is_forked_child()) return;
  const CancellationBlocker blocker;
  const char* obstacle = runtime.exit_safety.obstacle();
  if (obstacle == nullptr && !runtime.sessions.mutex.lock_within(longest_wait_for_lock)) {
    obstacle =
        "ranklap: another thread has been inside a call to ranklap for 30 s, so no report could "
        "be written at exit.\n";
  }
  if (obstacle == nullptr) {
    const Lock lock{runtime.sessions.mutex, std::adopt_lock};
    guarded([&] { runtime.on_exit(runtime.exit_status); });
  } else if (runtime.process.recorder.lanes() != nullptr) {
    write_to_stream(STDERR_FILENO, obstacle);
  }
}

inline void end_without_exit(int status) noexcept {
  Runtime* const running = the_runtime;
  if (running == nullptr || running->process.self.is_forked_child()) return;
  if (const Lock lock{running->sessions.mutex}; !running->awaiting_finalize.empty()) return;
  running->exit_status = status;
  // If the two events of an exit come after all, they count past 2 and do nothing.
  note_exit(*running);
  note_exit(*running);
}

inline void watch_for_exit_and_fork(Runtime& runtime) {
  runtime.home_module = &this_module;
  pin_module_of(&this_module);
  ::on_exit(
      [](int status, void* /*argument*/) {
        the_runtime.load()->exit_status = status;
        note_exit(*the_runtime);
      },
      nullptr);
  pthread_atfork(nullptr, nullptr,
                 [] { the_runtime.load()->process.recorder.control.close_for_good(); });
}

inline void on_unload(const void* module) noexcept {
  static std::atomic<bool> seen{false};
  Runtime* const running = the_runtime;
  if (running != nullptr && running->home_module == module && !seen.exchange(true))
    note_exit(*running);
}

// Returns the runtime, and starts it if need be. Returns null if the program's operator new is
// annotated and has come back here while the runtime is being constructed.
inline Runtime* start_runtime() {
  static thread_local bool constructing = false;
  if (the_runtime == nullptr) {
    if (std::exchange(constructing, true)) return nullptr;
    auto* made = new Runtime{start_folder()};
    constructing = false;
    Runtime* none = nullptr;
    if (the_runtime.compare_exchange_strong(none, made)) {
      watch_for_exit_and_fork(*made);
    } else {
      delete made;
    }
  }
  the_runtime.load()->start();
  return the_runtime;
}

// Returns the runtime to code inside a function of the table, which has started it already.
inline Runtime& runtime() { return *the_runtime; }

// Returns work(runtime), or an empty result in a forked child or if memory has run out.
template <class Work>
auto with_runtime(const Work& work) noexcept {
  using Result = decltype(work(runtime()));
  std::conditional_t<std::is_void_v<Result>, bool, Result> result{};
  guarded([&] {
    Runtime* const running = start_runtime();
    if (running == nullptr || running->process.self.is_forked_child()) return;
    if constexpr (std::is_void_v<Result>) {
      work(*running);
    } else {
      result = work(*running);
    }
  });
  return static_cast<Result>(result);
}

}  // namespace ranklap::detail
