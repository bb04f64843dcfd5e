// Users' names are arbitrary bytes. These make them valid UTF-8 for a profile, and harmless for a
// terminal. Numbers are formatted here too, since printf follows the program's locale.
// Helpers that are called from many places are not inlined, which shortens every user's build.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ranklap::detail {

[[gnu::noinline]] inline std::string concat(std::initializer_list<std::string_view> pieces) {
  std::string text;
  for (const std::string_view piece : pieces) text += piece;
  return text;
}

inline bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

[[gnu::noinline]] inline std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

struct CodePoint {
  std::uint32_t value;
  std::size_t size;  // 0 where the bytes are not UTF-8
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

[[gnu::noinline]] inline void append_hex(std::string& out, std::uint64_t value, unsigned digits) {
  while (digits-- > 0) out += "0123456789abcdef"[(value >> (4 * digits)) & 0xfU];
}

// Printable ASCII, as nearly all names are: each byte is one harmless character.
inline bool is_plain(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

// Valid UTF-8 comes back unchanged; any other byte becomes the text \xNN.
[[gnu::noinline]] inline std::string valid_utf8(std::string_view text) {
  if (is_plain(text)) return std::string{text};
  std::string out;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t size = first_code_point(text.substr(at)).size;
    if (size == 0) {
      out.append(text.substr(copied, at - copied)).append("\\x");
      append_hex(out, static_cast<unsigned char>(text[at]), 2);
      copied = ++at;
    }
    at += size;
  }
  out.append(text.substr(copied));
  return out;
}

// Controls, line separators and changes of writing direction: all would disturb a terminal.
inline bool is_control(std::uint32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

// One line of text that a terminal only displays.
[[gnu::noinline]] inline std::string printable(std::string_view text) {
  if (is_plain(text)) return std::string{text};
  std::string out;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    const std::size_t size = point.size == 0 ? 1 : point.size;
    if (point.size != 0 && !is_control(point.value)) {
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

[[gnu::noinline]] inline std::string in_quotes(std::string_view text) {
  return concat({"\"", printable(text), "\""});
}

template <class Integer>
[[gnu::noinline]] std::string decimal(Integer value) {
  std::array<char, 24> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

// To the nearest, for a value that is not negative. llround is a call into the maths library.
inline std::int64_t rounded(double value) {
  const auto whole = static_cast<std::int64_t>(value);
  return whole + (value - static_cast<double>(whole) >= 0.5 ? 1 : 0);
}

// `value` with a point and exactly `decimals` digits after it.
[[gnu::noinline]] inline std::string fixed(double value, unsigned decimals) {
  double scaled = std::fabs(value);
  for (unsigned i = 0; i < decimals; ++i) scaled *= 10;
  if (!std::isfinite(scaled)) return "0";
  std::array<char, 352> text;  // from its end; the largest double has 309 digits
  char* const end = text.data() + text.size();
  char* first = end;
  const auto put = [&](std::uint64_t digit) {
    *--first = static_cast<char>('0' + digit);
    if (decimals > 0 && end - first == decimals) *--first = '.';
  };
  // Digits that 64 bits cannot hold are beyond a double's precision too.
  for (; scaled >= 9e18; scaled /= 10) put(0);
  auto rest = static_cast<std::uint64_t>(rounded(scaled));
  const bool negative = value < 0 && rest != 0;
  do {
    put(rest % 10);
    rest /= 10;
  } while (rest != 0 || (decimals > 0 && end - first <= decimals + 1));
  if (negative) *--first = '-';
  return {first, end};
}

// A time in the unit that suits it: "850 ns", "12.4 ms", "3.10 s".
[[gnu::noinline]] inline std::string duration_text(double ns) {
  if (std::fabs(ns) < 1e3) return concat({fixed(ns, 0), " ns"});
  if (std::fabs(ns) < 1e6) return concat({fixed(ns / 1e3, 1), " us"});
  if (std::fabs(ns) < 1e9) return concat({fixed(ns / 1e6, 1), " ms"});
  return concat({fixed(ns / 1e9, 2), " s"});
}

[[gnu::noinline]] inline std::string bytes_text(double bytes) {
  if (bytes < 1024) return concat({fixed(bytes, 0), " B"});
  const std::array<std::string_view, 5> units = {" KiB", " MiB", " GiB", " TiB", " PiB"};
  std::size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < units.size(); bytes /= 1024) ++unit;
  return concat({fixed(bytes, 1), units[unit]});
}

// "1 rank", "4 ranks".
[[gnu::noinline]] inline std::string counted(std::uint64_t count, std::string_view noun) {
  return concat({decimal(count), " ", noun, count == 1 ? "" : "s"});
}

// Sorted ranks as "0-179,181-199". Past `most` ranges it ends in ",...".
[[gnu::noinline]] inline std::string ranges_text(const std::vector<int>& ranks,
                                                 std::size_t most = SIZE_MAX) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (most-- == 0) return concat({text, ",..."});
    while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last]) ++last;
    text += concat({first == 0 ? "" : ",", decimal(ranks[first])});
    if (last > first) text += concat({"-", decimal(ranks[last])});
  }
  return text;
}

// "rank 3", "ranks 0-2,7".
[[gnu::noinline]] inline std::string ranks_text(const std::vector<int>& ranks) {
  return concat({ranks.size() == 1 ? "rank " : "ranks ", ranges_text(ranks, 32)});
}

}  // namespace ranklap::detail
