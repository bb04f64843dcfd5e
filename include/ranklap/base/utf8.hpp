// Users' names are arbitrary bytes. These functions make them valid UTF-8 for a profile, and
// harmless for a terminal.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>

namespace ranklap::detail {

struct CodePoint {
  std::uint32_t value;
  std::size_t size;  // 0 if the bytes are not valid UTF-8
};

inline CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1};
  const std::size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < size) return {0, 0};
  std::uint32_t value = lead & (0xffU >> (size + 1));
  for (std::size_t i = 1; i < size; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0U) != 0x80) return {0, 0};
    value = value << 6U | (next & 0x3fU);
  }
  const bool overlong = (size == 3 && value < 0x800) || (size == 4 && value < 0x10000);
  const bool surrogate = value >= 0xd800 && value <= 0xdfff;
  return {value, overlong || surrogate || value > 0x10ffff ? 0 : size};
}

inline void append_hex(std::string& out, std::uint64_t value, unsigned digits) {
  while (digits-- > 0) out += "0123456789abcdef"[(value >> (4 * digits)) & 0xfU];
}

// Returns whether the text is all printable ASCII, as nearly all names are.
inline bool is_printable_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

// Control characters, line separators and changes of writing direction would all disturb a
// terminal.
inline bool is_control(std::uint32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

// Escapes the bytes that are not valid UTF-8, and the characters for which `needs_escape` holds.
inline std::string with_escapes(std::string_view text, bool (*needs_escape)(std::uint32_t)) {
  if (is_printable_ascii(text)) return std::string{text};
  std::string out;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    const std::size_t size = point.size == 0 ? 1 : point.size;
    if (point.size != 0 && !needs_escape(point.value)) {
      out.append(text.data(), size);
    } else if (text.front() == '\n' || text.front() == '\t') {
      out += text.front() == '\n' ? "\\n" : "\\t";
    } else {
      out += size == 1 ? "\\x" : "\\u";
      append_hex(out, size == 1 ? static_cast<unsigned char>(text.front()) : point.value,
                 size == 1 ? 2 : 4);
    }
    text.remove_prefix(size);
  }
  return out;
}

// Valid UTF-8 comes back unchanged; any other byte becomes the text \xNN.
inline std::string valid_utf8(std::string_view text) {
  return with_escapes(text, [](std::uint32_t /*c*/) { return false; });
}

// Escapes the text so that it is one line, and a terminal displays it without acting on it.
inline std::string printable(std::string_view text) { return with_escapes(text, is_control); }

inline std::string in_quotes(std::string_view text) {
  return concat({"\"", printable(text), "\""});
}

}  // namespace ranklap::detail
