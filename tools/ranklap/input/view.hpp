// The views of a saved profile: filtered, cut at a depth, or flat. Each function returns whether
// min and max are still exact. They always are for one rank, so apply a view before merging.
#pragma once

#include <cstddef>

#include <ranklap/profile/filter.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

// Hides what the filter rejects, and what then lies more than `max_levels` deep. The self time, the
// metrics and the samples of a hidden region go to its nearest shown ancestor.
bool hide_regions(Profile& profile, const detail::Filter& filter, std::size_t max_levels);

// Makes one root for each name. A recursive call adds nothing to the name's inclusive time.
bool flatten(Profile& profile);

// Sorts a flat, merged profile so that the name with the most self time on all ranks is first.
void order_by_self_time(Profile& profile);

}  // namespace ranklap::command
