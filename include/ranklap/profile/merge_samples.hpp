// Sorts lists of samples, and finds the files and callers that they name.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/samples.hpp>

namespace ranklap::detail {

// Sorts the list, and combines the entries that have the same key.
template <class Entry>
void sort_samples(std::vector<Entry>& samples) {
  std::sort(samples.begin(), samples.end(), KeyLess{});
  std::size_t size = 0;
  for (const Entry& next : samples) {
    if (size > 0 && !KeyLess{}(samples[size - 1], next)) {
      combine(samples[size - 1], next);
    } else {
      samples[size++] = next;
    }
  }
  samples.resize(size);
}

// Returns null if the list has no such file.
inline const CodeFile* find_file(const std::vector<CodeFile>& files, std::uint64_t id) {
  const auto found = std::partition_point(files.begin(), files.end(),
                                          [&](const CodeFile& file) { return file.id < id; });
  return found != files.end() && found->id == id ? &*found : nullptr;
}

// Returns null for callers_cut and thread_start too.
inline const Caller* find_caller(const std::vector<Caller>& callers, std::uint64_t id) {
  const auto found = std::partition_point(callers.begin(), callers.end(),
                                          [&](const Caller& caller) { return caller.id < id; });
  return found != callers.end() && found->id == id ? &*found : nullptr;
}

// Mixes a number into a hash, with the finaliser of SplitMix64.
inline std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t number) {
  hash = (hash + 1) * 0x9e3779b97f4a7c15U + number;
  hash = (hash ^ hash >> 30U) * 0xbf58476d1ce4e5b9U;
  hash = (hash ^ hash >> 27U) * 0x94d049bb133111ebU;
  return hash ^ hash >> 31U;
}

inline Caller make_caller(std::uint64_t caller, const CodeAddress& address) {
  return {mix_hash(mix_hash(caller, address.file), address.offset), caller, address};
}

}  // namespace ranklap::detail
