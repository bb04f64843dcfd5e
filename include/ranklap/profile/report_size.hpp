// Estimates the memory that a report takes, and says how much it may take.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/system/low_memory.hpp>

namespace ranklap::detail {

// All sizes here are in bytes. Each is what a thing takes in a Profile, or about half of what it
// takes as text if that is more.
inline constexpr std::size_t region_size = 350;
inline constexpr std::size_t counter_size = 200;
inline constexpr std::size_t rank_row_size = 48;
inline constexpr std::size_t sample_size = 48;
inline constexpr std::size_t loop_block_size = 400;
inline constexpr std::size_t least_report_size = 16384;

// A character that JSON escapes takes up to six bytes there.
inline std::size_t text_size(std::string_view text) {
  if (text.size() <= 64) return 2 * text.size();
  const auto escaped = std::count_if(text.begin(), text.end(), [](unsigned char c) {
    return c < 0x20 || c == 0x7f || c == '"' || c == '\\';
  });
  return 2 * text.size() + 5 * static_cast<std::size_t>(escaped);
}

inline std::size_t size_in_report(const Region& region) {
  std::size_t in_counters = 0;
  for (const auto& [name, counter] : region.counters)
    in_counters += counter_size + (counter.has_rate ? text_size(name) : 0);
  return region_size + text_size(region.name) + text_size(region.other_name) + in_counters +
         region.samples.size() * sample_size +
         region.per_rank.size() * (1 + region.counters.size()) * rank_row_size;
}

inline std::size_t size_in_report(const Loop& loop) {
  return region_size + text_size(loop.name) + loop.blocks.size() * loop_block_size;
}

inline std::size_t size_in_report(const std::pair<const std::string, std::string>& metadata) {
  return 128 + text_size(metadata.first) + text_size(metadata.second);
}

inline std::size_t size_in_report(const ProfiledCode& code) {
  return (code.files.size() + code.call_sites.size()) * region_size +
         code.outside_samples.size() * sample_size;
}

template <class Container>
std::size_t total_size_in_report(const Container& parts) {
  std::size_t size = 0;
  for (const auto& part : parts) size += size_in_report(part);
  return size;
}

// This leaves out the lists of ranks, the stacks and the problems, which are never shortened.
inline std::size_t size_in_report(const Profile& profile) {
  return total_size_in_report(profile.regions) + total_size_in_report(profile.loops) +
         total_size_in_report(profile.metadata) + size_in_report(profile.code);
}

enum class Shortage { max_memory, out_of_memory, on_receiver };

// ReportRoom is the size that a profile may have, and the reason why it may have no more.
struct ReportRoom {
  std::size_t bytes;
  Shortage cause = Shortage::max_memory;
};

// A step of a report leaves this much for the small allocations that follow it.
inline constexpr std::size_t spare_bytes = 100'000;

// Returns the room for each of that many profiles that are held at once. It leaves three times as
// much again for the text of one, or for the messages and the merge of a collective flush.
inline ReportRoom report_room(std::size_t profiles = 1) {
  return {std::max(memory_budget.unused() / (profiles + 3), 4 * least_report_size)};
}

// Runs step(room), which is one step of a report and keeps to that room. No step deals with the
// system's refusal of memory itself: it is run again from here, with half the room.
template <class Step>
void within_memory(ReportRoom room, const Step& step) {
  for (; room.bytes > least_report_size; room = {room.bytes / 2, Shortage::out_of_memory}) {
    if (try_with_memory([&] { step(room); }, spare_bytes)) return;
  }
  step(room);
}

}  // namespace ranklap::detail
