// Defines what profile.samples and mpi.sites add to a profile. Code is identified by its file and
// its offset there, so the data of ranks that loaded a file at different addresses simply adds up.
// Only the command turns an address into a function and a line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A CodeFile is one version of an executable or a shared library.
struct CodeFile {
  std::uint64_t id = 0;  // This is a hash, so ranks agree on it without communicating.
  std::string path;
  // The build id tells a rebuilt file from the one that ran. Without one, the size and time do.
  std::string build_id{};
  std::int64_t size = 0;
  std::int64_t modified_unix_ns = 0;
};

struct CodeAddress {
  std::uint64_t file = 0;    // This is a CodeFile's id, or 0 for no file.
  std::uint64_t offset = 0;  // It counts from where the file's first byte was loaded.

  bool operator==(const CodeAddress& other) const {
    return file == other.file && offset == other.offset;
  }
  bool operator<(const CodeAddress& other) const {
    return std::tie(file, offset) < std::tie(other.file, other.offset);
  }
};

// These are the samples of all threads and ranks that fell on one instruction.
struct AddressSamples {
  CodeAddress address;
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;  // This is the CPU time that they stand for.
};

// The list is sorted by address, and has each address once.
using Samples = std::vector<AddressSamples>;

// ProfiledCode is the part that belongs to the whole profile. Each Region has its own samples.
struct ProfiledCode {
  std::vector<CodeFile> files;  // They are sorted by id.
  // This is the CPU time of all threads and ranks, sampled or not. It is 0 without profile.samples.
  std::uint64_t cpu_ns = 0;
  Samples outside_samples;  // These fell in none of the profile's regions.
  // For the full name of an MPI call's region, this is an address inside the call instruction.
  std::map<std::string, CodeAddress> call_sites;
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

inline constexpr CodeAddress address_in_no_file{0, 0};
inline constexpr CodeAddress address_left_out{0, 1};  // A limit kept the real one from being kept.

inline bool has_lower_address(const AddressSamples& a, const AddressSamples& b) {
  return a.address < b.address;
}

inline bool has_lower_id(const CodeFile& a, const CodeFile& b) { return a.id < b.id; }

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

inline bool is_sorted(const Samples& samples) {
  return std::is_sorted(samples.begin(), samples.end(), has_lower_address);
}

inline bool is_sorted(const ProfiledCode& code) {
  return is_sorted(code.outside_samples) &&
         std::is_sorted(code.files.begin(), code.files.end(), has_lower_id);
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

}  // namespace detail
}  // namespace ranklap
