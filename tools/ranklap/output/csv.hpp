// Writes CSV (RFC 4180) for spreadsheets and data frames. One heading serves all components, so it
// has the metrics of each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/tree.hpp>

#include "compare/scaling.hpp"
#include "input/functions.hpp"

namespace ranklap::command {

std::string profiles_csv(const std::vector<const Profile*>& profiles, detail::SiblingOrder order);
std::string diffs_csv(const std::vector<Comparison>& comparisons);
std::string scaling_csv(const ScalingStudy& study);

inline constexpr std::string_view functions_csv_heading = "path,function,source,samples\r\n";

// The columns have no place for the component, so its name may go before each path.
void append_functions_csv(std::string& out, const Profile& profile,
                          const std::vector<PathFunctions>& paths, bool names_component);

}  // namespace ranklap::command
