// Reads a JSON profile from a file, and checks everything that the headers assume of a Profile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <ranklap/profile/profile.hpp>

#include "input/json_input.hpp"

namespace ranklap::command {

inline constexpr std::uintmax_t max_profile_bytes = std::uintmax_t{2} << 30U;
inline constexpr std::size_t max_regions = 2'000'000;
inline constexpr std::size_t max_region_depth = 4096;
inline constexpr int highest_rank = (1 << 24) - 1;

// Thrown for a file in the Trace Event format.
struct IsTimeline : BadFile {
  IsTimeline() : BadFile("is a timeline, not a profile; `ranklap merge` joins timelines") {}
};

enum class ReadScope {
  // Reads name, run_id, flush, taken_unix_ns and ranks, which are usually the file's first
  // lines. The world_size is 0 unless it is among those lines.
  identity,
  all_but_regions,
  all,
};

// Throws a BadFile if the file cannot be used.
Profile read_profile(const std::string& path, ReadScope scope);

}  // namespace ranklap::command
