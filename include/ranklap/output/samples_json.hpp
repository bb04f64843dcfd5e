// Writes a region's member "samples", and a profile's member "code".
#pragma once

#include <cstddef>
#include <string_view>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/output/process_json.hpp>
#include <ranklap/profile/samples.hpp>

namespace ranklap::detail {

// An empty list is left out.
inline void write_samples(JsonWriter& json, std::string_view name, const Samples& samples) {
  if (samples.empty()) return;
  json.key(name).open('{');
  for (std::size_t i = 0; i < samples.size();) {
    const std::uint64_t file = samples[i].address.file;
    json.key(hexadecimal(file)).open('[');
    for (; i < samples.size() && samples[i].address.file == file; ++i) {
      json.open('[').value(hexadecimal(samples[i].address.offset)).value(samples[i].count);
      json.value(samples[i].cpu_ns).close(']');
    }
    json.close(']');
  }
  json.close('}');
}

inline void write_code(JsonWriter& json, const ProfiledCode& code) {
  if (code.cpu_ns == 0 && code.files.empty() && code.outside_samples.empty()) return;
  json.line().key("code").open('{').field("cpu_ns", code.cpu_ns).key("files").open('{');
  for (const CodeFile& file : code.files) {
    json.line().key(hexadecimal(file.id)).open('{').field("path", file.path);
    write_if_any(json, "build_id", file.build_id);
    if (file.size > 0)
      json.field("size", file.size).field("modified_unix_ns", file.modified_unix_ns);
    json.close('}');
  }
  json.close('}').line().key("call_sites").open('{');
  for (const auto& [name, address] : code.call_sites) {
    json.line().key(name).open('[').value(hexadecimal(address.file));
    json.value(hexadecimal(address.offset)).close(']');
  }
  json.close('}');
  if (!code.outside_samples.empty())
    write_samples(json.line(), "outside_samples", code.outside_samples);
  json.close('}');
}

}  // namespace ranklap::detail
