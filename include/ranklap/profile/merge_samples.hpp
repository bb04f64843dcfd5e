// Sorts lists of samples, and finds the files that they name.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/samples.hpp>

namespace ranklap::detail {

// Sorts the list, and adds up the entries of each address.
inline void sort_samples(Samples& samples) {
  std::sort(samples.begin(), samples.end(), KeyLess{});
  std::size_t size = 0;
  for (const AddressSamples& next : samples) {
    if (size > 0 && samples[size - 1].address == next.address) {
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

}  // namespace ranklap::detail
