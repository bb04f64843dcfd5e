// Writes a scaling study as sentences, and as tables for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "compare/scaling.hpp"
#include "findings/finding.hpp"

namespace ranklap::command {

// Returns text such as "strong scaling from 1 rank to 8 ranks, 12 runs".
std::string scaling_summary(const ScalingStudy& study);

// Says how the whole run scales, and names up to three regions that lose the most time.
std::vector<Finding> scaling_findings(const ScalingStudy& study);

// Says what the times are, and where the numbers of threads come from.
std::vector<Finding> scaling_notes(const ScalingStudy& study);

inline const std::vector<std::string> size_headings = {
    "Ranks", "Threads", "Runs", "Time (s)", "Spread (s)", "Speedup", "Efficiency"};

// Returns a row for each size of the whole run, with those headings.
std::vector<std::vector<std::string>> size_rows(const ScalingStudy& study);

// Returns "4" or, in a study with threads, "4x2".
std::string short_size_text(const ScalingStudy& study, std::size_t size);

std::string scaling_tables(const ScalingStudy& study, std::size_t max_rows);

}  // namespace ranklap::command
