// A component is one program of a job, merged from the files of its ranks.
#pragma once

#include <optional>

#include <ranklap/profile/profile.hpp>

#include "input/call_tree.hpp"
#include "input/host_times.hpp"
#include "notes.hpp"

namespace ranklap::command {

struct Component {
  Profile profile;
  Notes notes;
  std::optional<Profile> unfiltered{};  // set if `profile` is a view for findings
  HostTimes host_times{};
  // The findings read no binaries, so these come with the profile: the samples of whole(), and a
  // note for each binary that they lack.
  CallTree samples{};
  Notes sample_notes{};

  const Profile& whole() const { return unfiltered ? *unfiltered : profile; }
};

}  // namespace ranklap::command
