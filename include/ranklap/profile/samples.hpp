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

inline bool is_sorted(const Samples& samples) {
  return std::is_sorted(samples.begin(), samples.end(), has_lower_address);
}

inline bool is_sorted(const ProfiledCode& code) {
  return is_sorted(code.outside_samples) &&
         std::is_sorted(code.files.begin(), code.files.end(), has_lower_id);
}

}  // namespace detail
}  // namespace ranklap
