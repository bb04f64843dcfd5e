// Says what was left out because of max_memory, apart from new paths.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>

namespace ranklap::detail {

// This array is indexed by Dropped.
inline constexpr std::array<std::string_view, dropped_kinds> dropped_texts = {
    "",
    "the regions of new threads",
    "new values of metadata",
    "new event-trace, nvtx or loop-report channels",
    "some regions in event-trace, nvtx or loop-report",
    "new Caliper attributes or their values",
    "the names of new NVTX strings or domains",
    "deeply nested Kokkos or NVTX regions",
    "the peers and received sizes of some MPI requests",
    "the counts of some regions"};

inline std::string max_memory_text() {
  return concat({"max_memory (", bytes_text(static_cast<double>(memory_budget.limit())), ")"});
}

// Returns a message that lists all that has been left out so far, and adds to `count`.
inline std::string dropped_message(std::uint64_t& count) {
  std::string list;
  for (unsigned kind = 1; kind < dropped_kinds; ++kind) {
    const std::uint64_t times = memory_budget.dropped(static_cast<Dropped>(kind));
    if (times > 0) append(list, {list.empty() ? "" : ", and ", dropped_texts[kind]});
    count += times;
  }
  if (list.empty()) return list;
  return concat({"there was no room within ", max_memory_text(), " for ", list,
                 "; left them out. Raise it."});
}

}  // namespace ranklap::detail
