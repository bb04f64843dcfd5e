// Passes C++ strings through the TextSink of base/runtime_table.hpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/table_text.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

inline void write_to(TextSink sink, std::string_view text) noexcept {
  sink.write(sink.context, to_text(text));
}

// Returns a sink that appends to `text`.
inline TextSink sink_into(std::string& text) noexcept {
  return {&text, [](void* into, Text piece) noexcept {
            guarded([&] { *static_cast<std::string*>(into) += to_view(piece); });
          }};
}

// Returns a sink that adds each text to the list.
inline TextSink sink_into(std::vector<std::string>& texts) noexcept {
  return {
      &texts, [](void* into, Text text) noexcept {
        guarded([&] { static_cast<std::vector<std::string>*>(into)->emplace_back(to_view(text)); });
      }};
}

}  // namespace ranklap::detail
