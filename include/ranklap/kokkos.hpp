// Adds profile.kokkos to <ranklap/ranklap.hpp>. It records Kokkos's kernels, regions, fences and
// copies as regions. At least one file of the program must include this, as linking ranklap::kokkos
// arranges. Kokkos gets no callbacks until a channel asks for them.
#pragma once

#if !__has_include(<Kokkos_Core.hpp>)
#error "ranklap::kokkos needs Kokkos. Link Kokkos::kokkos to the same target."
#endif
#include <Kokkos_Core.hpp>

#include <cstdint>

#include <ranklap/ranklap.hpp>
#include <ranklap/sources/kokkos_tool.hpp>
#include <ranklap/sources/linkage.hpp>

static_assert(KOKKOS_VERSION >= 30400, "ranklap::kokkos needs Kokkos 3.4 or later");

namespace ranklap::detail {
namespace kokkos {

inline bool has_other_tool() {
  const auto events = Kokkos::Tools::Experimental::get_callbacks();
  return events.begin_parallel_for != nullptr || events.begin_parallel_reduce != nullptr ||
         events.begin_parallel_scan != nullptr || events.push_region != nullptr ||
         events.allocate_data != nullptr || events.begin_deep_copy != nullptr ||
         events.begin_fence != nullptr || events.finalize != nullptr;
}

inline void attach() {
  using Space = Kokkos::Tools::SpaceHandle;
  auto events = Kokkos::Tools::Experimental::get_callbacks();
  events.begin_parallel_for = events.begin_parallel_reduce = events.begin_parallel_scan =
      begin_kernel;
  events.end_parallel_for = events.end_parallel_reduce = events.end_parallel_scan = end_kernel;
  events.begin_fence = begin_fence;
  events.end_fence = end_event;
  events.push_region = push_region;
  events.begin_deep_copy = begin_deep_copy<Space>;
  events.pop_region = events.end_deep_copy = pop_region;
  events.allocate_data = allocate<Space>;
  events.deallocate_data = deallocate<Space>;
  events.request_tool_settings = request_settings<Kokkos::Tools::Experimental::ToolSettings>;
  events.finalize = finalize;
  pin_module_of(reinterpret_cast<const void*>(begin_kernel));
  Kokkos::Tools::Experimental::set_callbacks(events);
  tool().fence = [](std::uint32_t /*device*/) {
    if (Kokkos::is_initialized()) Kokkos::fence();
  };
  tool().attached = true;
  tool().attached_late = Kokkos::is_initialized();
  // Kokkos 3.4 never asks a tool like this one for its settings, but does not fence for it either.
  tool().fences_declined = !Kokkos::is_initialized();
}

inline void apply_options(const ChannelOptions* options) noexcept {
  guarded([&] {
    if (!store_options(*options) || tool().attached) return;
    has_other_tool() ? warn_of_other_tool("set by the program") : attach();
  });
}

// Also reports a problem if another tool has replaced ranklap's callbacks. Kokkos itself clears
// them when it ends, but only after calling the tool's finalize.
inline void add_to_report_and_check(Report* report, const ChannelOptions* options) noexcept {
  add_to_report(report, options);
  if (!options->has("profile.kokkos") || !tool().attached || !tool_in_environment().empty() ||
      tool().finalized)
    return;
  if (Kokkos::Tools::Experimental::get_callbacks().begin_parallel_for == begin_kernel) return;
  guarded([&] {
    client::call(&RuntimeTable::report_problem, report, problem::kokkos_other_tool, 1U,
                 to_text(other_tool_message("set after ranklap's")));
  });
}

}  // namespace kokkos

// NOLINTNEXTLINE(misc-definitions-in-headers): it is weak
RANKLAP_DETAIL_SOURCE(ranklap_kokkos_source_v1, kokkos::apply_options,
                      kokkos::add_to_report_and_check, nullptr)

}  // namespace ranklap::detail
