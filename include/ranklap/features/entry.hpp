// Including this file compiles the runtime with its features, and defines the symbols by which
// parts find it. Any number of files and shared objects may hold a copy. The first to be asked owns
// the process, and the others pass every part on to it.
#pragma once

#include <string>

#include <ranklap/features/list.hpp>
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
#include <ranklap/features/signal_wrappers.hpp>
#include <ranklap/runtime/libc_wrappers.hpp>
#endif

namespace ranklap::detail {

// The table is constant-initialised, since another part's static constructor may be its first user.
inline constexpr RuntimeTable runtime_table = [] {
  RuntimeTable table = core_functions();
  table.offer_mpi_watch = MpiProgressCheck::accept;
  table.save_before_death = [](Text reason, Text cause) noexcept {
    Deaths::save_call({to_view(reason)}, {to_view(cause)});
  };
  table.note_mpi_phase = [](unsigned char phase) noexcept {
    HeartbeatRequests::get().note_phase(static_cast<HeartbeatPhase>(phase));
  };
  table.offer_nan_checks = [](const NanChecks* checks) noexcept { NanService::offered = checks; };
  table.note_nan = NanService::note;
  table.sample_all_threads = CpuSampler::sample_all_threads;
  return table;
}();

inline void name_part_of_other_release(const void* address) noexcept {
  with_runtime([&](Runtime& owner) {
    const std::string message =
        concat({file_holding(address),
                " was built with a release of ranklap that does not fit the runtime in ",
                file_holding(&runtime_table),
                ", so its regions are left out. Build both with the same release."});
    owner.process.note_problem(problem::incompatible_part, message);
    if (owner.is_first_rank()) warn(message);
  });
}

// Returns the runtime's table if the part fits. Otherwise it names the part and returns null.
inline const RuntimeTable* accept_part(const PartInfo* part) noexcept {
  if (part->table_version == table_version && part->table_size == sizeof(RuntimeTable) &&
      part->layout == shared_layout) {
    return &runtime_table;
  }
  name_part_of_other_release(part->address);
  return nullptr;
}

// NOLINTBEGIN(misc-definitions-in-headers): they are weak
[[gnu::weak]] const Registry& linked_features() noexcept { return all_features; }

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

// Link lines name this with -u, to pull the runtime out of a static library. A part of release 0.1
// calls it at first use, with a structure that has its gate where Owner's is, and is switched off.
[[gnu::weak, gnu::visibility("default")]] void ranklap_attach_v1(Owner* state) noexcept {
  if (__atomic_exchange_n(&state->gate, gate_off, __ATOMIC_RELAXED) != gate_off)
    name_part_of_other_release(__builtin_return_address(0));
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
    if (!env_variable(all_features.vocabulary_of_process().config_variable).empty()) attach();
  });
}

[[gnu::destructor]] static void call_on_unload() noexcept { on_unload(&this_module); }

}  // namespace ranklap::detail
