// A finding is one thing that stands out in a profile or a comparison, in plain sentences.
#pragma once

#include <string>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

struct Finding {
  std::string topic;
  std::string text;
  int region = no_parent;  // the region that the finding is about, if there is one
};

// Appends an empty line, and then a paragraph for each finding.
inline void append_findings(std::string& out, const std::vector<Finding>& findings) {
  if (!findings.empty()) out += '\n';
  for (const Finding& finding : findings)
    detail::append_wrapped(out, detail::concat({finding.topic, ": ", finding.text}));
}

}  // namespace ranklap::command
