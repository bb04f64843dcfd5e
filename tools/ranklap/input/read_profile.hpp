// A JSON profile from a file, checked for all that the headers assume of a Profile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <ranklap/profile/profile.hpp>

#include "input/json_input.hpp"

namespace ranklap::command {

inline constexpr std::uintmax_t most_profile_bytes = std::uintmax_t{2} << 30U;
inline constexpr std::size_t most_regions = 2'000'000;
inline constexpr std::size_t most_region_depth = 4096;
inline constexpr int highest_rank = (1 << 24) - 1;

// The file is in the Trace Event format.
struct IsTimeline : BadFile {
  IsTimeline() : BadFile("is a timeline, not a profile; `ranklap merge` joins timelines") {}
};

enum class Extent {
  identity,  // name, run_id, flush, taken_unix_ns and ranks: usually the file's first lines
  all_but_regions,
  all,
};

// Throws BadFile.
Profile read_profile(const std::string& path, Extent extent);

}  // namespace ranklap::command
