// Profiles and diffs as one HTML file that needs nothing else. The page itself is in page/.
#pragma once

#include <string>
#include <vector>

#include "analysis/diff.hpp"
#include "input/inputs.hpp"

namespace ranklap::command {

struct Comparison {
  Diff diff;
  std::string a;  // what each side is: its paths, runs and ranks
  std::string b;
};

std::string profile_page(const std::vector<Component>& components, const Notes& notes);
std::string diff_page(const std::vector<Comparison>& comparisons, const Notes& notes);

}  // namespace ranklap::command
