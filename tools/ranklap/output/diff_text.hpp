// Describes a Diff in words, which the page uses too, and as tables for a terminal.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compare/diff.hpp"

namespace ranklap::command {

std::string with_sign(double value, unsigned decimals);

// Returns text such as "7.00 s faster (-35.0%)".
std::string time_change_text(const Change& change);

// Returns the cells for A, B, the change with its sign and unit, and the change in per cent. A side
// that does not have the metric there has "-", and if it never recorded it, the change is empty.
std::vector<std::string> metric_cells(const Change& change, const MetricChange& metric);

// Sums up the change of the whole run, and then those of start-up and of the longest loop.
std::string diff_summary(const Diff& diff);

std::string noise_text(const Diff& diff);

// Returns a finding if more or fewer of the ranks enter some region, and otherwise none.
std::vector<Finding> changes_of_ranks(const Diff& diff);

// Lists the whole run, then the start-up and the stepping of each loop.
std::vector<std::pair<std::string, Change>> phases_of(const Diff& diff);

// Lists such as modules and search paths are long and mostly alike, so only the entries that the
// other side lacks are shown.
std::string differing_part(const std::set<std::string>& mine, const std::set<std::string>& theirs);

std::string diff_table(const Comparison& comparison, std::size_t max_rows);

}  // namespace ranklap::command
