// Writes profiles, diffs or scaling studies as one self-contained HTML file.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compare/diff.hpp"
#include "compare/scaling.hpp"
#include "input/component.hpp"
#include "symbols/binaries.hpp"

namespace ranklap::command {

// What --fail-above says of all components. The text is empty without that option.
struct GateVerdict {
  std::string text;
  std::set<std::string> failing{};  // the names of the components that fail
};

std::string profile_page(std::vector<Component> components, const Notes& notes, Binaries& binaries);
std::string diff_page(const std::vector<Comparison>& comparisons, const Notes& notes,
                      const GateVerdict& gate);
std::string scaling_page(const std::vector<ScalingStudy>& studies, const Notes& notes);

}  // namespace ranklap::command
