// Connects a part of the process (the executable, a library or a plugin) to the one runtime. Each
// part attaches at its first use of ranklap, and the runtime then checks that the two fit together.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ranklap/base/runtime_table.hpp>
#include <ranklap/record/call_tree.hpp>
#include <ranklap/system/dynamic_linking.hpp>

// With either macro, the runtime is compiled elsewhere. A strong reference to it then makes a
// missing runtime a link error, and keeps --as-needed from dropping libranklap.
#if defined(RANKLAP_PREBUILT) || defined(RANKLAP_SEPARATE_RUNTIME)
#define RANKLAP_DETAIL_DECLARATIONS_ONLY
#define RANKLAP_DETAIL_RUNTIME_LINKAGE [[gnu::visibility("default")]]
#else
#define RANKLAP_DETAIL_RUNTIME_LINKAGE [[gnu::weak, gnu::visibility("default")]]
#endif

namespace ranklap::detail {

// The gate is one word that tells annotations what to do. It is zero while nothing records.
inline constexpr unsigned gate_on = 1;
inline constexpr unsigned gate_slow = 2;        // Every region goes through the recorder.
inline constexpr unsigned gate_slow_loops = 4;  // Iterations go through the recorder.
inline constexpr unsigned gate_sampling = 8;    // The option overhead= is set.
inline constexpr unsigned gate_was_on = 16;     // Recording is off, but regions may be open.
// A part's gate is gate_unattached until the part attaches, and gate_off if it can never record.
// The first sends annotations to the slow path, which attaches. No runtime's gate has the bit 32.
RANKLAP_DETAIL_LOCAL inline constexpr unsigned gate_unattached = gate_on | gate_slow | 32;
RANKLAP_DETAIL_LOCAL inline constexpr unsigned gate_off = 0;

// Nothing checks the layout of ThreadState, PartInfo and Owner, so no release may change them.
struct ThreadState {
  Lane* lane;
  // This counts the begin_region calls that were made while recording was off, since their
  // end_region may come after it is switched on.
  std::int64_t skipped;
};

// PartInfo is what a part tells the runtime about itself when it attaches.
struct PartInfo {
  std::uint32_t table_size;
  std::uint32_t table_version;
  std::uint64_t layout;  // the part's shared_layout
  const void* address;   // inside the part, to name its file
};

// Returns the runtime's table, or null if the part does not fit.
using AcceptPart = const RuntimeTable* (*)(const PartInfo*) noexcept;

// Owner says which copy of the runtime serves the process.
struct Owner {
  AcceptPart accept;  // of the copy of the runtime that was asked first
  // A part that found no runtime uses this as its gate. If a plugin brings a runtime later, it
  // changes from gate_off to gate_unattached, so that the part tries to attach again.
  unsigned gate;
};

// The dynamic linker makes all parts of the process use the same definition of each of these.
extern "C" {
[[gnu::visibility("default")]] inline Owner ranklap_owner_v1{nullptr, gate_off};
[[gnu::visibility("default")]] inline thread_local ThreadState ranklap_thread_state_v1{nullptr, 0};
RANKLAP_DETAIL_RUNTIME_LINKAGE const RuntimeTable* ranklap_runtime_v1(const PartInfo*) noexcept;
}

// Attachment holds what one part knows of the runtime. Each pointer is stored with release and
// loaded with acquire, since another thread may follow it.
struct Attachment {
  const unsigned* gate;
  const RuntimeTable* table;
  Recording* recording;
};
RANKLAP_DETAIL_LOCAL inline Attachment attachment{&gate_unattached, nullptr, nullptr};

[[gnu::always_inline]] inline unsigned gate() noexcept {
  return relaxed(*acquire(attachment.gate));
}

// Returns the runtime's table without starting the runtime. Returns null if the process has no
// runtime, or if this part does not fit it.
RANKLAP_DETAIL_LOCAL inline const RuntimeTable* find_runtime() noexcept {
  if (const RuntimeTable* known = acquire(attachment.table)) return known;
  if (acquire(attachment.gate) == &gate_off) return nullptr;
  // Without volatile, a file that defines the function gets a warning that it cannot be null.
  const volatile AcceptPart linked = ranklap_runtime_v1;
  AcceptPart accept = acquire(ranklap_owner_v1.accept);
  if (accept == nullptr) accept = linked;
  // The linker cannot have seen a preloaded runtime, so that one is looked up by name.
  if (accept == nullptr) accept = reinterpret_cast<AcceptPart>(global_symbol("ranklap_runtime_v1"));
  if (accept == nullptr) return nullptr;
  const PartInfo part{sizeof(RuntimeTable), table_version, shared_layout, &attachment};
  const RuntimeTable* table = accept(&part);
  if (table == nullptr) release(attachment.gate, &gate_off);
  release(attachment.table, table);
  return table;
}

// Starts the runtime if need be, and points this part's annotations at it.
RANKLAP_DETAIL_LOCAL __attribute__((noinline)) inline Recording* attach() noexcept {
  const RuntimeTable* const table = find_runtime();
  if (table == nullptr) {
    if (acquire(attachment.gate) != &gate_off)
      release<const unsigned*>(attachment.gate, &ranklap_owner_v1.gate);
    return nullptr;
  }
  const unsigned* found_gate = &gate_unattached;
  Recording* const found = table->start_recording(&found_gate);
  if (found_gate == &gate_unattached) return nullptr;
  release(attachment.recording, found);
  release(attachment.gate, found_gate);
  return found;
}

// Returns the recording, and attaches this part if need be. Returns null if it cannot record.
[[gnu::always_inline]] inline Recording* recording() noexcept {
  Recording* const known = acquire(attachment.recording);
  return __builtin_expect(known != nullptr, 1) ? known : attach();
}

}  // namespace ranklap::detail
