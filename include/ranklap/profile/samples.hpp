// Defines what profile.samples and mpi.sites add to a profile. Code is identified by its file and
// its offset there, so the data of ranks that loaded a file at different addresses simply adds up.
// Only the command turns an address into a function and a line.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A CodeFile is one version of an executable or a shared library.
struct CodeFile {
  std::uint64_t id = 0;  // a hash, so ranks agree on it without communicating
  std::string path;
  // The build id tells a rebuilt file from the one that ran. Without one, the size and time do.
  std::string build_id{};
  std::int64_t size = 0;
  std::int64_t modified_unix_ns = 0;
};

struct CodeAddress {
  std::uint64_t file = 0;    // a CodeFile's id, or 0 for no file
  std::uint64_t offset = 0;  // from where the file's first byte was loaded

  bool operator==(const CodeAddress& other) const {
    return file == other.file && offset == other.offset;
  }
  bool operator<(const CodeAddress& other) const {
    return std::tie(file, offset) < std::tie(other.file, other.offset);
  }
};

// The samples of all threads and ranks that fell on one instruction.
struct AddressSamples {
  CodeAddress address;
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;  // the CPU time that they stand for
};

using Samples = std::vector<AddressSamples>;

// A Caller is a call instruction together with the calls that led to it.
struct Caller {
  std::uint64_t id = 0;      // a hash of the other two, so ranks agree on it without communicating
  std::uint64_t caller = 0;  // the id of the next outer one, or callers_cut or thread_start
  CodeAddress address;
};

// The samples that fell on one instruction, and had the same callers.
struct StackSamples {
  std::uint64_t caller = 0;  // as in a Caller
  CodeAddress address;
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;
};

// ProfiledCode is the part that belongs to the whole profile. Each Region has its own samples.
struct ProfiledCode {
  std::vector<CodeFile> files;
  // The CPU time of all threads and ranks, sampled or not. It is 0 without profile.samples.
  std::uint64_t cpu_ns = 0;
  Samples outside_samples;  // in none of the profile's regions
  // For the full name of an MPI call's region, an address inside the call instruction.
  std::map<std::string, CodeAddress> call_sites;
  std::vector<Caller> callers{};
  std::vector<StackSamples> outside_stacks{};
  // The sum of the squares of the times that the stacks' samples stand for. A share's uncertainty
  // follows from it.
  double squared_ms = 0;
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

inline constexpr CodeAddress address_in_no_file{0, 0};
inline constexpr CodeAddress address_left_out{0, 1};  // stands for those past a limit
inline constexpr std::uint64_t callers_cut = 0;       // The outer calls are not known.
inline constexpr std::uint64_t thread_start = 1;      // There are no outer calls.

template <class Field>
void list_fields(const Field& field, Type<CodeFile>) {
  field(&CodeFile::id, {"id", as::custom});
  field(&CodeFile::path, {"path", as::required});
  field(&CodeFile::build_id, {"build_id", as::sparse});
  field(&CodeFile::size, {"size", as::sparse});
  field(&CodeFile::modified_unix_ns, {"modified_unix_ns", as::with_previous | as::any_sign});
}

inline std::uint64_t key_of(const CodeFile& file, Key) { return file.id; }

template <class Field>
void list_fields(const Field& field, Type<CodeAddress>) {
  field(&CodeAddress::file, {"file", as::hex});
  field(&CodeAddress::offset, {"offset", as::hex});
}

template <>
inline constexpr bool is_row<CodeAddress> = true;

template <class Field>
void list_fields(const Field& field, Type<AddressSamples>) {
  field(&AddressSamples::address, {"address", as::custom}, by::key);
  field(&AddressSamples::count, {"count"}, by::sum);
  field(&AddressSamples::cpu_ns, {"cpu_ns"}, by::sum);
}

template <>
inline constexpr bool is_row<AddressSamples> = true;

inline CodeAddress key_of(const AddressSamples& samples, Key) { return samples.address; }

template <class Field>
void list_fields(const Field& field, Type<Caller>) {
  field(&Caller::id, {"id", as::hex}, by::key);
  field(&Caller::caller, {"caller", as::hex}, by::key);
  field(&Caller::address, {"address"}, by::key);
}

template <>
inline constexpr bool is_row<Caller> = true;

inline std::uint64_t key_of(const Caller& caller, Key) { return caller.id; }

template <class Field>
void list_fields(const Field& field, Type<StackSamples>) {
  field(&StackSamples::caller, {"caller", as::hex}, by::key);
  field(&StackSamples::address, {"address"}, by::key);
  field(&StackSamples::count, {"count"}, by::sum);
  field(&StackSamples::cpu_ns, {"cpu_ns"}, by::sum);
}

template <>
inline constexpr bool is_row<StackSamples> = true;

inline std::pair<std::uint64_t, CodeAddress> key_of(const StackSamples& samples, Key) {
  return {samples.caller, samples.address};
}

template <class Field>
void list_fields(const Field& field, Type<ProfiledCode>) {
  field(&ProfiledCode::cpu_ns, {"cpu_ns"}, by::sum);
  field(&ProfiledCode::files, {"files"}, by::parts);
  field(&ProfiledCode::call_sites, {"call_sites", as::line | as::lines}, by::min);
  field(&ProfiledCode::outside_samples, {"outside_samples", as::sparse | as::line}, by::parts);
  field(&ProfiledCode::squared_ms, {"squared_ms", as::sparse | as::line}, by::sum);
  field(&ProfiledCode::callers, {"callers", as::sparse | as::line}, by::parts);
  field(&ProfiledCode::outside_stacks, {"outside_stacks", as::sparse | as::line}, by::parts);
}

inline bool is_empty(const ProfiledCode& code, const JsonField& /*field*/) {
  return code.cpu_ns == 0 && code.files.empty() && code.outside_samples.empty();
}

}  // namespace detail
}  // namespace ranklap
