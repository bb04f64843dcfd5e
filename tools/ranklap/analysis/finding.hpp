// A finding is one thing that stands out in a profile or a comparison, in plain sentences.
#pragma once

#include <string>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

struct Finding {
  std::string topic;
  std::string text;
  int region = no_parent;  // the region that the finding is about, if there is one
};

}  // namespace ranklap::command
