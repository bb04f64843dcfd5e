// Estimates the memory that a report takes, and says how much it may take.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/system/low_memory.hpp>

namespace ranklap::detail {

// All sizes here are in bytes. Each is what a thing takes in a Profile, or about half of what it
// takes as text if that is more.
template <class T>
inline constexpr std::size_t fixed_size = sizeof(T) * 3 / 2;  // without its texts and lists
template <class T>
inline constexpr std::size_t fixed_size<std::pair<const std::string, T>> = 96 + sizeof(T);
template <>
inline constexpr std::size_t fixed_size<Region> = sizeof(Region) + 8;
template <>
inline constexpr std::size_t fixed_size<LoopBlock> = 3 * sizeof(LoopBlock);

inline constexpr std::size_t region_size = fixed_size<Region>;
inline constexpr std::size_t counter_size = fixed_size<std::pair<const std::string, Measure>>;
inline constexpr std::size_t sample_size = fixed_size<AddressSamples>;
inline constexpr std::size_t loop_block_size = fixed_size<LoopBlock>;
inline constexpr std::size_t least_report_size = 16384;

// A character that JSON escapes takes up to six bytes there.
inline std::size_t text_size(std::string_view text) {
  if (text.size() <= 64) return 2 * text.size();
  const auto escaped = std::count_if(text.begin(), text.end(), [](unsigned char c) {
    return c < 0x20 || c == 0x7f || c == '"' || c == '\\';
  });
  return 2 * text.size() + 5 * static_cast<std::size_t>(escaped);
}

template <class T>
std::size_t size_in_report(const T& part);

template <class Container>
[[gnu::noinline]] std::size_t total_size_in_report(const Container& parts) {
  std::size_t size = 0;
  for (const auto& part : parts) size += size_in_report(part);
  return size;
}

// Returns the size of the texts and lists in a value.
template <class T>
std::size_t varying_size(const T& value);

template <class T>
std::size_t varying_size(const std::optional<T>& value) {
  return value ? varying_size(*value) : 0;
}

template <class T>
std::size_t varying_size(const std::pair<const std::string, T>& entry) {
  return text_size(entry.first) + varying_size(entry.second);
}

template <class T>
std::size_t varying_size([[maybe_unused]] const T& value) {
  std::size_t size = 0;
  if constexpr (std::is_same_v<T, std::string>) {
    size = text_size(value);
  } else if constexpr (is_container<T>) {
    if (!value.empty()) size = total_size_in_report(value);
  } else if constexpr (std::is_class_v<T>) {
    for_each_field<T>([&](auto member, const JsonField& /*field*/, auto... /*rule*/) {
      size += varying_size(value.*member);
    });
  }
  return size;
}

template <class T>
[[gnu::flatten]] std::size_t size_in_report(const T& part) {
  return fixed_size<T> + varying_size(part);
}

// Leaves out the lists of ranks, the stacks and the problems, which are never shortened.
inline std::size_t size_in_report(const Profile& profile) {
  return total_size_in_report(profile.regions) + total_size_in_report(profile.loops) +
         total_size_in_report(profile.metadata) + varying_size(profile.code);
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
void within_memory(ReportRoom room, const Step& step, std::size_t spare = spare_bytes) {
  for (; room.bytes > least_report_size; room = {room.bytes / 2, Shortage::out_of_memory}) {
    if (try_with_memory([&] { step(room); }, spare)) return;
  }
  step(room);
}

}  // namespace ranklap::detail
