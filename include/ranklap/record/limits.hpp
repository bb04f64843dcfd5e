// These are the limits on what a process records, and the way in which the recorder reports that
// the program has passed one or made a mistake.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <ranklap/base/problems.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/record/full_names.hpp>
#include <ranklap/record/lane.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/identity.hpp>

namespace ranklap::detail {

// The limits are read with relaxed order, since a thread that sees a change late only applies it
// late.
struct Limits {
  std::atomic<std::size_t> depth{SIZE_MAX};
  std::atomic<std::size_t> paths{SIZE_MAX};
  std::atomic<std::size_t> name{SIZE_MAX};
  std::atomic<std::size_t> counts{SIZE_MAX};
};

inline bool has_room_for_path(std::size_t name_size) noexcept {
  return memory_budget.room(Priority::normal) > sizeof(PathNode) + name_size;
}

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

// Returns as much of a name as a message shows.
inline std::string_view name_in_message(const Label& name) noexcept {
  return text_of(short_label(name)).substr(0, 120);
}

// A ProblemLog counts the problems that annotations meet, and prints the first of each kind.
struct ProblemLog {
  [[gnu::noinline]] void note(const char* kind,
                              std::initializer_list<std::string_view> message) const noexcept {
    if (const ProblemList::Entry* first = list.add(ProblemList::while_recording, kind, message))
      guarded([&] { warn(self, first->message); });
  }

  // Notes something that max_memory has no room for.
  [[gnu::noinline]] void note_dropped(Dropped what) const noexcept {
    std::uint64_t count = 0;
    if (memory_budget.count_dropped(what)) guarded([&] { warn(self, dropped_message(count)); });
  }

  // Notes a failed allocation, which either the budget or the system has refused.
  void note_out_of_memory() const noexcept {
    if (has_room_for_path(0)) return note(problem::out_of_memory, {});
    note(problem::max_memory,
         {"ranklap is at the limit max_memory; regions not seen before count only in the time of "
          "the enclosing region. Raise max_memory to see them."});
  }

  void note_bad_amount(std::string_view name, std::string_view fault) const noexcept {
    note(problem::bad_count, {"an amount of the count \"", name, "\" is ", fault,
                              "; left it out. Count only finite amounts from 0 up."});
  }

  void note_long_name(const Label& name) const noexcept {
    note(problem::max_name, {"the name \"", name_in_message(name),
                             "...\" is too long; cut it. Raise max_name to keep more."});
  }

  ProblemList& list;
  const Identity& self;
};

}  // namespace ranklap::detail
