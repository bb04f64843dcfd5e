// Converts a region's member "samples" and a profile's member "code". Each function throws a
// BadFile for a bad value.
#pragma once

#include <charconv>
#include <cstdint>

#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/samples.hpp>

#include "input/process_parts.hpp"

namespace ranklap::command {

inline std::uint64_t file_id_in_key(const Json& member) {
  const char* const end = member.key.data() + member.key.size();
  std::uint64_t id = 0;
  const auto [stop, error] = std::from_chars(member.key.data(), end, id, 16);
  if (error != std::errc{} || stop != end) member.reject("must have a hexadecimal number as key");
  return id;
}

inline std::uint64_t unsigned_amount_from(const Json& json) {
  return static_cast<std::uint64_t>(amount_from(json));
}

inline Samples samples_from(const Json& json) {
  Samples samples;
  for (const Json& of_file : json.members()) {
    const std::uint64_t file = file_id_in_key(of_file);
    for (const Json& row : of_file.elements()) {
      const auto [offset, count, time] = tuple_from<3>(row);
      samples.push_back({{file, address_from(*offset)},
                         unsigned_amount_from(*count),
                         unsigned_amount_from(*time)});
    }
  }
  detail::sort_samples(samples);
  return samples;
}

inline CodeFile code_file_from(const Json& json) {
  CodeFile file{file_id_in_key(json), json.at("path").text()};
  read_if_present(json, "build_id", file.build_id, text_from);
  read_if_present(json, "size", file.size, amount_from);
  read_if_present(json, "modified_unix_ns", file.modified_unix_ns, index_from);
  return file;
}

inline CodeAddress code_address_from(const Json& json) {
  const auto [file, offset] = tuple_from<2>(json);
  return {address_from(*file), address_from(*offset)};
}

inline ProfiledCode code_from(const Json& json) {
  ProfiledCode code;
  if (const Json* files = json.find("files")) {
    for (const Json& file : files->members()) code.files.push_back(code_file_from(file));
    std::stable_sort(code.files.begin(), code.files.end(), detail::has_lower_id);
  }
  read_if_present(json, "cpu_ns", code.cpu_ns, unsigned_amount_from);
  read_if_present(json, "outside_samples", code.outside_samples, samples_from);
  if (const Json* sites = json.find("call_sites"))
    code.call_sites = map_from(*sites, code_address_from);
  return code;
}

}  // namespace ranklap::command
