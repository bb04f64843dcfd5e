// A finding is one thing that stands out in a profile or a comparison, in plain sentences.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ranklap/output/notes.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

// The page shows a region's time outside its MPI calls as a metric of this name.
inline constexpr const char* outside_mpi_title = "Outside MPI";

struct Finding {
  std::string topic;
  std::string text;
  int region = no_parent;  // the region that the finding is about, if there is one
  // The page's views follow these, so that they show the numbers that the text gives.
  bool in_self = false;
  std::optional<int> rank{};
  std::string metric{};
  // The time that it accounts for. A finding that only describes the run has none.
  double cost_ns = 0;
};

struct Explanation {
  std::vector<Finding> findings;
  std::optional<detail::Efficiency> efficiency;  // with the wait for other programs set apart
};

// Appends an empty line, and then a paragraph for each finding.
inline void append_findings(std::string& out, const std::vector<Finding>& findings) {
  if (!findings.empty()) out += '\n';
  for (const Finding& finding : findings)
    detail::append_wrapped(out, detail::concat({finding.topic, ": ", finding.text}));
}

}  // namespace ranklap::command
