// Including this file compiles the runtime, and defines the symbols by which parts find it. Any
// number of files and shared objects may hold a copy. The first to be asked owns the process, and
// the others pass every part on to it.
#pragma once

#include <ranklap/runtime/functions.hpp>

// These sanitizers call sigaction before the code that they have instrumented can run.
#if defined(__SANITIZE_THREAD__)
#define RANKLAP_DETAIL_NO_LIBC_WRAPPERS
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define RANKLAP_DETAIL_NO_LIBC_WRAPPERS
#endif
#endif

#ifndef RANKLAP_DETAIL_NO_LIBC_WRAPPERS
#include <ranklap/runtime/exit_wrapper.hpp>
#include <ranklap/runtime/signal_wrappers.hpp>
#include <ranklap/runtime/stream_wrappers.hpp>
#endif

namespace ranklap::detail {

// Returns the runtime's table if the part fits. Otherwise it names the part and returns null.
inline const RuntimeTable* accept_part(const PartInfo* part) noexcept {
  if (part->table_version == table_version && part->table_size <= sizeof(RuntimeTable) &&
      part->layout == shared_layout) {
    return &runtime_table;
  }
  with_runtime([&](Runtime& owner) {
    owner.warn_of_incompatible_part(
        concat({file_holding(part->address),
                " was built with a release of ranklap that does not fit the runtime in ",
                file_holding(&runtime_table),
                ", so it records nothing. Build both with the same release."}));
  });
  return nullptr;
}

// Returns the ranklap_attach_v1 of the file that holds `address`, if that file has the runtime of
// ranklap 0.1. Otherwise it returns null.
inline void* older_runtime_in_file_of(const void* address) noexcept {
  const char* file = file_holding(address);
  void* module = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  const auto own_symbol = [&](const char* name) {
    void* found = module == nullptr ? nullptr : dlsym(module, name);
    return found != nullptr && file_holding(found) == file ? found : nullptr;
  };
  void* const entry =
      own_symbol("ranklap_runtime_v1") == nullptr ? own_symbol("ranklap_attach_v1") : nullptr;
  if (module != nullptr) dlclose(module);
  dlerror();
  return entry;
}

// NOLINTBEGIN(misc-definitions-in-headers): they are weak
extern "C" {

// Makes this copy the owner if the process has none, and passes the part to the owner. A version
// script may have given this file a private Owner, so the process's Owner is looked up by name.
[[gnu::weak]] const RuntimeTable* ranklap_runtime_v1(const PartInfo* part) noexcept {
  auto* global = static_cast<Owner*>(global_symbol("ranklap_owner_v1"));
  const bool knows_owner = acquire(ranklap_owner_v1.accept) != nullptr;
  Owner& shared = global != nullptr && !knows_owner ? *global : ranklap_owner_v1;
  AcceptPart accept = nullptr;
  if (__atomic_compare_exchange_n(&shared.accept, &accept, &accept_part, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE)) {
    accept = accept_part;
    pin_module_of(reinterpret_cast<const void*>(accept));
  }
  for (Owner* owner : {&shared, &ranklap_owner_v1}) {
    release(owner->accept, accept);
    set_relaxed(owner->gate, gate_unattached);
  }
  return accept(part);
}

// The annotations of ranklap 0.1 call this at first use. Link lines also name it with -u, to pull
// the runtime out of a static library.
[[gnu::weak, gnu::visibility("default")]] void ranklap_attach_v1(OlderState* state) noexcept {
  if (void* own_runtime = older_runtime_in_file_of(__builtin_return_address(0))) {
    return reinterpret_cast<void (*)(OlderState*)>(own_runtime)(state);
  }
  Recording* const found = recording();
  if (found == nullptr) {
    if (gate() == gate_off) set_relaxed(state->own_gate, gate_off);
    return;
  }
  void* none = nullptr;
  __atomic_compare_exchange_n(&state->runtime, &none, static_cast<void*>(older_runtime_placeholder),
                              false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  release(state->recording, found);
  release(state->gate, acquire(attachment.gate));
}
}
// NOLINTEND(misc-definitions-in-headers)

// The preload library defines this. It may be in every process of a job, so it has its own rule.
[[gnu::weak]] RANKLAP_DETAIL_LOCAL void start_preloaded() noexcept;

// If the environment has a configuration, the runtime starts at load time, to report mistakes in
// it. Otherwise it waits for its first use, since the program may yet set one.
[[gnu::constructor]] static void start_if_configured() noexcept {
  guarded([] {
    start_folder();
    if (start_preloaded != nullptr) return start_preloaded();
    if (!env_variable(Sources{}.config_variable()).empty()) attach();
  });
}

[[gnu::destructor]] static void call_on_unload() noexcept { on_unload(&this_module); }

}  // namespace ranklap::detail
