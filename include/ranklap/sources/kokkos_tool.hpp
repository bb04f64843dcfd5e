// These are ranklap's Kokkos tool callbacks. The file includes no Kokkos header, so that
// <ranklap/kokkos.hpp> and the preload library can share it.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <ranklap/annotate.hpp>
#include <ranklap/record/metric_info.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/sources/pushed_regions.hpp>

namespace ranklap::detail::kokkos {

// The bytes in use in one of Kokkos's memory spaces. An unused entry has an empty name.
struct SpaceUse {
  char name[65];
  std::uint64_t now;
  std::uint64_t peak;
};

// A program's own tool and a preloaded one share this, so it does not matter which of them Kokkos
// calls. Every C++ library lays it out as C would, and no release may change it without renaming
// its symbol.
struct ToolState {
  std::atomic<bool> wanted;
  std::atomic<bool> fence_wanted;
  std::atomic<bool> fences_declined;  // Kokkos was told not to fence for ranklap
  std::atomic<bool> attached;
  std::atomic<bool> attached_late;
  std::atomic<bool> finalized;
  std::atomic<bool> has_warned;
  std::atomic<void (*)(std::uint32_t device)> fence;
  pthread_mutex_t spaces_mutex;  // unlocked when all zeros
  SpaceUse spaces[32];           // far more than Kokkos has
};

extern "C" {
[[gnu::visibility("default")]] inline ToolState ranklap_kokkos_state_v1{};
}

inline ToolState& tool() { return ranklap_kokkos_state_v1; }

inline thread_local bool in_own_fence = false;

inline void fence_if_wanted() {
  auto* const fence = tool().fence.load();
  if (!tool().wanted || !tool().fence_wanted || fence == nullptr) return;
  in_own_fence = true;
  fence(0);
  in_own_fence = false;
}

inline Label label_for(const char* name) {
  Label label = label_of(name);
  label.kind = RegionKind::kokkos;
  return label;
}

// Opens a region and stores its node in `id`, which Kokkos passes back when the event ends.
inline void begin_event(const char* name, std::uint64_t* id) {
  const Label label = label_for(name);
  *id = tool().wanted ? reinterpret_cast<std::uintptr_t>(enter(label)) : 0;
}

inline void end_event(std::uint64_t id) {
  if (id != 0) leave(*reinterpret_cast<Node*>(static_cast<std::uintptr_t>(id)));
}

inline void begin_kernel(const char* name, std::uint32_t /*device*/, std::uint64_t* id) {
  fence_if_wanted();
  begin_event(name, id);
}

inline void end_kernel(std::uint64_t id) {
  fence_if_wanted();
  end_event(id);
}

// Fences that are made only for the tool are not recorded, since they are not the program's.
inline void begin_fence(const char* name, std::uint32_t /*device*/, std::uint64_t* id) {
  *id = 0;
  if (!in_own_fence &&
      std::string_view{label_of(name).text}.find("Profile Tool Fence") == std::string_view::npos)
    begin_event(name, id);
}

inline void push_region(const char* name) {
  fence_if_wanted();
  const Label label = label_for(name);
  guarded(
      [&] { PushedRegions<ToolState>::of_this_thread().push(tool().wanted ? &label : nullptr); });
}

inline void pop_region() {
  fence_if_wanted();
  guarded([] {
    using Pushed = PushedRegions<ToolState>;
    if (Pushed::of_this_thread().pop() != Pushed::Popped::nothing || tool().attached_late) return;
    client::note_problem(problem::mismatched_end,
                         "Kokkos's popRegion was called with no region open; ignored it.");
  });
}

// `Space` is Kokkos's handle of a memory space, or one laid out like it.
template <class Space>
std::string_view name_of_space(const Space& space) {
  return {space.name, ::strnlen(space.name, sizeof space.name)};
}

template <class Space>
void begin_deep_copy(Space to, const char* to_label, const void* /*to_data*/, Space from,
                     const char* from_label, const void* /*from_data*/, std::uint64_t /*bytes*/) {
  guarded([&] {
    push_region(concat({"deep_copy ", label_of(from_label).text, " (", name_of_space(from), ") to ",
                        label_of(to_label).text, " (", name_of_space(to), ")"})
                    .c_str());
  });
}

// The wait is limited, since a signal handler may have called exit() on the thread that holds the
// lock. ToolState's layout is fixed, so this cannot be ranklap's own Mutex.
inline bool lock_spaces() {
  if (pthread_mutex_trylock(&tool().spaces_mutex) == 0) return true;
  const timespec until = timespec_of(unix_ns() + 10'000'000'000);
  return pthread_mutex_timedlock(&tool().spaces_mutex, &until) == 0;
}

template <class Change>
void update_space_use(std::string_view space, const Change& change) {
  if (!lock_spaces()) return;
  for (SpaceUse& use : tool().spaces) {
    if (use.name[0] == '\0') space.copy(use.name, sizeof use.name - 1);
    if (use.name != space) continue;
    use.now = change(use.now);
    use.peak = std::max(use.peak, use.now);
    break;
  }
  pthread_mutex_unlock(&tool().spaces_mutex);
}

template <class Space>
void allocate(Space space, const char* /*label*/, const void* /*data*/, std::uint64_t bytes) {
  update_space_use(name_of_space(space), [&](std::uint64_t now) { return now + bytes; });
}

template <class Space>
void deallocate(Space space, const char* /*label*/, const void* /*data*/, std::uint64_t bytes) {
  update_space_use(name_of_space(space),
                   [&](std::uint64_t now) { return now - std::min(now, bytes); });
}

// Tells Kokkos not to fence. ranklap makes its own fences, so a later manager can still choose.
template <class Settings>
void request_settings(std::uint32_t /*count*/, Settings* settings) {
  settings->requires_global_fencing = false;
  tool().fences_declined = true;
}

inline void finalize() { tool().finalized = true; }

// Returns the tool library that the environment tells Kokkos to load, or an empty text.
inline std::string_view tool_in_environment() {
  return first_env_variable({"KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"});
}

inline bool is_own_library(std::string_view path) {
  return path.find("ranklap-preload") != std::string_view::npos;
}

inline std::string other_tool_message(std::string_view other) {
  return concat({"Kokkos takes one tool at a time, and it has another (", other,
                 "); left that in place, so profile.kokkos misses Kokkos's events. Run without "
                 "the other tool to see them."});
}

inline bool is_first_warning() { return !tool().has_warned.exchange(true); }

inline void warn_of_other_tool(std::string_view other) {
  if (is_first_warning())
    client::announce_problem(problem::kokkos_other_tool, other_tool_message(other));
}

// Stores what the channels ask for. Returns true if ranklap should set the callbacks, which is when
// profile.kokkos is on and the environment names no tool for Kokkos to load.
inline bool store_options(const ChannelOptions& options) {
  tool().wanted = options.has("profile.kokkos");
  tool().fence_wanted = options.has("kokkos.fence");
  if (tool().wanted && !tool_in_environment().empty() && !is_own_library(tool_in_environment()))
    warn_of_other_tool(tool_in_environment());
  return tool().wanted && tool_in_environment().empty();
}

inline std::string_view fence_text(bool asked) {
  if (asked && (tool().fence != nullptr || !tool().fences_declined))
    return "on; a kernel's time runs until it has finished.";
  if (!tool().fences_declined) {
    return "left to Kokkos, which may fence around each kernel. It takes a tool's choice only from "
           "version 3.4, and only before Kokkos::initialize.";
  }
  return "off; on a GPU a kernel's time is only that of its launch. kokkos.fence gives true times.";
}

inline void add_to_report(Report* report, const ChannelOptions* options) noexcept {
  if (!options->has("profile.kokkos") || !tool().attached) return;
  // Another manager may have asked for fences, and there is only one recording.
  const std::string_view fences = fence_text(tool().fence_wanted || options->has("kokkos.fence"));
  client::call(&RuntimeTable::report_metadata, report, to_text("kokkos.fence"), to_text(fences));
  if (tool().attached_late) {
    client::call(&RuntimeTable::report_problem, report, problem::kokkos_late_start, 1U,
                 to_text("profile.kokkos began after Kokkos::initialize, so the high-water marks "
                         "leave out what was allocated before. Start the manager first."));
  }
  const bool is_locked = lock_spaces();
  guarded([&] {
    for (const SpaceUse& use : tool().spaces) {
      if (use.name[0] == '\0') break;
      const std::string name = concat({"kokkos.highwatermark.", use.name});
      const MetricInfo metric{name.c_str(), "bytes", Rule::max};
      client::call(&RuntimeTable::report_metric, report, &metric,
                   static_cast<std::int64_t>(use.peak));
    }
  });
  if (is_locked) pthread_mutex_unlock(&tool().spaces_mutex);
}

}  // namespace ranklap::detail::kokkos
