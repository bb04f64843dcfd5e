// Builds, searches and splits text. Numbers are formatted here too, because printf would follow the
// program's locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ranklap/base/floating_point.hpp>
#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Rounds a value that is not negative. This is faster than llround, which is a library call.
inline std::int64_t rounded(double value) {
  const auto whole = static_cast<std::int64_t>(value);
  return whole + (value - static_cast<double>(whole) >= 0.5 ? 1 : 0);
}

// Numeral holds the text of a number, and makes it without allocating.
class Numeral {
 public:
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  explicit Numeral(Integer value) {
    size_ = static_cast<std::size_t>(
        std::to_chars(text_.data(), text_.data() + text_.size(), value).ptr - text_.data());
  }

  // Writes exactly `decimals` digits after the point. std::to_chars has no such overload before
  // GCC 11.
  Numeral(double value, unsigned decimals) {
    double scaled = std::abs(value);
    for (unsigned i = 0; i < decimals; ++i) scaled *= 10;
    if (!is_finite(scaled)) {
      scaled = 0;
      decimals = 0;
    }
    // Digits that 64 bits cannot hold are beyond a double's precision too, so they are zeros.
    unsigned zeros = 0;
    for (; scaled >= 9e18; scaled /= 10) ++zeros;
    auto digits = static_cast<std::uint64_t>(rounded(scaled));
    const bool negative = value < 0 && digits != 0;

    first_ = text_.size();  // The text is written from its end.
    for (unsigned place = 0; place <= decimals || digits != 0; ++place) {
      if (place == decimals && decimals > 0) text_[--first_] = '.';
      text_[--first_] = static_cast<char>('0' + (place < zeros ? 0 : digits % 10));
      if (place >= zeros) digits /= 10;
    }
    if (negative) text_[--first_] = '-';
    size_ = text_.size() - first_;
  }

  std::string_view text() const { return {&text_[first_], size_}; }

 private:
  std::array<char, 320> text_;  // room for the largest double's 309 digits
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

// Piece is one part of a message: a text, or an integer that is written in decimal.
class Piece {
 public:
  Piece(const char* text) : text_(text) {}
  Piece(std::string_view text) : text_(text) {}
  Piece(const std::string& text) : text_(text) {}
  template <class Integer,
            class = std::enable_if_t<std::is_integral_v<Integer> && sizeof(Integer) >= sizeof(int)>>
  Piece(Integer value) : number_(std::to_string(value)) {}

  std::string_view text() const { return number_.empty() ? text_ : number_; }

 private:
  std::string_view text_;
  std::string number_;
};

using Pieces = std::initializer_list<Piece>;

// No piece may be part of `out`.
inline std::string& append(std::string& out, Pieces pieces) {
  for (const Piece& piece : pieces) out += piece.text();
  return out;
}

inline std::string concat(Pieces pieces) {
  std::string text;
  append(text, pieces);
  return text;
}

inline bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

inline std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

// Unlike std::hash, FNV-1a is the same in every C++ library, so the programs of a job agree on it.
inline std::uint64_t portable_hash(std::string_view text) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
  return hash;
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t first = 0; first <= text.size();) {
    const std::size_t end = std::min(text.find(separator, first), text.size());
    pieces.push_back(text.substr(first, end - first));
    first = end + 1;
  }
  return pieces;
}

// `prefixes` are separated by |.
inline bool starts_with_any(std::string_view text, std::string_view prefixes) {
  for (const std::string_view prefix : split(prefixes, '|')) {
    if (starts_with(text, prefix)) return true;
  }
  return false;
}

// Returns whether `word` is in a list such as "auto|steady".
inline bool is_one_of(std::string_view word, std::string_view list, char separator = '|') {
  for (std::size_t first = 0; first <= list.size();) {
    const std::size_t end = std::min(list.find(separator, first), list.size());
    if (list.substr(first, end - first) == word) return true;
    first = end + 1;
  }
  return false;
}

// Returns the text in the form in which a shell takes it as one word.
inline std::string shell_word(std::string_view text) {
  if (!text.empty() && text.find_first_of(" \t\n\"'\\`$&|;<>()[]{}*?!#~") == std::string_view::npos)
    return std::string{text};
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string{"'\\''"} : std::string{c};
  return word + "'";
}

// Returns nothing unless the whole text is a decimal integer.
inline std::optional<int> parse_integer(std::string_view text) {
  text = trimmed(text);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

inline std::string fixed(double value, unsigned decimals) {
  return concat({Numeral{value, decimals}.text()});
}

// Returns text such as "1 rank" or "4 ranks".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return concat({count, " ", noun, count == 1 ? "" : "s"});
}

// Formats sorted ranks as "0-179,181-199". After `most` ranges the text ends in ",...".
inline std::string ranges_text(const std::vector<int>& ranks, std::size_t most = SIZE_MAX) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (most-- == 0) return concat({text, ",..."});
    while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last]) ++last;
    append(text, {first == 0 ? "" : ",", ranks[first]});
    if (last > first) append(text, {"-", ranks[last]});
  }
  return text;
}

// Returns text such as "rank 3" or "ranks 0-2,7".
inline std::string ranks_text(const std::vector<int>& ranks) {
  return concat({ranks.size() == 1 ? "rank " : "ranks ", ranges_text(ranks, 32)});
}

}  // namespace ranklap::detail
