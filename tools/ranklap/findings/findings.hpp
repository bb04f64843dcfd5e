// Finds what a reader would look for first in a profile, and says it in plain sentences.
#pragma once

#include <vector>

#include "findings/finding.hpp"
#include "input/component.hpp"

namespace ranklap::command {

// Returns each component's findings. They come from the whole profile, so no view changes them. A
// finding about a region that the view hides points to the nearest one that it shows.
std::vector<std::vector<Finding>> findings_in(const std::vector<Component>& components);

}  // namespace ranklap::command
