// Notes are the command's warnings about its input. They go into the result if the format has room
// for them, and also to stderr unless the result is on the terminal.
#pragma once

#include <algorithm>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "text.hpp"

namespace ranklap::command {

using Notes = std::vector<Problem>;

inline void add_notes(Notes& into, const Notes& from) {
  into.insert(into.end(), from.begin(), from.end());
}

// Repeated runs mostly have the same notes, which are then given once.
inline void add_new_notes(Notes& into, const Notes& from, std::string_view prefix = {}) {
  for (Problem note : from) {
    note.message.insert(0, prefix);
    const auto is_same = [&](const Problem& known) { return known.message == note.message; };
    if (std::none_of(into.begin(), into.end(), is_same)) into.push_back(std::move(note));
  }
}

// Returns a profile's missing ranks and problems as notes, for output that has no table.
inline Notes problem_notes_of(const Profile& profile) {
  Notes notes;
  const std::string name = printable(profile.name);
  if (!profile.missing_ranks.empty()) {
    notes.push_back(
        {"missing", 1,
         concat({"Missing from ", name, ": ", detail::ranks_text(profile.missing_ranks), "."})});
  }
  for (const Problem& problem : profile.problems) {
    notes.push_back({problem.kind, problem.count,
                     concat({"Problem in ", name, " (", printable(problem.kind), ", ",
                             counted(problem.count, "time"), "), rank ", problem.rank, ": ",
                             printable(problem.message)})});
  }
  return notes;
}

}  // namespace ranklap::command
