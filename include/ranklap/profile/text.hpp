// Users' names are arbitrary bytes. These make them valid UTF-8 for a profile, and harmless for a
// terminal. Numbers are formatted here too, since printf follows the program's locale.
// Helpers that are called from many places are not inlined, which shortens every user's build.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ranklap/record/release.hpp>

namespace ranklap::detail {

// To the nearest, for a value that is not negative. llround is a call into the maths library.
inline std::int64_t rounded(double value) {
  const auto whole = static_cast<std::int64_t>(value);
  return whole + (value - static_cast<double>(whole) >= 0.5 ? 1 : 0);
}

// A number's text, made with no allocation.
class Numeral {
 public:
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  explicit Numeral(Integer value) {
    const auto bits = static_cast<std::uint64_t>(value);
    const bool negative = std::is_signed_v<Integer> && bits >> 63U != 0;
    write(negative ? -bits : bits, 0, 0, negative);
  }

  // With a point and exactly `decimals` digits after it.
  [[gnu::noinline]] Numeral(double value, unsigned decimals) {
    double scaled = std::fabs(value);
    for (unsigned i = 0; i < decimals; ++i) scaled *= 10;
    if (!std::isfinite(scaled)) {
      scaled = 0;
      decimals = 0;
    }
    // Digits that 64 bits cannot hold are beyond a double's precision too.
    unsigned zeros = 0;
    for (; scaled >= 9e18; scaled /= 10) ++zeros;
    const auto digits = static_cast<std::uint64_t>(rounded(scaled));
    write(digits, zeros, decimals, value < 0 && digits != 0);
  }

  std::string_view text() const { return {&room_[first_], room_.size() - first_}; }

 private:
  // The digits, then the zeros, with a point before the last `decimals` of all those.
  [[gnu::noinline]] void write(std::uint64_t digits, unsigned zeros, unsigned decimals,
                               bool negative) {
    char* first = room_.data() + room_.size();
    const auto put_digit = [&] {
      if (zeros > 0) {
        --zeros;
        *--first = '0';
      } else {
        *--first = static_cast<char>('0' + digits % 10);
        digits /= 10;
      }
    };
    for (unsigned place = 0; place < decimals; ++place) put_digit();
    if (decimals > 0) *--first = '.';
    do {
      put_digit();
    } while (digits != 0);
    if (negative) *--first = '-';
    first_ = static_cast<std::size_t>(first - room_.data());
  }

  std::array<char, 320> room_;  // filled from its end; the largest double has 309 digits
  std::size_t first_ = 0;
};

// Text or a whole number. It owns nothing, so a message made of pieces needs no code to clean up.
class Piece {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Piece(const char* text) : text_(text), size_(ends_in_nul) {}
  Piece(std::string_view text) : text_(text.data()), size_(text.size()) {}
  Piece(const std::string& text) : text_(text.data()), size_(text.size()) {}
  template <class Integer,
            class = std::enable_if_t<std::is_integral_v<Integer> && sizeof(Integer) >= sizeof(int)>>
  Piece(Integer value)
      : number_(static_cast<std::uint64_t>(value)),
        size_(std::is_signed_v<Integer> ? is_signed : is_unsigned) {}
  // NOLINTEND(google-explicit-constructor)

  void append_to(std::string& out) const {
    if (size_ == is_signed) {
      out += Numeral{static_cast<std::int64_t>(number_)}.text();
    } else if (size_ == is_unsigned) {
      out += Numeral{number_}.text();
    } else {
      out.append(text_, size_ == ends_in_nul ? std::strlen(text_) : size_);
    }
  }

 private:
  // Sizes that no text has.
  static constexpr std::size_t ends_in_nul = SIZE_MAX;
  static constexpr std::size_t is_signed = SIZE_MAX - 1;
  static constexpr std::size_t is_unsigned = SIZE_MAX - 2;

  union {
    const char* text_;
    std::uint64_t number_;
  };
  std::size_t size_;
};

using Pieces = std::initializer_list<Piece>;

// No piece may be part of `out`.
[[gnu::noinline]] inline std::string& append(std::string& out, Pieces pieces) {
  for (const Piece& piece : pieces) piece.append_to(out);
  return out;
}

[[gnu::noinline]] inline std::string concat(Pieces pieces) {
  std::string text;
  append(text, pieces);
  return text;
}

[[gnu::noinline]] inline bool starts_with(std::string_view text, std::string_view prefix) {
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

[[gnu::noinline]] inline CodePoint first_code_point(std::string_view text) {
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
  for (const char c : text) {
    if (c < ' ' || c > '~') return false;
  }
  return true;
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
  return concat({+value});
}

// `value` with a point and exactly `decimals` digits after it.
[[gnu::noinline]] inline std::string fixed(double value, unsigned decimals) {
  return concat({Numeral{value, decimals}.text()});
}

// A time in the unit that suits it: "850 ns", "12.4 ms", "3.10 s".
[[gnu::noinline]] inline std::string duration_text(double ns) {
  const auto in = [&](double unit, unsigned decimals, const char* name) {
    return concat({Numeral{ns / unit, decimals}.text(), name});
  };
  if (std::fabs(ns) < 1e3) return in(1, 0, " ns");
  if (std::fabs(ns) < 1e6) return in(1e3, 1, " us");
  return std::fabs(ns) < 1e9 ? in(1e6, 1, " ms") : in(1e9, 2, " s");
}

[[gnu::noinline]] inline std::string bytes_text(double bytes) {
  if (bytes < 1024) return concat({Numeral{bytes, 0}.text(), " B"});
  const std::array<std::string_view, 5> units = {" KiB", " MiB", " GiB", " TiB", " PiB"};
  std::size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < units.size(); bytes /= 1024) ++unit;
  return concat({Numeral{bytes, 1}.text(), units[unit]});
}

// "1 rank", "4 ranks".
[[gnu::noinline]] inline std::string counted(std::uint64_t count, std::string_view noun) {
  return concat({count, " ", noun, count == 1 ? "" : "s"});
}

// Sorted ranks as "0-179,181-199". Past `most` ranges it ends in ",...".
[[gnu::noinline]] inline std::string ranges_text(const std::vector<int>& ranks,
                                                 std::size_t most = SIZE_MAX) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (most-- == 0) return concat({text, ",..."});
    while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last]) ++last;
    append(text, {first == 0 ? "" : ",", ranks[first]});
    if (last > first) append(text, {"-", ranks[last]});
  }
  return text;
}

// "rank 3", "ranks 0-2,7".
[[gnu::noinline]] inline std::string ranks_text(const std::vector<int>& ranks) {
  return concat({ranks.size() == 1 ? "rank " : "ranks ", ranges_text(ranks, 32)});
}

}  // namespace ranklap::detail
