// Finds what a reader would look for first in a profile, and says it in plain sentences.
#pragma once

#include <vector>

#include "findings/finding.hpp"
#include "findings/run_facts.hpp"
#include "input/merger.hpp"

namespace ranklap::command {

// Fills in each component's findings. They come from the whole profile, so no view changes them. A
// finding about a region that the view hides points to the nearest one that it shows.
void add_findings(std::vector<Component>& components);

}  // namespace ranklap::command
