// Defines the C symbols that Kokkos 3.x and 4.x look for in a tool library.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

#include <ranklap/runtime/client/process.hpp>
#include <ranklap/sources/kokkos_tool.hpp>
#include <ranklap/sources/linkage.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): only preload.cpp includes this
namespace ranklap::detail {
namespace kokkos {

// These three are laid out as in Kokkos's interface for tools.
struct Space {
  char name[64];  // NOLINT(modernize-avoid-c-arrays)
};

struct Settings {
  bool requires_global_fencing;
};

struct Actions {
  void (*fence)(std::uint32_t device);
  std::array<void (*)(), 31> reserved;
};

extern "C" {
void kokkosp_init_library(int /*order*/, std::uint64_t /*version*/, std::uint32_t /*count*/,
                          void* /*devices*/) {
  recording();
  tool().attached = true;
}
void kokkosp_finalize_library() { finalize(); }

void kokkosp_request_tool_settings(std::uint32_t count, Settings* settings) {
  request_settings(count, settings);
}
void kokkosp_provide_tool_programming_interface(std::uint32_t /*count*/, Actions actions) {
  tool().fence = actions.fence;
}

void kokkosp_begin_parallel_for(const char* name, std::uint32_t device, std::uint64_t* id) {
  begin_kernel(name, device, id);
}
void kokkosp_begin_parallel_reduce(const char* name, std::uint32_t device, std::uint64_t* id) {
  begin_kernel(name, device, id);
}
void kokkosp_begin_parallel_scan(const char* name, std::uint32_t device, std::uint64_t* id) {
  begin_kernel(name, device, id);
}
void kokkosp_end_parallel_for(std::uint64_t id) { end_kernel(id); }
void kokkosp_end_parallel_reduce(std::uint64_t id) { end_kernel(id); }
void kokkosp_end_parallel_scan(std::uint64_t id) { end_kernel(id); }

void kokkosp_begin_fence(const char* name, std::uint32_t device, std::uint64_t* id) {
  begin_fence(name, device, id);
}
void kokkosp_end_fence(std::uint64_t id) { end_event(id); }

void kokkosp_push_profile_region(const char* name) { push_region(name); }
void kokkosp_pop_profile_region() { pop_region(); }

void kokkosp_begin_deep_copy(Space to, const char* to_label, const void* to_data, Space from,
                             const char* from_label, const void* from_data, std::uint64_t bytes) {
  begin_deep_copy(to, to_label, to_data, from, from_label, from_data, bytes);
}
void kokkosp_end_deep_copy() { pop_region(); }

void kokkosp_allocate_data(Space space, const char* label, const void* data, std::uint64_t bytes) {
  allocate(space, label, data, bytes);
}
void kokkosp_deallocate_data(Space space, const char* label, const void* data,
                             std::uint64_t bytes) {
  deallocate(space, label, data, bytes);
}
}

// Kokkos loads a tool only if the environment names it, and `ranklap run` does so only if asked.
inline void apply_preloaded_options(const ChannelOptions* options) noexcept {
  guarded([&] {
    if (!store_options(*options) || tool().attached || !is_first_warning()) return;
    client::note_problem(problem::kokkos_no_tool,
                         "profile.kokkos must be in the string given to `ranklap run`, since "
                         "Kokkos takes its tool from the environment.");
  });
}

// `ranklap run` names the tool in both of Kokkos's variables. A Kokkos with this overload of
// initialize reads the new one, and would warn of the old on every rank.
[[gnu::constructor]] static void drop_old_variable() noexcept {
  if (is_own_library(env_variable("KOKKOS_TOOLS_LIBS")) &&
      global_symbol("_ZN6Kokkos10initializeERKNS_22InitializationSettingsE") != nullptr) {
    ::unsetenv("KOKKOS_PROFILE_LIBRARY");  // NOLINT(concurrency-mt-unsafe): before main
  }
}

}  // namespace kokkos

RANKLAP_DETAIL_SOURCE(ranklap_kokkos_source_v1, kokkos::apply_preloaded_options,
                      kokkos::add_to_report, nullptr)

}  // namespace ranklap::detail
// NOLINTEND(misc-definitions-in-headers)
