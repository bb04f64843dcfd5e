// How the runtime starts with no init call, is found by every shared object, and ends at exit.
#pragma once

#include <pthread.h>

#include <cstdlib>
#include <string>

#include <ranklap/runtime/runtime.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

// One for each executable or shared object.
[[gnu::visibility("hidden")]] inline const char this_module = 0;

// The folder at load time, which is before main can change it.
inline const std::string& start_folder() {
  static const std::string& folder = *new std::string{current_folder()};
  return folder;
}

// Acquire and release throughout: a pointer is followed to an object that another thread made.
inline Runtime* existing_runtime(const State& state = ranklap_state_v1) noexcept {
  return static_cast<Runtime*>(__atomic_load_n(&state.runtime, __ATOMIC_ACQUIRE));
}

inline void point_at(State& state, Runtime& runtime) noexcept {
  Recorder& recorder = runtime.process.recorder;
  __atomic_store_n(&state.runtime, &runtime, __ATOMIC_RELEASE);
  __atomic_store_n(&state.recorder, &recorder, __ATOMIC_RELEASE);
  __atomic_store_n(&state.gate, &recorder.control.gate(), __ATOMIC_RELEASE);
}

// Exit shows itself twice, in either order: a handler learns the status, and the module is
// unloaded, which comes after the program's own handlers and static destructors.
inline void note_exit(Runtime& runtime) noexcept {
  if (++runtime.exit_signs == 2 && !runtime.process.self.is_forked_child()) {
    guarded([&] { runtime.on_exit(runtime.exit_status); });
  }
}

inline void watch_for_exit_and_fork(Runtime& runtime) {
  runtime.home_module = &this_module;
  pin_module_of(&this_module);
  ::on_exit(
      [](int status, void* argument) {
        static_cast<Runtime*>(argument)->exit_status = status;
        note_exit(*static_cast<Runtime*>(argument));
      },
      &runtime);
  pthread_atfork(nullptr, nullptr,
                 [] { existing_runtime()->process.recorder.control.close_for_good(); });
}

// The state that the dynamic linker would give to everyone decides, even where this module was
// linked to keep its own.
inline Runtime* find_or_make_runtime() {
  static thread_local bool making = false;  // an annotated operator new comes back here
  if (making) return nullptr;
  auto* global = static_cast<State*>(global_symbol("ranklap_state_v1"));
  State& shared = global != nullptr && existing_runtime() == nullptr ? *global : ranklap_state_v1;
  bool is_new = false;
  if (existing_runtime(shared) == nullptr) {
    making = true;
    auto* made = new Runtime{start_folder()};
    making = false;
    void* none = nullptr;
    is_new = __atomic_compare_exchange_n(&shared.runtime, &none, made, false, __ATOMIC_ACQ_REL,
                                         __ATOMIC_ACQUIRE);
    if (!is_new) delete made;
  }
  Runtime& found = *existing_runtime(shared);
  __atomic_store_n(&ranklap_state_v1.runtime, &found, __ATOMIC_RELEASE);
  if (is_new) watch_for_exit_and_fork(found);
  found.start();
  point_at(shared, found);
  point_at(ranklap_state_v1, found);
  return &found;
}

// Starts it if need be. Call it inside guarded().
inline Runtime& runtime() {
  const bool attached = __atomic_load_n(&ranklap_state_v1.recorder, __ATOMIC_ACQUIRE) != nullptr;
  return attached ? *existing_runtime() : *find_or_make_runtime();
}

// With a string in the environment there is work before the first annotation: errors to report,
// and a watchdog to run. Without one, the program may still set it.
inline void on_load() noexcept {
  guarded([] {
    start_folder();
    if (!variable(Extensions{}.config_variable()).empty()) runtime();
  });
}

inline void on_unload(const void* module) noexcept {
  static std::atomic<bool> seen{false};
  Runtime* const running = existing_runtime();
  if (running != nullptr && running->home_module == module && !seen.exchange(true))
    note_exit(*running);
}

// What annotations call at first use. It is weak, so that any number of files may define it.
// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" void ranklap_attach_v1(State* state) noexcept {
  const bool started = guarded([&] {
    if (Runtime* found = find_or_make_runtime()) point_at(*state, *found);
  });
  if (!started) set_relaxed(state->own_gate, 0U);
}

[[gnu::constructor]] static void call_on_load() noexcept { on_load(); }
[[gnu::destructor]] static void call_on_unload() noexcept { on_unload(&this_module); }

}  // namespace ranklap::detail
