// Keeps lists of samples and of files sorted, and merges them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/samples.hpp>

namespace ranklap::detail {

// Adds up the entries of each address in a sorted list.
inline void join_equal_addresses(Samples& samples) {
  std::size_t size = 0;
  for (const AddressSamples& next : samples) {
    if (size > 0 && samples[size - 1].address == next.address) {
      samples[size - 1].count += next.count;
      samples[size - 1].cpu_ns += next.cpu_ns;
    } else {
      samples[size++] = next;
    }
  }
  samples.resize(size);
}

inline void sort_samples(Samples& samples) {
  std::sort(samples.begin(), samples.end(), has_lower_address);
  join_equal_addresses(samples);
}

inline void add_samples(Samples& into, const Samples& from) {
  if (from.empty()) return;
  merge_sorted(into, from, has_lower_address);
  join_equal_addresses(into);
}

inline std::vector<CodeFile>::const_iterator first_file_from(const std::vector<CodeFile>& files,
                                                             std::uint64_t id) {
  return std::partition_point(files.begin(), files.end(),
                              [&](const CodeFile& file) { return file.id < id; });
}

// Returns null if the list has no such file.
inline const CodeFile* find_file(const std::vector<CodeFile>& files, std::uint64_t id) {
  const auto found = first_file_from(files, id);
  return found != files.end() && found->id == id ? &*found : nullptr;
}

// Hosts may have one file under different paths. The first in the alphabet is kept, so the order
// of merging does not matter.
inline void add_file(std::vector<CodeFile>& files, const CodeFile& file) {
  const auto place = files.begin() + (first_file_from(files, file.id) - files.cbegin());
  if (place == files.end() || place->id != file.id) {
    files.insert(place, file);
  } else if (file.path < place->path) {
    *place = file;
  }
}

inline void combine(ProfiledCode& into, const ProfiledCode& from) {
  for (const CodeFile& file : from.files) add_file(into.files, file);
  into.cpu_ns += from.cpu_ns;
  add_samples(into.outside_samples, from.outside_samples);
  for (const auto& [name, address] : from.call_sites) {
    CodeAddress& kept = into.call_sites.emplace(name, address).first->second;
    kept = std::min(kept, address);
  }
}

}  // namespace ranklap::detail
