// These are the limits on what a process records, and the way in which the recorder reports that
// the program has passed one or made a mistake.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include <ranklap/base/problems.hpp>
#include <ranklap/record/dropped.hpp>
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
