// Writes parts of a ProcessState for the command.
#pragma once

#include <ranklap/output/fields_json.hpp>

namespace ranklap::detail {

inline void write_if_any(JsonWriter& json, std::string_view name, const std::string& text) {
  if (!text.empty()) json.field(name, text);
}

inline void write_file_activities(JsonWriter& json, const std::vector<FileActivity>& files) {
  write_field(json, "files", files);
}

}  // namespace ranklap::detail
