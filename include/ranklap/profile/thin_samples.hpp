// Bounds the samples of a profile, however many ranks it has. Light entries are taken in groups,
// and one of each group, drawn in proportion to its time, gets the time of all. So each region's
// total stays as it was, and no function's share is biased.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline constexpr std::size_t most_stack_entries = 20'000;  // stacks and callers together
inline constexpr std::size_t most_sampled_addresses = 100'000;

// Returns by how much the sum of the squares of the entries' times has risen, in ms².
template <class Entry>
double thin_list(std::vector<Entry>& list, std::uint64_t group_ns) {
  double squared_ms = 0;
  Entry* drawn = nullptr;
  for (Entry& entry : list) {
    if (entry.cpu_ns >= group_ns) continue;
    if (drawn != nullptr) {
      squared_ms += 2e-12 * static_cast<double>(drawn->cpu_ns) * static_cast<double>(entry.cpu_ns);
      const std::uint64_t sum = drawn->cpu_ns + entry.cpu_ns;
      const auto place = static_cast<std::uint64_t>(&entry - list.data());
      const std::uint64_t random = mix_hash(mix_hash(entry.address.offset, place), sum + group_ns);
      Entry* loser = &entry;
      if (sum > 0 && random % sum < entry.cpu_ns) std::swap(drawn, loser);
      drawn->count += loser->count;
      drawn->cpu_ns = sum;
      loser->count = loser->cpu_ns = 0;
    } else {
      drawn = &entry;
    }
    if (drawn->cpu_ns >= group_ns) drawn = nullptr;
  }
  list.erase(std::remove_if(list.begin(), list.end(),
                            [](const Entry& entry) { return entry.count + entry.cpu_ns == 0; }),
             list.end());
  list.shrink_to_fit();
  return squared_ms;
}

inline void drop_unused_callers(Profile& profile) {
  std::vector<Caller>& callers = profile.code.callers;
  std::vector<bool> is_used(callers.size());
  const auto mark = [&](const std::vector<StackSamples>& stacks) {
    for (const StackSamples& stack : stacks) {
      for (const Caller* caller = find_caller(callers, stack.caller); caller != nullptr;
           caller = find_caller(callers, caller->caller)) {
        const auto index = static_cast<std::size_t>(caller - callers.data());
        if (is_used[index]) break;
        is_used[index] = true;
      }
    }
  };
  mark(profile.code.outside_stacks);
  for (const Region& region : profile.regions) mark(region.stacks);
  std::size_t size = 0;
  for (std::size_t i = 0; i < callers.size(); ++i) {
    if (is_used[i]) callers[size++] = callers[i];
  }
  callers.resize(size);
  callers.shrink_to_fit();
}

// A profile that is over a limit is thinned to well below it, so that few merges pay for this.
// If very many regions have samples, the lightest lose their stacks, so that the others keep
// enough.
inline void thin_samples(Profile& profile, std::size_t most_stacks = most_stack_entries) {
  ProfiledCode& code = profile.code;
  std::size_t most_addresses = most_sampled_addresses;
  std::uint64_t all_ns = 0;
  for (std::uint64_t groups = 2 * most_sampled_addresses; code.cpu_ns > 0 && groups > 0;
       groups /= 2) {
    std::size_t stacks = code.callers.size() + code.outside_stacks.size();
    std::size_t addresses = code.outside_samples.size();
    for (const Region& region : profile.regions) {
      stacks += region.stacks.size();
      addresses += region.samples.size();
    }
    if (stacks <= most_stacks && addresses <= most_addresses) return;
    if (all_ns == 0) {
      all_ns = total_samples(profile).cpu_ns + 1;
      if (stacks > most_stacks) most_stacks -= most_stacks / 4;
      if (addresses > most_addresses) most_addresses -= most_addresses / 4;
    }
    const std::uint64_t group_ns = all_ns / groups;
    if (addresses > most_addresses) {
      thin_list(code.outside_samples, group_ns);
      for (Region& region : profile.regions) thin_list(region.samples, group_ns);
    }
    if (stacks > most_stacks) {
      code.squared_ms += thin_list(code.outside_stacks, group_ns);
      for (Region& region : profile.regions) {
        code.squared_ms += thin_list(region.stacks, group_ns);
        const bool is_light = region.stacks.size() == 1 && region.stacks[0].cpu_ns < group_ns;
        if (is_light && groups < most_stacks / 4) drop(region.stacks);
      }
      drop_unused_callers(profile);
    }
  }
}

}  // namespace ranklap::detail
