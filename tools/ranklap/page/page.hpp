// Writes profiles or diffs as one self-contained HTML file. Its sources are in this folder.
#pragma once

#include <string>
#include <vector>

#include "analysis/diff.hpp"
#include "input/inputs.hpp"

namespace ranklap::command {

std::string profile_page(const std::vector<Component>& components, const Notes& notes);
std::string diff_page(const std::vector<Comparison>& comparisons, const Notes& notes);

}  // namespace ranklap::command
