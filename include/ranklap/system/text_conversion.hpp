// Converts between C++ strings and Text, the plain pointer and size that the C functions of
// base/runtime_table.hpp take and return.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/runtime_table.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

inline Text to_text(std::string_view text) noexcept { return {text.data(), text.size()}; }
inline std::string_view to_view(Text text) noexcept { return {text.data, text.size}; }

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
